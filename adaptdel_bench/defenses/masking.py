"""Random masking (RanMASK, Zeng et al., 2023). It certifies substitutions only."""

from typing import Any

import numpy as np

from adaptdel_bench.classifiers.base import MASK, BaseClassifier, VoteBatch
from adaptdel_bench.classifiers.function import ScoreFunction
from adaptdel_bench.defenses.subsets import SubsetDefense
from adaptdel_bench.smoothing.arrays import Bools, Ints, Keys
from adaptdel_bench.smoothing.draws import Sampler, SubsetSampler, keep_largest
from adaptdel_bench.smoothing.noise import Masking


def mask_all_but(ids: Ints, positions: Ints, offsets: Ints, mask_id: int) -> VoteBatch:
    votes = len(offsets) - 1
    masked = np.full((votes, len(ids)), mask_id, dtype=np.int64)
    masked[np.repeat(np.arange(votes), np.diff(offsets)), positions] = ids[positions]
    return VoteBatch(masked.ravel(), np.arange(votes + 1) * len(ids))


class MaskedClassifier(SubsetDefense):
    """A vote keeps round((1 − rate)·n) of the n units, and puts `[MASK]` in place of each of the others."""

    _extra_units = (MASK,)

    def __init__(
        self, base: BaseClassifier[Any] | ScoreFunction, rate: float, unit: str = "word", seed: int = 0
    ) -> None:
        self.masking = Masking(rate)
        super().__init__(base, self.masking, unit, seed)

    def keep_chance(self, length: int) -> float:
        return self.masking.kept(length) / max(length, 1)

    def _source(self, key: int, length: int) -> Sampler:
        return SubsetSampler(key, length, self.masking.kept(length))

    def _keep_mask(self, bits: Keys) -> Bools:
        return keep_largest(bits, self.masking.kept(bits.shape[1]))

    def _batch(self, ids: Ints, positions: Ints, offsets: Ints) -> VoteBatch:
        return mask_all_but(ids, positions, offsets, mask_id=0)

    def _units_per_vote(self, length: int) -> float:
        return length
