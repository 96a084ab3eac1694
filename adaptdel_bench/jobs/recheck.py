"""Testing a suspected violation again: both texts, many new votes, a far smaller α."""

import time
from typing import Any

from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.jobs.tasks import RecheckTask
from adaptdel_bench.results.records import RecheckRecord
from adaptdel_bench.results.violations import RECHECK_ALPHA, RECHECK_VOTES, violation_stands
from adaptdel_bench.smoothing.duel import run_duel
from adaptdel_bench.smoothing.looks import PAPER_SELECTION_VOTES


def recheck(defense: Defense[Any], task: RecheckTask) -> RecheckRecord:
    (example,), purpose = task.examples, f"recheck/{task.job}"
    started, evaluations_before = time.perf_counter(), defense.evaluations
    draw = defense.vote_stream(task.adversarial, purpose)
    duel = run_duel(draw, task.challenger, example.label, RECHECK_ALPHA, 4 * RECHECK_VOTES)
    certificate = defense.certify(
        example.text,
        RECHECK_VOTES,
        PAPER_SELECTION_VOTES,
        RECHECK_ALPHA,
        task.operations,
        task.settings.bound,
        purpose,
    )
    record = RecheckRecord(
        **example.identity(task.job, defense.unit),
        evaluations=defense.evaluations - evaluations_before,
        seconds=round(time.perf_counter() - started, 3),
        distance=task.distance,
        selection_counts=certificate.selection_counts,
        counts=certificate.counts,
        prediction=certificate.label,
        radius=certificate.radius,
        confirmation=duel,
    )
    return record.model_copy(update={"stands": violation_stands(record)})
