"""Texts with their classes: what every source is read into."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from adaptdel_bench.errors import InputError
from adaptdel_bench.hashing import HASH_DIGITS


@dataclass(frozen=True)
class LabelledTexts:
    """`labels` are indices into `label_names`. `notes` say what was understood, skipped or renamed."""

    name: str
    texts: Sequence[str] = field(repr=False)
    labels: Sequence[int] = field(repr=False)
    label_names: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.texts) != len(self.labels):
            raise InputError(f"{len(self.texts):,} texts need as many labels, not {len(self.labels):,}.")

    def __len__(self) -> int:
        return len(self.texts)

    def label_counts(self) -> dict[str, int]:
        counts = Counter(self.labels)
        return {name: counts[index] for index, name in enumerate(self.label_names)}

    def content_hash(self) -> str:
        """The hash of every text with the name of its class, whatever the format and the order of rows."""
        prefixes = [f"{len(name)}:{name}" for name in self.label_names]
        rows = sorted(
            _digest(prefixes[label] + text) for text, label in zip(self.texts, self.labels, strict=True)
        )
        return hashlib.sha256(b"".join(rows)).hexdigest()[:HASH_DIGITS]

    def sample(self, limit: int | None, seed: int) -> "LabelledTexts":
        """The first `limit` rows of the one seeded order, which does not depend on the source's order."""
        if limit is not None and limit < 1:
            raise InputError(f"The limit must be at least 1, not {limit}.")
        # The class name only breaks ties, between copies of a text that are labelled differently.
        names = [name.encode("utf-8", "surrogatepass") for name in self.label_names]
        keys = [
            _digest(f"{seed}:{text}") + names[label]
            for text, label in zip(self.texts, self.labels, strict=True)
        ]
        return self.subset(sorted(range(len(keys)), key=keys.__getitem__)[:limit])

    def subset(self, indices: Iterable[int]) -> "LabelledTexts":
        rows = list(indices)
        return replace(
            self, texts=[self.texts[row] for row in rows], labels=[self.labels[row] for row in rows]
        )


def _digest(text: str) -> bytes:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).digest()[:16]
