"""Gaussian smoothing (Cohen et al., 2019) of a transformer's input embeddings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from adaptdel_bench.classifiers.base import BaseClassifier
from adaptdel_bench.defenses.base import Ballot, Defense
from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.arrays import Ints
from adaptdel_bench.smoothing.draws import stream_key
from adaptdel_bench.smoothing.noise import Gaussian
from adaptdel_bench.smoothing.units import join_units, split_units

NEEDS_A_TRANSFORMER = "Gaussian smoothing adds noise to embeddings. Give it a Hugging Face model as its base."
_VOTES_AT_ONCE = 4096


class GaussianClassifier(Defense[np.random.Generator]):
    """It certifies an ℓ₂ radius among inputs of the same length: no insertion and no deletion."""

    def __init__(self, base: BaseClassifier[Any], sigma: float, unit: str = "word", seed: int = 0) -> None:
        if not hasattr(base, "noisy_embedding_scores"):
            raise InputError(NEEDS_A_TRANSFORMER)
        self._noisy_scores, self.sigma = base.noisy_embedding_scores, sigma
        super().__init__(base, Gaussian(sigma), unit, seed)

    def _source(self, key: int, length: int) -> np.random.Generator:
        return np.random.default_rng(key)

    def ballot(self, text: str, purpose: str) -> Ballot[np.random.Generator]:
        if not purpose.startswith("attack/"):
            return super().ballot(text, purpose)
        # An attack's queries all get the same noise, so that their differences come from the edits.
        return Ballot(split_units(text, self.unit), np.random.default_rng(stream_key(self.seed, "", purpose)))

    def tally(self, ballots: Sequence[Ballot[np.random.Generator]], votes: Sequence[int]) -> Ints:
        counts = np.zeros((len(ballots), len(self.labels)), dtype=np.int64)
        for row, ballot, wanted in zip(counts, ballots, votes, strict=True):
            text = join_units(ballot.units, self.unit)
            for start in range(0, wanted, _VOTES_AT_ONCE):
                scores = self._noisy_scores(
                    text, self.sigma, min(_VOTES_AT_ONCE, wanted - start), ballot.source
                )
                row += np.bincount(scores.argmax(axis=1), minlength=len(row))
        self.votes_drawn += sum(votes)
        self.evaluations += sum(votes)
        return counts
