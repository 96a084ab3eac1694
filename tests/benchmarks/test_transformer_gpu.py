"""Transformer votes on CUDA, in wall time, with random weights of RoBERTa-base's shape and no network.

Without CUDA the same code is rehearsed with a tiny model and few votes, where targets do not apply.
"""

import copy
import time
from itertools import count

import pytest
import torch
import transformers

from adaptdel_bench import SmoothedClassifier
from adaptdel_bench.classifiers.transformer.classifier import TransformerClassifier

from ..classifiers.transformer.conftest import one_thread  # noqa: F401 (a fixture)
from ..classifiers.transformer.models import offline_tokenizer
from .baselines import SCHEDULE, plain_loop, reviews, speedups, tuned_hugging_face

pytestmark = [pytest.mark.slow, pytest.mark.gpu, pytest.mark.benchmark(group="transformer on a GPU")]
CUDA = torch.cuda.is_available()
DEVICE = "cuda" if CUDA else "cpu"
TEXTS, VOTES, PLAIN_VOTES, QUERIES, ROUNDS = (32, 5000, 128, 50, 3) if CUDA else (2, 40, 8, 2, 1)


@pytest.fixture(scope="module")
def roberta():
    # Learned from other reviews than those timed, so that words split about as they do for RoBERTa.
    tokenizer = offline_tokenizer(reviews(4000 if CUDA else 150)[100:], 50_265)
    shape = {} if CUDA else {"hidden_size": 24, "num_hidden_layers": 1, "intermediate_size": 24}
    config = transformers.RobertaConfig(vocab_size=50_265, max_position_embeddings=514, **shape)
    torch.manual_seed(0)
    return transformers.RobertaForSequenceClassification(config).eval().to(DEVICE), tokenizer


def smoothed_of(roberta, accelerate):
    base = TransformerClassifier(*roberta, device=DEVICE, precision="fp16", accelerate=accelerate)
    print(base.describe())
    return SmoothedClassifier(base, SCHEDULE)


def expect(ratio, target):
    if not CUDA:
        pytest.skip("rehearsed on the CPU; the target needs CUDA")
    assert ratio >= target


@pytest.mark.parametrize(("accelerate", "target"), [(False, 50), (True, 65)])
def test_certifying(benchmark, roberta, accelerate, target):
    model, tokenizer = roberta
    smoothed, texts, half = smoothed_of(roberta, accelerate), reviews(TEXTS), copy.deepcopy(model).half()
    baselines = {
        "plain": (lambda: plain_loop(model, tokenizer, texts, PLAIN_VOTES), TEXTS * PLAIN_VOTES),
        "tuned": (lambda: tuned_hugging_face(half, tokenizer, texts, VOTES // 5, 1024), TEXTS * VOTES // 5),
    }
    ours = (lambda: smoothed.count_votes(texts, VOTES), TEXTS * VOTES)
    expect(speedups(benchmark, time.perf_counter, ours, baselines, ROUNDS)["plain"], target)


def test_one_attack_query(benchmark, roberta):
    smoothed, texts, purposes = smoothed_of(roberta, True), reviews(QUERIES), map(str, count())

    def queries():
        """Fresh votes every time, so that the vote cache earns none of the speed."""
        return [smoothed.count_votes(text, 100, next(purposes)) for text in texts]

    queries()
    baselines = {"plain": (lambda: plain_loop(*roberta, texts, 100), QUERIES * 100)}
    expect(speedups(benchmark, time.perf_counter, (queries, QUERIES * 100), baselines, ROUNDS)["plain"], 50)


@pytest.mark.skipif(not CUDA, reason="needs CUDA")
def test_gpu_memory_is_flat(benchmark, roberta):
    smoothed, texts = smoothed_of(roberta, False), reviews(40)

    def peak(text_count, votes):
        torch.cuda.reset_peak_memory_stats()
        before = torch.cuda.memory_allocated()
        smoothed.count_votes(texts[:text_count], votes)
        return torch.cuda.max_memory_allocated() - before

    usual = peak(4, 5000)
    assert benchmark.pedantic(lambda: max(peak(40, 5000), peak(4, 50_000)), rounds=1) < 1.25 * usual
