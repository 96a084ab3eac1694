"""Radii and linear votes against plain baselines, and how they grow. In CPU time."""

import random
import time
import tracemalloc

import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from adaptdel_bench import certified_radius, load_model, parse_schedule

from ..smoothing.test_radius import plain_margin
from .baselines import SCHEDULE, noisy_copies, speedups


def test_a_radius_against_one_knapsack_for_each_neighbour(benchmark):
    schedule = parse_schedule(SCHEDULE)

    def plain():
        # It is even told the radius, and only checks it.
        return all(plain_margin(schedule, 1000, m, max(1000, m) - 39, 0.9, 0.1) > 0 for m in range(961, 1040))

    ours = (lambda: certified_radius(schedule, 1000, 0.9, 0.1), 1)
    longer = (lambda: certified_radius(schedule, 100_000, 0.9, 0.1), 1)
    ratios = speedups(
        benchmark, time.process_time, ours, {"plain": (plain, 1), "100,000 units": longer}, rounds=20
    )
    assert ratios["plain"] > 10
    assert ratios["100,000 units"] < 100


def test_linear_votes_against_a_scikit_learn_pipeline(benchmark, imdb, linear_folder):
    (train, test), model, rng = imdb, load_model(linear_folder), random.Random(0)
    pipeline = make_pipeline(CountVectorizer(), LogisticRegression(max_iter=300)).fit(
        train.texts[:2000], train.labels[:2000]
    )
    texts = test.texts[:40]
    plain = (lambda: [pipeline.predict(noisy_copies(text, 500, rng)) for text in texts], 40 * 500)
    ours = (lambda: model.count_votes(texts, 5000), 40 * 5000)
    assert speedups(benchmark, time.process_time, ours, {"pipeline": plain}, rounds=5)["pipeline"] >= 30


def cost(work):
    started = time.process_time()
    work()
    seconds = time.process_time() - started
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 2**20


@pytest.mark.parametrize(
    ("what", "usual", "memory_growth"), [("votes", 500_000, 1.5), ("texts", 200, 2), ("words", 100_000, 11)]
)
def test_ten_times_the_size(benchmark, imdb, linear_folder, what, usual, memory_growth):
    model, texts = load_model(linear_folder), imdb[1].texts
    # The same words over again: one wide character in a longer text would widen every other.
    words = " ".join(texts).split()[:100_000] * 10
    work = {
        "votes": lambda size: model.certify(texts[0], votes=size),
        "texts": lambda size: sum(map(sum, model.count_votes(texts[:size], 2000))),
        "words": lambda size: model.certify(" ".join(words[:size])),
    }[what]
    if what == "texts":
        work(10 * usual)  # fills the cache of words, which has a fixed bound
    small = cost(lambda: work(usual))
    large = benchmark.pedantic(cost, [lambda: work(10 * usual)], rounds=1)
    print(
        f"\n{what}: {usual:,} take {small[0]:.2f} s and {small[1]:.1f} MB; ten times that, "
        f"{large[0]:.2f} s and {large[1]:.1f} MB"
    )
    assert large[0] / small[0] < 14
    assert large[1] / small[1] < memory_growth
