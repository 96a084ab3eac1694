"""The seam that attacks, jobs and tables know: vote shares, predictions and certificates."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, TypeVar, overload

import numpy as np

from adaptdel_bench.classifiers.base import BaseClassifier
from adaptdel_bench.classifiers.function import FunctionClassifier, ScoreFunction
from adaptdel_bench.defenses.provenance import Provenance
from adaptdel_bench.smoothing.arrays import Floats, Ints
from adaptdel_bench.smoothing.certificate import Certificate, Certifier, threat_model_of
from adaptdel_bench.smoothing.draws import stream_key
from adaptdel_bench.smoothing.looks import PAPER_ALPHA, PAPER_SELECTION_VOTES, PAPER_VOTES, VotePlan, Votes
from adaptdel_bench.smoothing.noise import Noise
from adaptdel_bench.smoothing.operations import parse_operations
from adaptdel_bench.smoothing.radius import parse_bound
from adaptdel_bench.smoothing.statistics import check_alpha, check_votes, tested_winner
from adaptdel_bench.smoothing.units import join_units, parse_unit, split_units

Source = TypeVar("Source")
Result = TypeVar("Result")

_TEXTS_AT_ONCE = 64


@dataclass(frozen=True)
class Ballot(Generic[Source]):
    """One text's stream of votes for one purpose. Each tally goes on where the last one stopped."""

    units: list[str]
    source: Source


class Defense(ABC, Generic[Source]):
    """A base classifier under noise. Every method takes one text, or many and then answers for each."""

    # False where a single vote is the exact answer.
    samples: ClassVar[bool] = True

    def __init__(self, base: BaseClassifier[Any] | ScoreFunction, noise: Noise, unit: str, seed: int) -> None:
        self.base: BaseClassifier[Any] = (
            base if isinstance(base, BaseClassifier) else FunctionClassifier(base)
        )
        self.noise, self.unit, self.seed = noise, parse_unit(unit), seed
        self.provenance = Provenance()
        # Meters: votes drawn, and those of them that the base classifier had to evaluate.
        self.votes_drawn = 0
        self.evaluations = 0

    @property
    def labels(self) -> tuple[str, ...]:
        return self.base.labels

    @abstractmethod
    def _source(self, key: int, length: int) -> Source:
        """The random draws for a text of `length` units."""

    @abstractmethod
    def tally(self, ballots: Sequence[Ballot[Source]], votes: Sequence[int]) -> Ints:
        """Counts by class of each ballot's next votes."""

    def ballot(self, text: str, purpose: str) -> Ballot[Source]:
        units = split_units(text, self.unit)
        return Ballot(
            units, self._source(stream_key(self.seed, join_units(units, self.unit), purpose), len(units))
        )

    def vote_stream(self, text: str, purpose: str) -> Callable[[int], Ints]:
        """A function that counts the next n votes, for sequential tests."""
        ballot = self.ballot(text, purpose)
        return lambda votes: self.tally([ballot], [votes])[0]

    def count_votes(self, texts: str | Iterable[str], votes: int = 1000, purpose: str = "shares") -> Ints:
        """Votes by class: of shape (classes,) for one text, (texts, classes) for many."""
        check_votes("votes", votes)

        def count(group: list[str]) -> list[Ints]:
            return list(self.tally([self.ballot(text, purpose) for text in group], [votes] * len(group)))

        counts = np.array(_for_each(texts, count), dtype=np.int64)
        return counts if isinstance(texts, str) else counts.reshape(-1, len(self.labels))

    def vote_shares(self, texts: str | Iterable[str], votes: int = 1000) -> Floats:
        return self.count_votes(texts, votes) / votes

    def attack_shares(self, texts: Sequence[str], votes: int, draw: int = 0) -> Floats:
        """What an attack's query sees: rows that sum to 1 and are the same whenever a text is asked again.

        Each `draw` is another set of votes, for a search that has overfitted the last.
        """
        return self.count_votes(texts, votes, f"attack/{draw}") / votes

    def forget_votes(self) -> None:
        """Empties the cache behind `attack_shares`, so that an attack's cost is its own."""
        return

    @overload
    def predict(self, texts: str, votes: int = ..., alpha: float = ...) -> int | None: ...  # type: ignore[overload-overlap]
    @overload
    def predict(self, texts: Iterable[str], votes: int = ..., alpha: float = ...) -> list[int | None]: ...
    def predict(self, texts: str | Iterable[str], votes: int = 1000, alpha: float = PAPER_ALPHA) -> Any:
        """The smoothed class, wrong with a chance of at most `alpha`; None if the top two are too close."""
        check_alpha(alpha)

        def winners(group: list[str]) -> list[int | None]:
            rows = self.count_votes(group, votes, "predict")
            return [tested_winner(row.tolist(), alpha) if self.samples else int(row.argmax()) for row in rows]

        return _for_each(texts, winners)

    @overload
    def certify(  # type: ignore[overload-overlap]
        self,
        texts: str,
        votes: Votes = ...,
        selection_votes: int = ...,
        alpha: float = ...,
        operations: str | Iterable[str] | None = ...,
        bound: str = ...,
        purpose: str = ...,
    ) -> Certificate: ...
    @overload
    def certify(
        self,
        texts: Iterable[str],
        votes: Votes = ...,
        selection_votes: int = ...,
        alpha: float = ...,
        operations: str | Iterable[str] | None = ...,
        bound: str = ...,
        purpose: str = ...,
    ) -> list[Certificate]: ...
    def certify(
        self,
        texts: str | Iterable[str],
        votes: Votes = PAPER_VOTES,
        selection_votes: int = PAPER_SELECTION_VOTES,
        alpha: float = PAPER_ALPHA,
        operations: str | Iterable[str] | None = None,
        bound: str = "exact",
        purpose: str = "certify",
    ) -> Any:
        """A class and a radius within which no edits change it, wrong with a chance of at most `alpha`.

        `votes="auto"` stops once more votes can hardly enlarge the radius. `operations` defaults to all
        that the defense can certify. Another `purpose` gives independent votes.
        """
        plan = VotePlan(votes, selection_votes, alpha)
        wanted = None if operations is None else parse_operations(operations)
        certifier = Certifier(self.noise, threat_model_of(self.noise, self.unit, wanted), parse_bound(bound))
        return _for_each(texts, lambda group: self._certify(group, plan, certifier, purpose))

    def _certify(
        self, texts: list[str], plan: VotePlan, certifier: Certifier, purpose: str
    ) -> list[Certificate]:
        ballots = [self.ballot(text, f"{purpose}/selection") for text in texts]
        selection = np.zeros((len(texts), len(self.labels)), dtype=np.int64)
        while any(more := [plan.more_selection_votes(row) for row in selection.tolist()]):
            selection += self.tally(ballots, more)

        ballots = [self.ballot(text, f"{purpose}/estimation") for text in texts]
        counts = np.zeros_like(selection)
        settled: dict[int, Certificate] = {}
        drawn = 0
        for votes, level in plan.looks.items():
            open_ = [index for index in range(len(texts)) if index not in settled]
            counts[open_] += self.tally([ballots[index] for index in open_], [votes - drawn] * len(open_))
            drawn = votes
            for index in open_:
                length = len(ballots[index].units)
                certificate = certifier.certificate(
                    length, selection[index].tolist(), counts[index].tolist(), level
                )
                if plan.is_settled(certifier, certificate):
                    settled[index] = certificate
        return [settled[index] for index in range(len(texts))]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base.describe()['kind']}, {self.noise}, unit={self.unit})"


def _for_each(texts: str | Iterable[str], work: Callable[[list[str]], list[Result]]) -> Result | list[Result]:
    if isinstance(texts, str) or not isinstance(texts, Iterable):
        return work([texts])[0]
    remaining = list(texts)
    groups = (remaining[start : start + _TEXTS_AT_ONCE] for start in range(0, len(remaining), _TEXTS_AT_ONCE))
    return [result for group in groups for result in work(group)]
