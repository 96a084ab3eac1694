"""Reading schedules and other noise from their spelling or from a calibrated file."""

import os
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from adaptdel_bench.errors import InputError, unknown
from adaptdel_bench.files import read_versioned, write_versioned
from adaptdel_bench.smoothing.noise import Gaussian, Masking, Noise, NoNoise
from adaptdel_bench.smoothing.schedules import (
    AdaptDel,
    AdaptDelPlus,
    Binned,
    Continuous,
    Custom,
    Fixed,
    Schedule,
)

SCHEDULE_FILE_VERSION = 1
PAPER_LOWEST_RATE = 0.9

ScheduleLike = Schedule | str | os.PathLike[str] | Callable[[int], float]
NoiseLike = ScheduleLike | Noise

_FAMILIES: dict[str, tuple[type[Any], str]] = {
    "fixed": (Fixed, "fixed:p=0.9"),
    "adaptdel": (AdaptDel, "adaptdel:k=13,p_lb=0.9"),
    "binned": (Binned, "binned:edges=20/60,rates=0.8/0.9/0.97"),
    "adaptdel+": (AdaptDelPlus, "adaptdel+:edges=150,k=8/13,p_lb=0.9"),
    "continuous": (Continuous, "continuous:lengths=100/300,k=8/13,p_lb=0.9"),
    "none": (NoNoise, "none"),
    "mask": (Masking, "mask:rate=0.9"),
    "gaussian": (Gaussian, "gaussian:sigma=0.1"),
}


def parse_schedule(schedule: ScheduleLike, *, mean_length: float | None = None) -> Schedule:
    """A schedule from its spelling, the path of a calibrated file, or any function of the length.

    An `adaptdel` without k takes k = (1 − p_lb) × `mean_length`, the mean length of the training texts.
    """
    noise = parse_noise(schedule, mean_length=mean_length)
    if not isinstance(noise, Schedule):
        examples = [example for kind, example in _FAMILIES.values() if issubclass(kind, Schedule)]
        raise InputError(f"{noise} is not a deletion schedule. Valid choices: {'; '.join(examples)}.")
    return noise


def parse_noise(noise: NoiseLike, *, mean_length: float | None = None) -> Noise:
    """Like `parse_schedule`, and also `none`, `mask:rate=…` and `gaussian:sigma=…`."""
    if isinstance(noise, Noise):
        return noise
    if callable(noise):
        return Custom(noise)
    if not isinstance(noise, str | os.PathLike):
        raise InputError(
            f"A schedule is a spelling such as fixed:p=0.9, a file or a function, not {noise!r}."
        )
    if isinstance(noise, os.PathLike) or names_a_file(noise):
        return load_schedule(Path(noise))
    return parse_spelling(noise, mean_length=mean_length)


def names_a_file(spelling: str) -> bool:
    family = spelling.partition(":")[0].strip().lower()
    return family not in _FAMILIES and (spelling.endswith(".json") or os.path.isfile(spelling))


def parse_spelling(spelling: str, *, mean_length: float | None = None) -> Noise:
    """Reads no file, so it is safe for what a stranger's manifest says."""
    family, _, arguments = (part.strip() for part in spelling.lower().partition(":"))
    if family not in _FAMILIES:
        raise unknown("schedule or defense", family, [*_FAMILIES, "a calibrated FILE.json"])
    kind, example = _FAMILIES[family]
    takes_list = {field.name: field.type is not float for field in fields(kind) if not field.kw_only}
    values: dict[str, Any] = {}
    for argument in filter(str.strip, arguments.split(",")):
        name, _, value = (part.strip() for part in argument.partition("="))
        if name not in takes_list or name in values:
            raise InputError(f"Unexpected {argument.strip()!r} in {spelling!r}. Write it as in {example}.")
        try:
            items = value.split("/") if value else []
            values[name] = tuple(map(float, items)) if takes_list[name] else float(value)
        except ValueError:
            raise InputError(f"{name}={value!r} is not a number. Write it as in {example}.") from None
    if "p_lb" in takes_list:
        values.setdefault("p_lb", PAPER_LOWEST_RATE)
    if kind is AdaptDel and "k" not in values and mean_length is not None:
        values["k"] = max(0.01, round((1 - values["p_lb"]) * mean_length, 2))
    if missing := [name for name in takes_list if name not in values]:
        advice = _WHERE_TO_GET.get(kind, "")
        raise InputError(f"{spelling!r} lacks {' and '.join(missing)}. Write it as in {example}{advice}.")
    noise: Noise = kind(**values)
    return noise


_WHERE_TO_GET: dict[type, str] = {
    AdaptDel: " (k may be left out only where the mean length of the training texts is known)",
    AdaptDelPlus: ", or give a file that `adaptdel-bench calibrate` wrote",
    Continuous: ", or give a file that `adaptdel-bench calibrate --continuous` wrote",
}


def save_schedule(path: Path, schedule: Schedule, calibration: dict[str, Any]) -> None:
    content = {
        "schedule": str(schedule),
        "calibration": calibration,
        "calibration_texts": sorted(schedule.calibration_texts),
    }
    write_versioned(path, "schedule", SCHEDULE_FILE_VERSION, content)


def load_schedule(path: Path) -> Schedule:
    content = read_versioned(path, "schedule", SCHEDULE_FILE_VERSION)
    schedule = parse_spelling(str(content.get("schedule", "")))
    texts = content.get("calibration_texts")
    if not isinstance(schedule, Schedule) or not isinstance(texts, list):
        raise InputError(f"{path} is damaged. Write it again with `adaptdel-bench calibrate`.")
    return replace(schedule, calibration_texts=frozenset(map(str, texts)))
