"""The seam between noise and base classifiers.

A classifier sees a vote as ids into a table of encoded units. Positions and the text's length never
arrive, so no classifier can break the premise of the certificate.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from adaptdel_bench.smoothing.arrays import Floats, Ints
from adaptdel_bench.smoothing.units import Unit

Table = TypeVar("Table")

# The unit that random masking puts in place of a hidden one.
MASK = "[MASK]"


@dataclass(frozen=True)
class VoteBatch:
    """Vote i keeps the units `ids[offsets[i]:offsets[i + 1]]`, in that order.

    Both are int64 NumPy arrays, or torch tensors for a classifier that names a `draw_device`.
    """

    ids: Any
    offsets: Any

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @classmethod
    def of(cls, sequences: Sequence[Sequence[int] | Ints]) -> "VoteBatch":
        offsets = np.zeros(len(sequences) + 1, dtype=np.int64)
        np.cumsum([len(sequence) for sequence in sequences], out=offsets[1:])
        parts = [np.asarray(sequence, dtype=np.int64) for sequence in sequences]
        return cls(np.concatenate(parts) if parts else offsets[:0], offsets)

    @classmethod
    def joined(cls, batches: Sequence["VoteBatch"]) -> "VoteBatch":
        if len(batches) == 1:
            return batches[0]
        starts = np.cumsum([0, *(len(batch.ids) for batch in batches[:-1])])
        ends = [batch.offsets[1:] + start for batch, start in zip(batches, starts, strict=True)]
        return cls(np.concatenate([batch.ids for batch in batches]), np.concatenate([starts[:1], *ends]))


class BaseClassifier(ABC, Generic[Table]):
    """Classifies what a vote keeps. The same kept units must give the same vote in any batch."""

    # A vote costs more than looking it up, so identical subsequences are worth computing once.
    costly: bool = True
    # The torch device on which batches should be drawn, or None for NumPy.
    draw_device: str | None = None

    @property
    @abstractmethod
    def labels(self) -> tuple[str, ...]:
        """Class names, by index."""

    @abstractmethod
    def encode(self, units: Sequence[str], unit: Unit) -> Table:
        """The table in which id i stands for `units[i]`. The units may come from several texts."""

    @abstractmethod
    def scores(self, table: Table, batch: VoteBatch) -> Floats:
        """Logits or probabilities, of shape (votes, classes). A batch may be of any size."""

    def classify(self, table: Table, batch: VoteBatch) -> Ints:
        """The class of each vote. Of tied classes the first wins."""
        classes: Ints = self.scores(table, batch).argmax(axis=1)
        return classes

    def fingerprint(self) -> str | None:
        """A hash of all that decides a vote, or None where that cannot be known."""
        return None

    def describe(self) -> dict[str, str]:
        """What a run records about the classifier: at least its `kind` and `precision`."""
        return {"kind": type(self).__name__, "precision": "native"}

    def vocabulary(self) -> list[str]:
        """Whole words that the classifier knows, commonest first. Attacks may read it."""
        return []
