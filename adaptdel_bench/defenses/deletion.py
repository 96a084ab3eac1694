"""Randomized deletion: the defense that the certificate is about."""

from typing import Any

import numpy as np

from adaptdel_bench.classifiers.base import BaseClassifier, VoteBatch
from adaptdel_bench.classifiers.function import ScoreFunction
from adaptdel_bench.defenses.subsets import SubsetDefense
from adaptdel_bench.smoothing.arrays import Bools, Ints, Keys
from adaptdel_bench.smoothing.draws import DeletionSampler, Sampler, keep_independently
from adaptdel_bench.smoothing.spelling import ScheduleLike, parse_schedule


class SmoothedClassifier(SubsetDefense):
    """Answers with the class that `base` most often gives a text whose units are deleted at random.

    A vote deletes each of a text's n units with probability `schedule(n)`. `base` is one of our
    classifiers, or any function from a list of strings to scores of shape (texts, classes).
    """

    def __init__(
        self,
        base: BaseClassifier[Any] | ScoreFunction,
        schedule: ScheduleLike,
        unit: str = "word",
        seed: int = 0,
    ) -> None:
        self.schedule = parse_schedule(schedule)
        super().__init__(base, self.schedule, unit, seed)

    def keep_chance(self, length: int) -> float:
        return 1 - self.schedule(length)

    def _source(self, key: int, length: int) -> Sampler:
        if self.base.draw_device is None:
            return DeletionSampler(key, length, self.schedule(length))
        from adaptdel_bench.smoothing.device_draws import DeviceDeletionSampler

        return DeviceDeletionSampler(key, length, self.schedule(length), self.base.draw_device)

    def _keep_mask(self, bits: Keys) -> Bools:
        return keep_independently(bits, self.schedule(bits.shape[1]))

    def _batch(self, ids: Ints, positions: Any, offsets: Any) -> VoteBatch:
        source = ids if isinstance(positions, np.ndarray) else positions.new_tensor(ids)
        return VoteBatch(source[positions], offsets)

    def _units_per_vote(self, length: int) -> float:
        return length * self.keep_chance(length)
