"""Transformer votes on one CPU thread, in process CPU time, against baselines timed in turn with them."""

import time
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import torch

from adaptdel_bench import SmoothedClassifier
from adaptdel_bench.classifiers.base import VoteBatch
from adaptdel_bench.classifiers.transformer.classifier import TransformerClassifier
from adaptdel_bench.classifiers.transformer.loading import load_for_training, load_trained

from ..classifiers.transformer.conftest import one_thread  # noqa: F401 (a fixture)
from ..classifiers.transformer.models import SST2
from .baselines import SCHEDULE, plain_loop, reviews, speedups, tuned_hugging_face

pytestmark = [pytest.mark.slow, pytest.mark.benchmark(group="transformer on a CPU", timer=time.process_time)]
TEXTS, VOTES, ROUNDS = 8, 32, 2


@cache
def loaded(name):
    if name == "distilbert":
        return load_trained(SST2)
    return load_for_training("sentence-transformers/all-MiniLM-L6-v2", ["negative", "positive"])


def vote_speedups(benchmark, name, precision):
    model, tokenizer = loaded(name)
    base = TransformerClassifier(model, tokenizer, device="cpu", precision=precision)
    smoothed, texts, total = SmoothedClassifier(base, SCHEDULE), reviews(TEXTS), TEXTS * VOTES
    baselines = {
        "plain": (lambda: plain_loop(model, tokenizer, texts, VOTES), total),
        "tuned": (lambda: tuned_hugging_face(model, tokenizer, texts, VOTES, 32), total),
    }
    ours = (lambda: smoothed.count_votes(texts, VOTES), total)
    return speedups(benchmark, time.process_time, ours, baselines, ROUNDS)


def has_int8_dot_products():
    info = Path("/proc/cpuinfo")
    return info.is_file() and "vnni" in info.read_text()


def test_distilbert_fp32(benchmark):
    ratios = vote_speedups(benchmark, "distilbert", "fp32")
    assert ratios["tuned"] > 1
    assert ratios["plain"] >= 2


def test_distilbert_int8(benchmark):
    ratios = vote_speedups(benchmark, "distilbert", "int8")
    assert ratios["tuned"] > 1
    if ratios["plain"] < 6.5 and not has_int8_dot_products():
        pytest.xfail(
            f"{ratios['plain']:.1f}× misses 6.5×: without VNNI, int8 products only double fp32's speed"
        )
    assert ratios["plain"] >= 6.5


def test_minilm_int8(benchmark):
    assert vote_speedups(benchmark, "minilm", "int8")["tuned"] > 1


def test_int8_votes_agree_with_fp32(benchmark):
    exact, rounded = (
        SmoothedClassifier(
            TransformerClassifier(*loaded("distilbert"), device="cpu", precision=name), SCHEDULE
        )
        for name in ("fp32", "int8")
    )
    texts = reviews(1500)
    classes = benchmark.pedantic(lambda: rounded.count_votes(texts, 1).argmax(axis=1), rounds=1)
    share = benchmark.extra_info["agreement"] = np.mean(classes == exact.count_votes(texts, 1).argmax(axis=1))
    print(f"\n{benchmark.name}: {share:.2%} of {len(texts):,} votes")
    assert share >= 0.98


def test_whole_texts(benchmark):
    model, tokenizer = loaded("minilm")
    base, texts = TransformerClassifier(model, tokenizer, device="cpu", precision="int8"), reviews(16)
    words = [word for text in texts for word in text.split()]
    whole = VoteBatch(np.arange(len(words)), np.cumsum([0, *(len(text.split()) for text in texts)]))

    @torch.no_grad()
    def one_by_one():
        return [model(**tokenizer(text, truncation=True, return_tensors="pt")) for text in texts]

    ours = (lambda: base.scores(base.encode(words, "word"), whole), len(texts))
    ratios = speedups(benchmark, time.process_time, ours, {"unpadded": (one_by_one, len(texts))}, ROUNDS)
    assert ratios["unpadded"] > 1
