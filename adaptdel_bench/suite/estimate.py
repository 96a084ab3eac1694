"""The work that a suite still needs, with times from a short trial. Nothing is written to its folder."""

import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from adaptdel_bench.jobs.tasks import AttackTask, CertifyTask, Task
from adaptdel_bench.results.folder import MANIFEST_NAME, read_manifest, read_records
from adaptdel_bench.suite.blueprints import Blueprint
from adaptdel_bench.suite.building import Builder, ReadyRow
from adaptdel_bench.suite.loading import SuiteLike
from adaptdel_bench.suite.pending import Pending, Shard
from adaptdel_bench.suite.pool import Pool
from adaptdel_bench.suite.reporting import Reporter
from adaptdel_bench.suite.study import Machines, Study

_TRIAL_TRAINING_TEXTS = {True: 1000, False: 64}
_TRIAL_ATTACKS = 3
_TRIAL_ATTACK_SECONDS = 5.0
_TRIAL_VOTES = 100
# About what `auto` draws for a review, and how often calibration goes through its texts.
_TYPICAL_AUTO_VOTES = 1500
_CALIBRATION_PASSES = 20


@dataclass(frozen=True)
class Step:
    data: str
    row: str
    work: str
    texts: int
    seconds: float
    # Training and calibration are done by the driver alone.
    on_workers: bool = True
    # The trial was stopped, so the time is a lower bound.
    cut_short: bool = False


def estimate_suite(
    suite: SuiteLike,
    out: str | os.PathLike[str],
    *,
    device: str = "auto",
    shard: str | None = None,
    limit: int | None = None,
    seed: int | None = None,
    reporter: Reporter | None = None,
) -> list[Step]:
    reporter, folder, part = reporter or Reporter(), Path(out), Shard.parse(shard)
    study = Study.read(suite, reporter, limit, seed)
    study.check_transfers()
    known = read_manifest(folder).rows if (folder / MANIFEST_NAME).exists() else ()
    records = read_records(folder)
    steps: list[Step] = []
    rows: list[ReadyRow] = []
    with Machines(device=device).pool() as pool, tempfile.TemporaryDirectory() as scratch:
        infos = study.inspect_attacks(pool, reporter, known)
        real, trial = (
            study.builder(folder, device, reporter),
            study.builder(Path(scratch), device, Reporter()),
        )
        to_calibrate = []
        for blueprint in study.blueprints:
            reporter.progress("Trying each row", len(rows), 2 * len(study.blueprints))
            to_calibrate.append(real.needs_calibration(blueprint))
            rows.append(_row_or_stand_in(blueprint, real, trial, steps))
        rows = study.assign(rows, infos)
        for number, (blueprint, ready) in enumerate(zip(study.blueprints, rows, strict=True)):
            reporter.progress("Trying each row", len(rows) + number, 2 * len(rows))
            if to_calibrate[number] and blueprint.calibration:
                texts = min(blueprint.calibration_limit, len(blueprint.splits.train or ()) // 5)
                task = next(Pending(ready, {}, Shard()).certify(), None)
                each = _certify_seconds(pool, task, blueprint.calibration.votes) if task else 0.0
                steps.append(_step(ready, "calibrate", texts, each * _CALIBRATION_PASSES, on_workers=False))
            steps += _job_steps(Pending(ready, records, part), study, pool)
    return steps


def _step(ready: ReadyRow, work: str, texts: int, seconds_each: float, **flags: bool) -> Step:
    return Step(ready.data.name, ready.row.name, work, texts, texts * seconds_each, **flags)


def _row_or_stand_in(blueprint: Blueprint, real: Builder, trial: Builder, steps: list[Step]) -> ReadyRow:
    """The row itself if its model exists, else one whose model is trained on a few texts."""
    if not real.needs_training(blueprint):
        return real.build(
            replace(blueprint, calibration=None) if real.needs_calibration(blueprint) else blueprint
        )
    assert blueprint.recipe is not None
    is_linear, texts = blueprint.source == "linear", len(real.training_texts(blueprint)[0])
    tried = min(texts, _TRIAL_TRAINING_TEXTS[is_linear])
    tuning = {} if is_linear else {**blueprint.recipe.fine_tuning, "epochs": 1}
    small = replace(
        blueprint,
        entry=blueprint.entry.model_copy(update={"train_limit": tried}),
        recipe=replace(blueprint.recipe, fine_tuning=tuning),
        calibration=None,
    )
    trial.training_texts(small)
    if is_linear:
        import adaptdel_bench.classifiers.linear_training  # noqa: F401 (so that the trial does not time it)

        epochs = 1
    else:
        from adaptdel_bench.classifiers.transformer.training import FineTuning

        epochs = FineTuning(**blueprint.recipe.fine_tuning).epochs
    started = time.perf_counter()
    trial.train(small)
    each = (time.perf_counter() - started) / tried * epochs
    ready = trial.build(small)
    steps.append(_step(ready, "train", texts, each, on_workers=False))
    return ready


def _job_steps(pending: Pending, study: Study, pool: Pool) -> Iterator[Step]:
    ready = pending.ready
    if tasks := list(pending.certify()):
        yield _step(
            ready, "certify", sum(len(task.examples) for task in tasks), _certify_seconds(pool, tasks[0])
        )
    for job in ready.row.attacks:
        if not (missing := pending.missing_attempts(job)):
            continue
        tried = [
            pending.attack_task(job, study.attacks[job.attack.name], index)
            for index in missing[:_TRIAL_ATTACKS]
        ]
        seconds, cut_short = _attack_seconds(pool, tried)
        yield _step(ready, job.attack.name, len(missing), seconds, cut_short=cut_short)


def _certify_seconds(pool: Pool, task: Task, votes: int | None = None) -> float:
    assert isinstance(task, CertifyTask)
    settings = task.settings
    votes = votes or (
        _TYPICAL_AUTO_VOTES if settings.votes == "auto" else settings.votes + settings.selection_votes
    )
    # A task of many texts is a cheap model's, and can be tried as it is.
    tried = votes if len(task.examples) > 4 or task.model.defense == "none" else min(votes, _TRIAL_VOTES)
    small = task.model_copy(
        update={"settings": settings.model_copy(update={"votes": tried, "selection_votes": 1})}
    )
    (records,) = pool.run([small])
    return records[0].seconds * votes / tried


def _attack_seconds(pool: Pool, tasks: Sequence[AttackTask]) -> tuple[float, bool]:
    seconds = []
    for task in tasks:
        ((record,),) = pool.run(
            [task.model_copy(update={"seconds": min(task.seconds, _TRIAL_ATTACK_SECONDS)})]
        )
        seconds.append(record.seconds)
        if record.seconds >= _TRIAL_ATTACK_SECONDS:
            return record.seconds, True
    return sum(seconds) / len(seconds), False
