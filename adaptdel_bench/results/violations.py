"""Attacks that landed inside a certified radius, and what a second test said of them."""

from dataclasses import dataclass

from adaptdel_bench.hashing import content_hash
from adaptdel_bench.results.radii import radius_against
from adaptdel_bench.results.records import AttackRecord, CertifyRecord, RecheckRecord
from adaptdel_bench.results.rows import RowResults

RECHECK_ALPHA = 1e-6
RECHECK_VOTES = 100_000


@dataclass(frozen=True)
class Suspect:
    """A certificate may be wrong with probability α, so this is a violation only if its recheck stands."""

    index: int
    attack: str
    certificate: CertifyRecord
    attempt: AttackRecord
    job: str
    recheck: RecheckRecord | None

    @property
    def stands(self) -> bool:
        return self.recheck is not None and self.recheck.stands

    @property
    def untested(self) -> bool:
        return self.recheck is None or not self.recheck.final

    def __str__(self) -> str:
        return (
            f"{self.attack} changed the class with {self.attempt.distance} edits, inside the "
            "certified radius."
        )


def find_suspects(results: RowResults) -> list[Suspect]:
    suspects = []
    certificates = results.certificates() if results.row.attacks else []
    for job in results.row.attacks:
        for index, (certificate, attempt) in enumerate(
            zip(certificates, results.attempts(job), strict=False)
        ):
            if certificate is None or attempt is None or attempt.distance is None:
                continue
            radius = radius_against(results.row, certificate, attempt)
            if radius is not None and attempt.distance <= radius:
                key = content_hash("recheck", certificate.job, attempt.job, attempt.adversarial_text)
                recheck = results.find(key, index, RecheckRecord)
                suspects.append(Suspect(index, job.attack.name, certificate, attempt, key, recheck))
    return suspects


def violation_stands(recheck: RecheckRecord) -> bool:
    certified = recheck.prediction == recheck.label and recheck.distance <= (recheck.radius or 0)
    return certified and recheck.confirmation is not None and recheck.confirmation.won
