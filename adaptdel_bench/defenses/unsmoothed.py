"""No defense: the base classifier on the whole text, as the row to compare with."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import softmax

from adaptdel_bench.classifiers.base import BaseClassifier, VoteBatch
from adaptdel_bench.classifiers.function import ScoreFunction
from adaptdel_bench.defenses.base import Ballot, Defense
from adaptdel_bench.smoothing.arrays import Floats, Ints
from adaptdel_bench.smoothing.certificate import Certificate, Certifier
from adaptdel_bench.smoothing.looks import VotePlan
from adaptdel_bench.smoothing.noise import NoNoise
from adaptdel_bench.smoothing.units import split_units


class Unsmoothed(Defense[None]):
    """Its certificate is the prediction itself, with radius 0."""

    samples = False

    def __init__(self, base: BaseClassifier[Any] | ScoreFunction, unit: str = "word", seed: int = 0) -> None:
        super().__init__(base, NoNoise(), unit, seed)

    def _source(self, key: int, length: int) -> None:
        return None

    def tally(self, ballots: Sequence[Ballot[None]], votes: Sequence[int]) -> Ints:
        classes = self._scores([ballot.units for ballot in ballots]).argmax(axis=1)
        counts = np.zeros((len(ballots), len(self.labels)), dtype=np.int64)
        counts[np.arange(len(ballots)), classes] = votes
        return counts

    def attack_shares(self, texts: Sequence[str], votes: int, draw: int = 0) -> Floats:
        """Probabilities, since shares of 0 and 1 would leave a search nothing to follow."""
        scores = self._scores([split_units(text, self.unit) for text in texts])
        totals = scores.sum(axis=1, keepdims=True)
        are_probabilities = (scores >= 0).all(axis=1, keepdims=True) & (np.abs(totals - 1) < 1e-5)
        shares: Floats = np.where(are_probabilities, scores, softmax(scores, axis=1))
        shares /= shares.sum(axis=1, keepdims=True)
        return shares

    def _certify(
        self, texts: list[str], plan: VotePlan, certifier: Certifier, purpose: str
    ) -> list[Certificate]:
        ballots = [self.ballot(text, purpose) for text in texts]
        votes = self.tally(ballots, [1] * len(texts)).tolist()
        return [
            certifier.certificate(len(ballot.units), vote, vote, plan.alpha)
            for ballot, vote in zip(ballots, votes, strict=True)
        ]

    def _scores(self, texts: Sequence[list[str]]) -> Floats:
        if not texts:
            return np.empty((0, len(self.labels)))
        id_of: dict[str, int] = {}
        batch = VoteBatch.of([[id_of.setdefault(unit, len(id_of)) for unit in text] for text in texts])
        self.votes_drawn += len(texts)
        self.evaluations += len(texts)
        return self.base.scores(self.base.encode(list(id_of), self.unit), batch)
