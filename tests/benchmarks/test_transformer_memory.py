"""Peak memory at ten times the votes or texts. The model is tiny, so that its weights hide no growth."""

import ctypes
import re
from pathlib import Path

import numpy as np
import pytest

from adaptdel_bench import SmoothedClassifier
from adaptdel_bench.classifiers.transformer.classifier import TransformerClassifier

from ..classifiers.transformer.conftest import one_thread  # noqa: F401 (a fixture)
from ..classifiers.transformer.models import build
from .baselines import SCHEDULE, reviews

_RESET = Path("/proc/self/clear_refs")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.benchmark(group="transformer memory"),
    pytest.mark.skipif(not _RESET.exists(), reason="reads peak memory as Linux reports it"),
]


def _status(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def peak_growth(work):
    """Megabytes above what the process held before."""
    ctypes.CDLL(None).malloc_trim(0)
    _RESET.write_text("5")
    before = _status("VmRSS")
    work()
    return _status("VmHWM") - before


@pytest.mark.parametrize("growing", ["votes", "texts", "noisy embeddings"])
def test_memory_is_flat(benchmark, growing):
    base = TransformerClassifier(*build("minilm", num_hidden_layers=1), device="cpu")
    smoothed, texts = SmoothedClassifier(base, SCHEDULE), reviews(640)
    work = {
        "votes": lambda scale: smoothed.count_votes(texts[0], 20_000 * scale),
        "texts": lambda scale: smoothed.count_votes(texts[: 64 * scale], 160),
        "noisy embeddings": lambda scale: base.noisy_embedding_scores(
            texts[0], 0.1, 2000 * scale, np.random.default_rng(0)
        ),
    }[growing]
    # The word cache has a bound of its own, which these texts are too few to reach.
    base.encode(sorted({word for text in texts for word in text.split()}), "word")
    work(1)
    usual = peak_growth(lambda: work(1))
    tenfold = benchmark.pedantic(lambda: peak_growth(lambda: work(10)), rounds=1)
    benchmark.extra_info.update(usual_megabytes=usual, tenfold_megabytes=tenfold)
    print(f"\n{benchmark.name}: {usual:.0f} MB, and {tenfold:.0f} MB at ten times the size")
    assert tenfold < 2 * usual
