"""Which of two records for the same job and text counts, and whether both can be true."""

import math
from collections.abc import Iterable

from adaptdel_bench.results.records import AttackRecord, Record


def distance_of(record: Record) -> float:
    """Infinite without a success."""
    return record.distance if isinstance(record, AttackRecord) and record.distance is not None else math.inf


def enter_records(known: dict[str, Record], records: Iterable[Record]) -> None:
    """A later record replaces an earlier one, but an unfinished retry does not erase a nearer success."""
    for record in records:
        earlier = known.get(key := record.key)
        if earlier is None or record.final or distance_of(record) <= distance_of(earlier):
            known[key] = record


def more_telling(first: Record, second: Record) -> Record:
    """Of two folders' records for the same job and text: the nearer success, or else the finished one."""
    return min(first, second, key=lambda record: (distance_of(record), not record.final))


def contradict(first: Record, second: Record) -> bool:
    """A job that finishes gives the same record anywhere, and no nearer success if it is stopped early."""
    if first.final and second.final:
        return first.model_copy(update={"seconds": second.seconds}) != second
    finished, other = (first, second) if first.final else (second, first)
    return finished.final and distance_of(other) < distance_of(finished)
