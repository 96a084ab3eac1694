#!/bin/sh
# Runs the GPU tests and benchmarks, with no network and without installing this package.
#
#   scripts/test_gpu.sh           on the CUDA host; further arguments go to pytest
#   scripts/test_gpu.sh --pack    beforehand, where this package is installed, if that host has no pytest or
#                                 SciPy: puts them and some reviews into .venv-gpu-tools, to be copied along
set -eu
cd "$(dirname "$0")/.."
tools=.venv-gpu-tools
if [ -z "${PYTHON:-}" ]; then
    if [ -x .venv/bin/python ]; then PYTHON=.venv/bin/python; else PYTHON=python3; fi
fi

if [ "${1:-}" = --pack ]; then
    rm -rf "$tools"
    "$PYTHON" -m pip install --quiet --no-compile --target "$tools/pytest" pytest pytest-benchmark
    # SciPy is compiled, so it must suit the host's Python. It stays a wheel to travel small.
    "$PYTHON" -m pip download --quiet --no-deps --only-binary :all: --dest "$tools" \
        ${HOST_PYTHON_VERSION:+--python-version "$HOST_PYTHON_VERSION"} scipy
    "$PYTHON" - "$tools/reviews.jsonl.gz" <<'PYTHON'
import gzip, json, sys
from adaptdel_bench.data import read_data

with gzip.open(sys.argv[1], "wt", encoding="utf-8") as file:
    for text in read_data("imdb", default_split="test").texts:
        print(json.dumps({"text": text}), file=file)
PYTHON
    exit
fi

if ! "$PYTHON" -c 'import sys, torch; sys.exit(not torch.cuda.is_available())'; then
    echo "torch finds no CUDA device. Run this on a GPU host, or set PYTHON to a Python with a CUDA torch." >&2
    exit 2
fi
if ! "$PYTHON" -c 'import pytest, pytest_benchmark' 2>/dev/null; then
    export PYTHONPATH="$PWD/$tools/pytest${PYTHONPATH:+:$PYTHONPATH}"
fi
if ! "$PYTHON" -c 'import scipy' 2>/dev/null; then
    for wheel in "$tools"/scipy-*.whl; do
        [ ! -f "$wheel" ] || "$PYTHON" -m zipfile --extract "$wheel" "$tools/scipy"
    done
    export PYTHONPATH="$PWD/$tools/scipy${PYTHONPATH:+:$PYTHONPATH}"
fi
if ! "$PYTHON" -c 'import pytest, pytest_benchmark, scipy.special' 2>/dev/null; then
    echo "This needs pytest, pytest-benchmark and SciPy. Run '$0 --pack' elsewhere and copy $tools here." >&2
    exit 2
fi
HF_HUB_OFFLINE=1 exec "$PYTHON" -m pytest -s tests/gpu tests/benchmarks/test_transformer_gpu.py "$@"
