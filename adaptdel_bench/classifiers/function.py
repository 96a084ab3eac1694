"""Any function on strings as a base classifier, a TextAttack model wrapper included."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from adaptdel_bench.classifiers.base import BaseClassifier, VoteBatch
from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.arrays import Floats
from adaptdel_bench.smoothing.units import Unit, join_units

ScoreFunction = Callable[[list[str]], Any]


class FunctionClassifier(BaseClassifier[tuple[list[str], Unit]]):
    """The function's answer for a string must not depend on the other strings in its batch."""

    def __init__(
        self, function: ScoreFunction, labels: Sequence[str] | None = None, batch_size: int = 256
    ) -> None:
        if not callable(function):
            raise InputError(
                "A base classifier is a function from a list of strings to scores, not "
                f"{type(function).__name__}. "
                "Use load_model for a folder or a Hugging Face name."
            )
        self._function, self._batch_size = function, batch_size
        self._labels = None if labels is None else tuple(labels)

    @property
    def labels(self) -> tuple[str, ...]:
        if self._labels is None:
            self._labels = tuple(map(str, range(self._call([""]).shape[1])))
        return self._labels

    def encode(self, units: Sequence[str], unit: Unit) -> tuple[list[str], Unit]:
        return list(units), unit

    def scores(self, table: tuple[list[str], Unit], batch: VoteBatch) -> Floats:
        units, unit = table
        kept = [units[index] for index in batch.ids.tolist()]
        strings = [join_units(kept[start:end], unit) for start, end in pairwise(batch.offsets.tolist())]
        scores = np.empty((len(strings), len(self.labels)))
        for start in range(0, len(strings), self._batch_size):
            scores[start : start + self._batch_size] = self._call(strings[start : start + self._batch_size])
        return scores

    def _call(self, strings: list[str]) -> Floats:
        answer = self._function(strings)
        if hasattr(answer, "detach"):
            answer = answer.detach().cpu().double()
        expected = f"({len(strings)}, {len(self._labels) if self._labels else 'classes'})"
        try:
            scores = np.asarray(answer.tolist() if hasattr(answer, "tolist") else answer, dtype=np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"The base classifier must return numbers of shape {expected}: {error}"
            ) from error
        classes = scores.shape[1] if scores.ndim == 2 else 0
        if classes < 2 or scores.shape != (len(strings), len(self._labels or range(classes))):
            raise InputError(
                f"The base classifier returned shape {scores.shape} in place of {expected}. "
                "It must give one score for each of at least two classes, for each string."
            )
        if np.isnan(scores).any():
            culprit = strings[int(np.isnan(scores).any(axis=1).argmax())]
            raise InputError(
                f"The base classifier returned NaN for {culprit[:60]!r}. It must score any string, even ''."
            )
        return scores

    def describe(self) -> dict[str, str]:
        return {"kind": "function", "precision": "native"}
