"""What an attacker may do: the kinds of edit, and the threat model of a certificate."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from adaptdel_bench.errors import InputError, unknown
from adaptdel_bench.smoothing.units import UNIT_NAMES, Unit

Operation = Literal["del", "ins", "sub"]
ALL_OPERATIONS: tuple[Operation, ...] = ("del", "ins", "sub")
_PLURALS = {"del": "deletions", "ins": "insertions", "sub": "substitutions"}


def parse_operations(operations: str | Iterable[str]) -> tuple[Operation, ...]:
    """From names, or one string such as `del+ins` or `del,ins`, to a sorted tuple."""
    names = re.findall(r"[^+,\s]+", operations) if isinstance(operations, str) else list(operations)
    for name in names:
        if name not in ALL_OPERATIONS:
            raise unknown("edit operation", name, ALL_OPERATIONS)
    if not names:
        raise InputError("Give at least one edit operation: del, ins or sub.")
    return tuple(operation for operation in ALL_OPERATIONS if operation in names)


@dataclass(frozen=True)
class ThreatModel:
    """What a radius counts: edits of some kinds to units or, with no `operations`, ℓ₂ distance."""

    unit: Unit
    operations: tuple[Operation, ...]

    @property
    def counts_edits(self) -> bool:
        return bool(self.operations)

    def __str__(self) -> str:
        if not self.counts_edits:
            return "ℓ₂ distance between input embeddings of equal length; no insertion or deletion"
        *others, last = (_PLURALS[operation] for operation in self.operations)
        kinds = f"{', '.join(others)} and {last}" if others else f"{last} only"
        return f"{UNIT_NAMES[self.unit]} {kinds}"
