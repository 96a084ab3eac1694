"""Deletion schedules: the rate ψ(n) at which a vote deletes the units of a text of length n."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from numbers import Real
from typing import ClassVar

import numpy as np

from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.arrays import Floats, Ints

_LARGEST_RATE = math.nextafter(1.0, 0.0)


def spell_numbers(values: Iterable[float]) -> str:
    """The shortest spelling that reads back exactly."""
    return "/".join(repr(float(value)).removesuffix(".0") for value in values)


def check_rate(name: str, rate: object) -> None:
    if not isinstance(rate, Real) or not 0 <= float(rate) < 1:
        raise InputError(f"{name} must be at least 0 and below 1 (1 would leave nothing), not {rate}.")


def check_positive(name: str, value: float) -> None:
    if not 0 < value < math.inf:
        raise InputError(f"{name} must be a positive number, not {value}.")


def _check_rising(name: str, lengths: Sequence[float]) -> None:
    if any(not a < b < math.inf for a, b in pairwise([0, *lengths])):
        raise InputError(f"{name} must be positive and rising, as in 20/60, not {spell_numbers(lengths)}.")


def _check_bins(edges: Sequence[float], name: str, values: Sequence[float]) -> None:
    _check_rising("edges", edges)
    if len(values) != len(edges) + 1:
        raise InputError(
            f"{len(edges)} edges make {len(edges) + 1} bins, but {name} has {len(values)} values."
        )


@dataclass(frozen=True)
class Schedule(ABC):
    """Call it for one rate. `str` gives a spelling that `parse_schedule` reads back."""

    family: ClassVar[str]
    # Hashes of the texts that it was calibrated on, which must not be certified with it.
    calibration_texts: frozenset[str] = field(default=frozenset(), kw_only=True, compare=False, repr=False)

    @abstractmethod
    def rates_at(self, lengths: Ints) -> Floats: ...

    def __call__(self, length: int) -> float:
        return float(self.rates_at(np.array([length]))[0])


@dataclass(frozen=True)
class Fixed(Schedule):
    family = "fixed"
    p: float

    def __post_init__(self) -> None:
        check_rate("The deletion rate p", self.p)

    def rates_at(self, lengths: Ints) -> Floats:
        return np.full(lengths.shape, float(self.p))

    def __str__(self) -> str:
        return f"fixed:p={spell_numbers([self.p])}"


def _rates_keeping(kept: Floats | float, lengths: Ints, p_lb: float) -> Floats:
    rates = np.clip(1 - kept / np.maximum(lengths, 1), p_lb, _LARGEST_RATE)
    return np.where(lengths == 0, p_lb, rates)


def _check_kept(kept: Iterable[float], p_lb: float) -> None:
    for k in kept:
        check_positive("The expected kept length k", k)
    check_rate("The lowest rate p_lb", p_lb)


@dataclass(frozen=True)
class AdaptDel(Schedule):
    """Keeps k units on average, but deletes at a rate of at least p_lb."""

    family = "adaptdel"
    k: float
    p_lb: float

    def __post_init__(self) -> None:
        _check_kept([self.k], self.p_lb)

    def rates_at(self, lengths: Ints) -> Floats:
        return _rates_keeping(self.k, lengths, self.p_lb)

    def __str__(self) -> str:
        return f"adaptdel:k={spell_numbers([self.k])},p_lb={spell_numbers([self.p_lb])}"


@dataclass(frozen=True)
class Binned(Schedule):
    """One rate for each bin of lengths. An edge belongs to the bin above it."""

    family = "binned"
    edges: tuple[float, ...]
    rates: tuple[float, ...]

    def __post_init__(self) -> None:
        _check_bins(self.edges, "rates", self.rates)
        for rate in self.rates:
            check_rate("Each of rates", rate)

    def rates_at(self, lengths: Ints) -> Floats:
        return np.array(self.rates, dtype=np.float64)[np.searchsorted(self.edges, lengths, side="right")]

    def __str__(self) -> str:
        return f"binned:edges={spell_numbers(self.edges)},rates={spell_numbers(self.rates)}"


@dataclass(frozen=True)
class AdaptDelPlus(Schedule):
    """AdaptDel with its own k in each bin of lengths."""

    family = "adaptdel+"
    edges: tuple[float, ...]
    k: tuple[float, ...]
    p_lb: float

    def __post_init__(self) -> None:
        _check_bins(self.edges, "k", self.k)
        _check_kept(self.k, self.p_lb)

    def rates_at(self, lengths: Ints) -> Floats:
        kept = np.array(self.k, dtype=np.float64)[np.searchsorted(self.edges, lengths, side="right")]
        return _rates_keeping(kept, lengths, self.p_lb)

    def __str__(self) -> str:
        edges, k, p_lb = map(spell_numbers, (self.edges, self.k, [self.p_lb]))
        return f"adaptdel+:edges={edges},k={k},p_lb={p_lb}"


@dataclass(frozen=True)
class Continuous(Schedule):
    """AdaptDel whose k runs in straight lines through the points (lengths, k), and is level beyond them."""

    family = "continuous"
    lengths: tuple[float, ...]
    k: tuple[float, ...]
    p_lb: float

    def __post_init__(self) -> None:
        _check_rising("lengths", self.lengths)
        if not self.k or len(self.k) != len(self.lengths):
            raise InputError("A continuous schedule needs one k for each of its lengths, and at least one.")
        _check_kept(self.k, self.p_lb)

    def rates_at(self, lengths: Ints) -> Floats:
        return _rates_keeping(np.interp(lengths, self.lengths, self.k), lengths, self.p_lb)

    def __str__(self) -> str:
        lengths, k, p_lb = map(spell_numbers, (self.lengths, self.k, [self.p_lb]))
        return f"continuous:lengths={lengths},k={k},p_lb={p_lb}"


@dataclass(frozen=True)
class Custom(Schedule):
    """Any function from a length to a rate. It has no spelling: `tabulated` gives a schedule that does."""

    family = "custom"
    function: Callable[[int], float]

    def rates_at(self, lengths: Ints) -> Floats:
        return np.array([self._rate_at(length) for length in lengths.tolist()], dtype=np.float64)

    def _rate_at(self, length: int) -> float:
        try:
            rate = self.function(length)
        except ZeroDivisionError as error:
            raise InputError(
                f"The schedule divides by zero at length {length}. Give it a rate for every length from 0 up."
            ) from error
        check_rate(f"The schedule's rate at length {length}", rate)
        return rate

    def tabulated(self, longest: int) -> Binned:
        """The same rates up to length `longest`, and the last of them from there on."""
        rates = self.rates_at(np.arange(longest + 1))
        edges = np.flatnonzero(np.diff(rates)) + 1
        return Binned(tuple(edges.tolist()), (float(rates[0]), *rates[edges].tolist()))

    def __str__(self) -> str:
        return f"custom:{getattr(self.function, '__name__', 'function')}"
