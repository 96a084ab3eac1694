"""Running some of a row's jobs again. Only that can expose a success recorded as a failure."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from adaptdel_bench.errors import InputError
from adaptdel_bench.jobs.catalogue import AttackRef, find_attack
from adaptdel_bench.jobs.recheck import recheck_task
from adaptdel_bench.jobs.tasks import AttackTask, Example, ModelSpec
from adaptdel_bench.results.manifest import AttackInfo
from adaptdel_bench.results.precedence import distance_of
from adaptdel_bench.results.records import AttackRecord, RecheckRecord
from adaptdel_bench.results.rows import RowResults
from adaptdel_bench.results.violations import find_suspects
from adaptdel_bench.suite.pool import Pool
from adaptdel_bench.suite.schema import DEFAULT_ATTACK_SECONDS
from adaptdel_bench.suite.verdict import Verdict


def installed_attack(info: AttackInfo) -> AttackRef | None:
    """The installed attack of this name and code. A stranger's manifest cannot make us load a file."""
    with suppress(InputError):
        attack = find_attack(info.name)
        if attack.kind == "module" and attack.source_hash() == info.source:
            return attack
    return None


@dataclass(frozen=True)
class Repeater:
    """With the run's own seed, which `spec` has, a job repeats exactly."""

    pool: Pool
    spec: ModelSpec
    results: RowResults
    texts: Sequence[str]
    verdict: Verdict

    def attacks(self, sample: int, seed: int) -> None:
        """An attempt that now does better is a problem."""
        attempts = [
            (job, attack, index, record)
            for job in self.results.row.attacks
            if (attack := installed_attack(job.attack))
            for index, record in enumerate(self.results.attempts(job))
            if record and record.distance != 0
        ]
        for job, attack, index, stored in random.Random(seed).sample(attempts, min(sample, len(attempts))):
            task = AttackTask(
                model=self.spec,
                job=stored.job,
                examples=(Example(text=self.texts[index], label=stored.label),),
                attack=attack,
                settings=job.settings,
                seconds=DEFAULT_ATTACK_SECONDS,
            )
            ((again,),) = self.pool.run([task])
            assert isinstance(again, AttackRecord)
            place = f"{self.results.place(index)}, {attack.name}"
            if distance_of(again) < distance_of(stored):
                claim = f"at distance {stored.distance}" if stored.distance else f"as {stored.outcome}"
                self.verdict.problems.append(
                    f"{place}: it is recorded {claim}, "
                    f"but running it again succeeds at distance {again.distance}."
                )
            elif not again.final:
                self._did_not_finish(place, again.error or "out of time")

    def second_tests(self) -> None:
        """All of them: they are rare, and an invented one would hide a violation."""
        for suspect in find_suspects(self.results):
            task = recheck_task(self.spec, self.results.row, suspect, self.texts[suspect.index])
            ((again,),) = self.pool.run([task])
            assert isinstance(again, RecheckRecord)
            place = self.results.place(suspect.index)
            if again.stands:
                self.verdict.problems.append(
                    f"{place}: {suspect} Running its second test again upholds both: a violation."
                )
            elif again.error is not None:
                self._did_not_finish(f"{place}, second test", again.error)

    def _did_not_finish(self, place: str, why: str) -> None:
        self.verdict.not_checked.append(f"{place}: running it again did not finish ({why})")
