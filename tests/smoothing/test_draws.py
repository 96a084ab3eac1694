from collections import Counter
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from adaptdel_bench.defenses.calibration.trials import ThinnedSampler
from adaptdel_bench.smoothing import draws

VOTES = 40_000


def subsets(positions, offsets):
    return [tuple(positions[start:end].tolist()) for start, end in pairwise(offsets)]


def test_the_hash_is_splitmix64():
    assert draws.random_bits(1234567, 0, 2).tolist() == [6457827717110365317, 3203168211198807973]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: draws.DeletionSampler(1, 5, 0.7).take(VOTES),
        lambda: ThinnedSampler(1, 5, 0.7, 0.4).take(VOTES),
        lambda: draws.kept_positions(
            draws.keep_independently(draws.shared_bits(0, draws.unit_keys("abaab"), VOTES), 0.7)
        ),
    ],
    ids=["fresh", "calibration", "shared"],
)
def test_every_subset_has_its_exact_probability_and_votes_are_independent(draw):
    votes = subsets(*draw())
    counts, every = Counter(votes), [kept for size in range(6) for kept in combinations(range(5), size)]
    expected = [VOTES * 0.3 ** len(kept) * 0.7 ** (5 - len(kept)) for kept in every]
    assert chisquare([counts[kept] for kept in every], expected).pvalue > 0.001
    sizes = [len(kept) for kept in votes]
    assert abs(np.corrcoef(sizes[1:], sizes[:-1])[0, 1]) < 0.02


def test_masking_keeps_a_uniform_subset():
    counts = Counter(subsets(*draws.SubsetSampler(1, 6, 2).take(VOTES)))
    assert set(counts) == set(combinations(range(6), 2))
    assert chisquare(list(counts.values())).pvalue > 0.001


@given(
    st.integers(0, 2**64 - 1),
    st.integers(0, 50),
    st.sampled_from([0, 0.5, 0.9, 1 - 1e-16]),
    st.lists(st.integers(0, 40), max_size=5),
)
def test_votes_do_not_depend_on_their_chunks(key, length, rate, chunks):
    for make in (
        lambda: draws.DeletionSampler(key, length, rate),
        lambda: draws.SubsetSampler(key, length, length // 3),
    ):
        sampler = make()
        assert [vote for size in chunks for vote in subsets(*sampler.take(size))] == subsets(
            *make().take(sum(chunks))
        )


def test_texts_one_word_apart_share_the_draws_of_their_other_words():
    before, after = (
        draws.shared_bits(0, draws.unit_keys(["a", "b", "a"]), 50),
        draws.shared_bits(0, draws.unit_keys(["new", "a", "b", "a"]), 50),
    )
    assert (before == after[:, 1:]).all()
    assert (before[:, 0] != before[:, 2]).all()
    assert (before != draws.shared_bits(1, draws.unit_keys(["a", "b", "a"]), 50)).all()
