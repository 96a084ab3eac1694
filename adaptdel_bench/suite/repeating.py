"""Running a sample of a row's attacks again. Only that can expose a success recorded as a failure."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress

from adaptdel_bench.errors import InputError
from adaptdel_bench.jobs.catalogue import AttackRef, find_attack
from adaptdel_bench.jobs.tasks import AttackTask, Example, ModelSpec
from adaptdel_bench.results.manifest import AttackInfo
from adaptdel_bench.results.records import AttackRecord
from adaptdel_bench.results.rows import RowResults
from adaptdel_bench.suite.pool import Pool
from adaptdel_bench.suite.schema import DEFAULT_ATTACK_SECONDS


def installed_attack(info: AttackInfo) -> AttackRef | None:
    """The installed attack of this name and code. A stranger's manifest cannot make us load a file."""
    with suppress(InputError):
        attack = find_attack(info.name)
        if attack.kind == "module" and attack.source_hash() == info.source:
            return attack
    return None


def repeat_attacks(
    pool: Pool, spec: ModelSpec, results: RowResults, texts: Sequence[str], sample: int, seed: int
) -> Iterator[str]:
    """One line for each attempt that now does better. With the run's own seed an attack repeats exactly."""
    attempts = [
        (job, attack, index, record)
        for job in results.row.attacks
        if (attack := installed_attack(job.attack))
        for index, record in enumerate(results.attempts(job))
        if record and record.final and record.distance != 0
    ]
    for job, attack, index, stored in random.Random(seed).sample(attempts, min(sample, len(attempts))):
        task = AttackTask(
            model=spec,
            job=stored.job,
            examples=(Example(text=texts[index], label=stored.label),),
            attack=attack,
            settings=job.settings,
            seconds=DEFAULT_ATTACK_SECONDS,
        )
        ((again,),) = pool.run([task])
        assert isinstance(again, AttackRecord)
        if again.distance is not None and again.distance < (stored.distance or math.inf):
            claim = f"at distance {stored.distance}" if stored.distance else f"as {stored.outcome}"
            yield (
                f"{results.place(index)}, {attack.name}: it is recorded {claim}, "
                f"but running it again succeeds at distance {again.distance}."
            )
