"""The tasks that a row still needs."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from adaptdel_bench.errors import InputError
from adaptdel_bench.jobs.recheck import recheck_task
from adaptdel_bench.jobs.tasks import AttackTask, CertifyTask, Example, Task
from adaptdel_bench.results.manifest import AttackJob, Row
from adaptdel_bench.results.records import UNFINISHED, AttackRecord, Record
from adaptdel_bench.results.rows import RowResults
from adaptdel_bench.results.violations import find_suspects
from adaptdel_bench.smoothing.edits import rebuild
from adaptdel_bench.suite.assigning import PlannedAttack, transfer_source
from adaptdel_bench.suite.building import ReadyRow

_TEXTS_PER_TASK = {"linear": 25, "transformer": 2}


@dataclass(frozen=True)
class Shard:
    """Every `count`-th text. Shards 0 and `count` are the same, so job arrays may start at 0 or at 1."""

    number: int = 0
    count: int = 1

    @classmethod
    def parse(cls, spelling: str | None) -> "Shard":
        match = re.fullmatch(r"(\d+)/(\d+)", "0/1" if spelling is None else spelling.strip())
        if match is None or int(match[1]) > int(match[2]) or int(match[2]) < 1:
            raise InputError(f"A shard is written i/n with i from 1 to n, as in 2/8, not {spelling!r}.")
        return cls(int(match[1]), int(match[2]))

    def holds(self, index: int) -> bool:
        return (index + 1 - self.number) % self.count == 0


class Pending:
    def __init__(self, ready: ReadyRow, records: Mapping[str, Record], shard: Shard) -> None:
        self.ready, self._row, self._shard = ready, ready.row, shard
        self._results = RowResults(ready.row, ready.data, records)

    def _example(self, index: int) -> Example:
        return Example(text=self.ready.test.texts[index], label=self.ready.test.labels[index])

    def _missing(self, records: Sequence[Record | None]) -> list[int]:
        """A text that the data holds twice is done once."""
        data = self.ready.data
        open_ = [
            i for i, record in enumerate(records) if self._shard.holds(i) and not (record and record.final)
        ]
        return list({(data.texts[index], data.labels[index]): index for index in open_}.values())

    def missing_attempts(self, job: AttackJob) -> list[int]:
        return self._missing(self._results.attempts(job))

    def certify(self) -> Iterator[Task]:
        if (job := self._row.certify) is not None:
            missing, size = (
                self._missing(self._results.certificates()),
                _TEXTS_PER_TASK[self._row.classifier["kind"]],
            )
            for start in range(0, len(missing), size):
                examples = tuple(map(self._example, missing[start : start + size]))
                yield CertifyTask(
                    model=self.ready.spec,
                    job=self._row.job_key(job),
                    examples=examples,
                    settings=job.settings,
                )

    def attack(self, attacks: Mapping[str, PlannedAttack]) -> Iterator[Task]:
        for job in self._row.direct_attacks:
            for index in self.missing_attempts(job):
                yield self.attack_task(job, attacks[job.attack.name], index)

    def transfer(self, attacks: Mapping[str, PlannedAttack], rows: Sequence[Row]) -> Iterator[Task]:
        for job in self._row.attacks:
            attack = attacks[job.attack.name]
            if attack.ref.kind != "transfer":
                continue
            source = transfer_source(self._row, attack.ref.target, rows)
            keys = [source.job_key(direct) for direct in source.direct_attacks]
            for index in self.missing_attempts(job):
                found = [
                    record
                    for key in keys
                    if (record := self._results.find(key, index, AttackRecord)) and record.final
                ]
                # Until its sources are finished, a transfer would keep a result that is too kind.
                if len(found) == len(keys):
                    nearest_first = sorted(
                        (record for record in found if record.edits), key=lambda r: len(r.edits)
                    )
                    texts = (
                        rebuild(self.ready.test.texts[index], r.edits, source.unit) for r in nearest_first
                    )
                    unfinished = (r.outcome for r in found if r.outcome in UNFINISHED and not nearest_first)
                    replay = {
                        "candidates": tuple(dict.fromkeys(texts)),
                        "source_unfinished": next(unfinished, None),
                    }
                    yield self.attack_task(job, attack, index).model_copy(update=replay)

    def recheck(self, row: Row) -> Iterator[Task]:
        """`row` is this row as the manifest has it, with the jobs of earlier commands too."""
        if row.certify is None:
            return
        limit = len(self.ready.test)
        seen = row.model_copy(
            update={
                "certify": row.certify.model_copy(update={"limit": min(limit, row.certify.limit)}),
                "attacks": tuple(
                    job.model_copy(update={"limit": min(limit, job.limit)}) for job in row.attacks
                ),
            }
        )
        for suspect in find_suspects(RowResults(seen, self.ready.data, self._results.records)):
            if suspect.untested and suspect.attempt.confirmation is not None:
                yield recheck_task(self.ready.spec, row, suspect, self.ready.test.texts[suspect.index])

    def attack_task(self, job: AttackJob, attack: PlannedAttack, index: int) -> AttackTask:
        return AttackTask(
            model=self.ready.spec,
            job=self._row.job_key(job),
            examples=(self._example(index),),
            attack=attack.ref,
            settings=job.settings,
            seconds=attack.table.seconds,
        )
