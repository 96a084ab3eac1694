"""One record for each text and job: small enough to publish without the data set."""

from typing import Annotated, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, TypeAdapter

from adaptdel_bench.hashing import content_hash
from adaptdel_bench.smoothing.duel import Duel
from adaptdel_bench.smoothing.edits import Edit

RECORD_VERSION = 1

Outcome = Literal[
    "already_wrong", "broken", "not_found", "unconfirmed", "out_of_budget", "out_of_time", "error"
]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)
# These say nothing of robustness, so tables show them beside the figure.
UNFINISHED: tuple[Outcome, ...] = ("unconfirmed", "out_of_budget", "out_of_time", "error")

FlipVerdict = Literal["confirmed", "undecided", "refuted"]


def record_key(job: str, text: str, label: int) -> str:
    return content_hash(job, text, label)


class Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class TextRecord(Stored):
    version: int = RECORD_VERSION
    job: str
    # The hash of the text, its true class, and its length in the defense's units.
    text: str
    label: NonNegativeInt
    length: NonNegativeInt
    # Evaluations of the base classifier.
    evaluations: NonNegativeInt = 0
    seconds: float = 0.0
    error: str | None = None

    @property
    def key(self) -> str:
        return record_key(self.job, self.text, self.label)

    @property
    def final(self) -> bool:
        """False if running again should try again."""
        return self.error is None


class CertifyRecord(TextRecord):
    kind: Literal["certify"] = "certify"
    selection_counts: tuple[NonNegativeInt, ...] = ()
    counts: tuple[NonNegativeInt, ...] = ()
    level: float | None = None
    top_lower: float | None = None
    runner_up_upper: float | None = None
    # Both None on abstention or error.
    prediction: NonNegativeInt | None = None
    radius: NonNegativeInt | None = None
    l2_radius: float | None = None
    capped: bool = False

    @property
    def correct(self) -> bool:
        return self.prediction == self.label

    @property
    def abstained(self) -> bool:
        return self.prediction is None and self.error is None


class AttackRecord(TextRecord):
    kind: Literal["attack"] = "attack"
    outcome: Outcome
    # Set when misclassified: 0 if already wrong, else the Levenshtein distance of the nearest confirmed text.
    distance: NonNegativeInt | None = None
    edits: tuple[Edit, ...] = ()
    adversarial_text: str | None = None
    confirmation: Duel | None = None
    queries: NonNegativeInt = 0
    tests: NonNegativeInt = 0
    # What fresh votes said of the first flip, at which TextAttack alone would have stopped.
    first_flip: FlipVerdict | None = None
    # Why a search that had a success could not go on to a nearer one.
    cut_short: Outcome | None = None

    @property
    def final(self) -> bool:
        return self.error is None and self.outcome != "out_of_time" and self.cut_short is None


class RecheckRecord(TextRecord):
    """A second test, on many new votes, of an attack that landed inside a certified radius."""

    kind: Literal["recheck"] = "recheck"
    distance: NonNegativeInt = 0
    selection_counts: tuple[NonNegativeInt, ...] = ()
    counts: tuple[NonNegativeInt, ...] = ()
    prediction: NonNegativeInt | None = None
    radius: NonNegativeInt | None = None
    confirmation: Duel | None = None
    # True is a bug: the certificate and the attack both held up.
    stands: bool = False


Record = CertifyRecord | AttackRecord | RecheckRecord
RECORD: TypeAdapter[Record] = TypeAdapter(Annotated[Record, Field(discriminator="kind")])


def record_line(record: Record) -> str:
    return record.model_dump_json(exclude_none=True) + "\n"
