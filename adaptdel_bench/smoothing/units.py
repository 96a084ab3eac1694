"""A text as a sequence of units: what a vote deletes and an edit changes."""

from collections.abc import Iterable
from typing import Literal

from adaptdel_bench.errors import InputError, unknown
from adaptdel_bench.limits import MAX_TEXT_UNITS

Unit = Literal["word", "char"]
UNIT_NAMES: dict[Unit, str] = {"word": "word", "char": "character"}


def parse_unit(name: str) -> Unit:
    if name == "word":
        return "word"
    if name in ("char", "character"):
        return "char"
    raise unknown("unit", name, UNIT_NAMES)


def split_units(text: str, unit: Unit) -> list[str]:
    if not isinstance(text, str):
        raise InputError(f"A text must be a string, not {type(text).__name__}.")
    units = text.split() if unit == "word" else list(text)
    if len(units) > MAX_TEXT_UNITS:
        raise InputError(
            f"A text of {len(units):,} {UNIT_NAMES[unit]}s is past the limit of {MAX_TEXT_UNITS:,}. Split it."
        )
    return units


def join_units(units: Iterable[str], unit: Unit) -> str:
    """Words get one space between them, so that the original spacing cannot reach a classifier."""
    return (" " if unit == "word" else "").join(units)
