"""A source before it is read: its name, its splits, and which of them is meant."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from adaptdel_bench.data.table import Table
from adaptdel_bench.errors import unknown

_SYNONYMS = {
    "training": "train",
    "testing": "test",
    "dev": "validation",
    "val": "validation",
    "valid": "validation",
    "eval": "validation",
}
SPLIT_NAMES = frozenset({*_SYNONYMS, *_SYNONYMS.values()})
WHOLE = ""


@dataclass(frozen=True)
class Source:
    """`parts` reads each split. A source without splits has the one part `WHOLE`."""

    name: str
    parts: Mapping[str, Callable[[], Table]]
    # Label -> class name, from a file beside the data.
    class_names: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def find_split(self, wanted: str) -> str | None:
        if wanted in self.parts:
            return wanted or None
        return next((split for split in self.parts if _usual(split) == _usual(wanted)), None)

    def choose_split(self, asked: str | None, default: str) -> tuple[str, list[str]]:
        """The part to read, and the notes on that choice."""
        if WHOLE in self.parts:
            return WHOLE, []
        if split := self.find_split(asked or default):
            return split, [f"Read the split {split!r}."]
        if not asked:
            stand_in = self.find_split("validation") if default == "test" else None
            if split := stand_in or (next(iter(self.parts)) if len(self.parts) == 1 else None):
                return split, [f"There is no split {default!r}, so {split!r} was read."]
        raise unknown("--split", asked or default, self.parts)


def _usual(split: str) -> str:
    return _SYNONYMS.get(split.lower(), split.lower())
