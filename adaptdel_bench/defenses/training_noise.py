"""The noise that a base classifier is trained under."""

import re
from dataclasses import dataclass

import numpy as np

from adaptdel_bench.classifiers.base import MASK, VoteBatch
from adaptdel_bench.defenses.masking import mask_all_but
from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.arrays import Ints
from adaptdel_bench.smoothing.draws import (
    DeletionSampler,
    SubsetSampler,
    kept_positions,
    random_bits,
    stream_key,
    uniform,
)
from adaptdel_bench.smoothing.noise import Masking, Noise
from adaptdel_bench.smoothing.schedules import Schedule, check_rate
from adaptdel_bench.smoothing.units import Unit, join_units, split_units


@dataclass(frozen=True)
class RateRange:
    """Each noisy copy is deleted at its own rate, uniform between the two."""

    low: float
    high: float

    @classmethod
    def parse(cls, spelling: str) -> "RateRange":
        match = re.fullmatch(r"\s*(\d*\.?\d+)\s*[-–/,]\s*(\d*\.?\d+)\s*", spelling)
        if match is None or float(match[1]) > float(match[2]):
            raise InputError(f"A range of rates is written low-high, as in 0.7-0.99, not {spelling!r}.")
        check_rate("The highest training rate", float(match[2]))
        return cls(float(match[1]), float(match[2]))

    def __str__(self) -> str:
        return f"{self.low}-{self.high}"


ADAPTDEL_PLUS_RATES = RateRange(0.7, 0.99)


@dataclass(frozen=True)
class TrainingNoise:
    noise: Noise | RateRange
    unit: Unit
    seed: int

    @property
    def changes_units(self) -> bool:
        return isinstance(self.noise, Schedule | RateRange | Masking)

    def copies(self, text: str, ids: Ints, mask_id: int, count: int, epoch: int = 0) -> VoteBatch:
        key, length = stream_key(self.seed, text, f"train/{epoch}"), len(ids)
        if isinstance(self.noise, Masking):
            return mask_all_but(
                ids, *SubsetSampler(key, length, self.noise.kept(length)).take(count), mask_id
            )
        if isinstance(self.noise, Schedule):
            positions, offsets = DeletionSampler(key, length, self.noise(length)).take(count)
        elif isinstance(self.noise, RateRange):
            draws = uniform(random_bits(key, 0, count * (length + 1))).reshape(count, length + 1)
            rates = self.noise.low + (self.noise.high - self.noise.low) * draws[:, :1]
            positions, offsets = kept_positions(draws[:, 1:] > rates)
        else:
            return VoteBatch.of([ids] * count)
        return VoteBatch(ids[positions], offsets)

    def perturb(self, text: str, epoch: int) -> str:
        units = [*split_units(text, self.unit), MASK]
        copy = self.copies(text, np.arange(len(units) - 1), len(units) - 1, 1, epoch)
        return join_units((units[index] for index in copy.ids.tolist()), self.unit)
