"""Fitting the linear model to noisy copies of the training texts."""

import warnings
from collections import Counter
from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import vstack
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from adaptdel_bench.classifiers.base import MASK, VoteBatch
from adaptdel_bench.classifiers.features import CharacterNgrams, WordTokens
from adaptdel_bench.classifiers.linear import LinearClassifier
from adaptdel_bench.smoothing.arrays import Ints
from adaptdel_bench.smoothing.units import Unit, split_units

# (the text, the ids of its units, the id of the mask, copies) -> that many noisy copies
Corrupt = Callable[[str, Ints, int, int], VoteBatch]

_MOST_COPIES = 24
# Copies are added until about this many units are kept in all, which bounds time and memory.
_UNITS_TO_FIT = {"word": 5_000_000, "char": 3_000_000}
_INVERSE_PENALTY = 0.5
_ITERATIONS = 80
_TIE_BREAK = 1e-6


def train_linear(
    texts: Sequence[str],
    labels: Sequence[int],
    label_names: Sequence[str],
    unit: Unit,
    corrupt: Corrupt | None,
) -> LinearClassifier:
    """Logistic regression on fresh noisy copies of each text or, with no `corrupt`, on the texts."""
    id_of = {MASK: 0}
    ids = [
        np.array([id_of.setdefault(piece, len(id_of)) for piece in split_units(text, unit)], dtype=np.int64)
        for text in texts
    ]
    occurrences = np.bincount(np.concatenate(ids), minlength=len(id_of)).tolist()
    counts = Counter(dict(zip(id_of, occurrences, strict=True)))
    features = WordTokens.seen_twice(counts) if unit == "word" else CharacterNgrams()
    encoded = features.encode(list(id_of))

    copies = 1 if corrupt is None else _copies_that_fit(texts, ids, corrupt, _UNITS_TO_FIT[unit])
    blocks = []
    for start in range(0, len(texts), 500):
        pairs = zip(texts[start : start + 500], ids[start : start + 500], strict=True)
        noisy = [
            VoteBatch.of([own]) if corrupt is None else corrupt(text, own, 0, copies) for text, own in pairs
        ]
        blocks.append(features.count(encoded, VoteBatch.joined(noisy)))

    # An intercept would outweigh the few units of a vote, and hand every text to the commonest class.
    regression = LogisticRegression(
        C=_INVERSE_PENALTY / np.sqrt(copies), max_iter=_ITERATIONS, fit_intercept=corrupt is None
    )
    # One thread adds up in one order, so the same data gives the same model whatever the number of cores.
    with threadpool_limits(1), warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        regression.fit(vstack(blocks, format="csr"), np.repeat(labels, copies))
    weights, bias = np.zeros((features.size, len(label_names))), np.full(len(label_names), -1e9)
    if len(regression.classes_) == 2:
        first, second = regression.classes_
        weights[:, second], bias[first], bias[second] = regression.coef_[0], 0.0, regression.intercept_[0]
    else:
        weights[:, regression.classes_], bias[regression.classes_] = regression.coef_.T, regression.intercept_
    # A vote that keeps nothing goes to the commonest class.
    bias += _TIE_BREAK * np.bincount(labels, minlength=len(label_names)) / len(labels)
    return LinearClassifier(features, weights, bias, label_names)


def _copies_that_fit(texts: Sequence[str], ids: list[Ints], corrupt: Corrupt, budget: int) -> int:
    sample = range(0, len(texts), max(1, len(texts) // 200))
    kept = np.mean([np.count_nonzero(corrupt(texts[i], ids[i], 0, 4).ids) / 4 for i in sample])
    return int(np.clip(budget / max(kept * len(texts), 1), 1, _MOST_COPIES))
