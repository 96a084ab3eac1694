"""Splitting calibration texts by length."""

from collections.abc import Callable, Sequence

import numpy as np

from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.arrays import Ints

FEWEST_TEXTS_IN_A_BIN = 30


def check_enough_texts(count: int) -> None:
    if count < FEWEST_TEXTS_IN_A_BIN:
        raise InputError(
            f"Calibration needs at least {FEWEST_TEXTS_IN_A_BIN} texts that the model was not trained on, "
            f"and has {count}. Give it more data, or train with --hold-out 1000."
        )


def equal_count_edges(lengths: Ints, bins: int) -> list[int]:
    cuts = np.sort(lengths)[np.arange(1, bins) * len(lengths) // bins]
    return sorted(set(cuts.tolist()) - {0})


def members_of_bins(lengths: Ints, edges: Sequence[int]) -> list[Ints]:
    bin_of = np.searchsorted(edges, lengths, side="right")
    return [np.flatnonzero(bin_of == number) for number in range(len(edges) + 1)]


def merge_small_bins(lengths: Ints, edges: Sequence[int], note: Callable[[str], None]) -> list[int]:
    """Joins each bin with too few texts to its smaller neighbour."""
    kept = list(edges)
    while kept:
        sizes = [len(members) for members in members_of_bins(lengths, kept)]
        smallest = int(np.argmin(sizes))
        if sizes[smallest] >= FEWEST_TEXTS_IN_A_BIN:
            break
        downwards = smallest == len(kept) or (smallest > 0 and sizes[smallest - 1] < sizes[smallest + 1])
        edge = kept.pop(smallest - downwards)
        note(
            f"The bin {'above' if downwards else 'below'} length {edge} has "
            f"{sizes[smallest]} texts, fewer than "
            f"{FEWEST_TEXTS_IN_A_BIN}. It is merged with its neighbour."
        )
    return kept
