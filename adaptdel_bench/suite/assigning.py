"""Giving rows their jobs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from adaptdel_bench.errors import InputError, unknown
from adaptdel_bench.jobs.catalogue import AttackRef, find_attack
from adaptdel_bench.results.manifest import (
    TRANSFER_LEVEL,
    AttackInfo,
    AttackJob,
    AttackSettings,
    CertifyJob,
    CertifySettings,
    Row,
)
from adaptdel_bench.suite.building import ReadyRow, with_row
from adaptdel_bench.suite.loading import at_key
from adaptdel_bench.suite.schema import AttackTable, Suite

NOTHING_TO_TRANSFER = (
    "A transfer replays what other attacks found against another row. Add that row and attack."
)


@dataclass(frozen=True)
class PlannedAttack:
    ref: AttackRef
    table: AttackTable

    def capped(self, limit: int) -> "PlannedAttack":
        return PlannedAttack(
            self.ref, self.table.model_copy(update={"limit": _at_most(self.table.limit, limit)})
        )

    def job(self, info: AttackInfo, texts: int) -> AttackJob:
        settings = AttackSettings(**self.table.model_dump(exclude={"limit", "seconds"}))
        return AttackJob(attack=info, settings=settings, limit=_at_most(self.table.limit, texts))


def _at_most(limit: int | None, texts: int) -> int:
    return texts if limit is None else min(limit, texts)


def plan_attacks(suite: Suite, folder: Path) -> dict[str, PlannedAttack]:
    planned: dict[str, PlannedAttack] = {}
    for number, entry in enumerate(suite.attacks):
        with at_key(f"attacks[{number}]"):
            ref = find_attack(entry.name, folder)
            if ref.name in planned:
                raise InputError(f"Two attacks are called {ref.name}. Remove one, or rename its file.")
            planned[ref.name] = PlannedAttack(ref, AttackTable(**suite.attack.given() | entry.given("name")))
    return planned


def texts_needed(suite: Suite, attacks: Iterable[PlannedAttack]) -> int | None:
    limits = [suite.certify.limit, *(attack.table.limit for attack in attacks)]
    return None if None in limits else max(filter(None, limits), default=1)


def transfer_source(row: Row, wanted: str, rows: Sequence[Row]) -> Row:
    """The row called `wanted`, or with that defense. Of several, the one whose base is most like `row`'s."""
    attacked = [
        other for other in rows if other.data == row.data and other.unit == row.unit and other.direct_attacks
    ]
    named = [other for other in attacked if wanted in (other.name, other.defense, other.family)]
    if not attacked:
        raise InputError(NOTHING_TO_TRANSFER)
    if not named:
        raise unknown("row to transfer from", wanted, [other.name for other in attacked])
    return max(named, key=lambda other: (other.base == row.base, other.training_seed == row.training_seed))


def assign_jobs(
    rows: Sequence[ReadyRow],
    suite: Suite,
    attacks: dict[str, PlannedAttack],
    infos: dict[str, AttackInfo],
    kept_rows: Sequence[Row],
) -> list[ReadyRow]:
    """`kept_rows` are already in the folder, and can be the source of a transfer too."""
    settings = CertifySettings(**suite.certify.model_dump(exclude={"limit"}))
    assigned = []
    for ready in rows:
        limit = _at_most(suite.certify.limit, len(ready.test))
        jobs = tuple(attacks[name].job(info, len(ready.test)) for name, info in infos.items())
        certify = CertifyJob(settings=settings, limit=limit) if limit else None
        assigned.append(with_row(ready, certify=certify, attacks=tuple(job for job in jobs if job.limit)))
    sources = [*(ready.row for ready in assigned), *kept_rows]
    for attack in attacks.values():
        if attack.ref.kind == "transfer":
            assigned = [_with_transfer(ready, attack, sources) for ready in assigned]
    return assigned


def _with_transfer(ready: ReadyRow, attack: PlannedAttack, rows: Sequence[Row]) -> ReadyRow:
    source = transfer_source(ready.row, attack.ref.target, rows)
    if source.id == ready.row.id:
        return ready
    jobs = source.direct_attacks
    info = AttackInfo(
        name=attack.ref.name,
        title="Transfer from "
        + ("the unsmoothed model" if attack.ref.target == "none" else attack.ref.target),
        level=TRANSFER_LEVEL,
        keeps_meaning=all(job.attack.keeps_meaning for job in jobs),
        source=source.replay_key,
    )
    job = attack.job(info, min(len(ready.test), *(job.limit for job in jobs)))
    return with_row(ready, attacks=(*ready.row.attacks, job))
