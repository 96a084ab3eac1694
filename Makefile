PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint requirements.lock --editable

.PHONY: demo test lint quick benchmarks lock leaderboards

demo: .venv/.installed
	$(BIN)/adaptdel-bench run demo

test: lint
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile -p no:benchmark
	scripts/test_transformers5.sh

lint: .venv/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

quick: .venv/.installed-for-tests
	$(BIN)/pytest -m "not slow"

benchmarks: .venv/.installed-for-tests
	$(BIN)/pytest -s tests/benchmarks

# Rebuilds the published tables from their records. No model and no data are needed.
leaderboards: .venv/.installed
	scripts/build_leaderboards.sh

# Pins what .venv holds now. The CPU and CUDA builds of torch share a pin.
lock: .venv/.installed-for-tests
	$(BIN)/python -m pip freeze --exclude-editable | sed 's/+cpu$$//' > requirements.lock

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing into .venv. The first time takes a few minutes."
	$(INSTALL) .
	@touch $@

.venv/.installed-for-tests: pyproject.toml requirements.lock | $(BIN)/python
	@echo "Installing into .venv, with the test tools. The first time takes a few minutes."
	$(INSTALL) '.[test,ray]'
	@touch $@ .venv/.installed
