"""Testing a suspected violation again: both texts, many new votes, a far smaller α."""

import time
from typing import Any

from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.jobs.tasks import Example, ModelSpec, RecheckTask
from adaptdel_bench.results.manifest import Row
from adaptdel_bench.results.records import RecheckRecord
from adaptdel_bench.results.violations import RECHECK_ALPHA, RECHECK_VOTES, Suspect, violation_stands
from adaptdel_bench.smoothing.duel import run_duel
from adaptdel_bench.smoothing.edits import operations_used, rebuild
from adaptdel_bench.smoothing.looks import PAPER_SELECTION_VOTES


def recheck_task(spec: ModelSpec, row: Row, suspect: Suspect, text: str) -> RecheckTask:
    attempt = suspect.attempt
    assert row.certify is not None
    assert attempt.confirmation is not None
    return RecheckTask(
        model=spec,
        job=suspect.job,
        examples=(Example(text=text, label=attempt.label),),
        settings=row.certify.settings,
        adversarial=rebuild(text, attempt.edits, row.unit),
        challenger=attempt.confirmation.challenger,
        distance=len(attempt.edits),
        operations=operations_used(attempt.edits) or row.certify.settings.operations,
    )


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
