"""Replaying adversarial texts that were found against another row."""

import time
from typing import Any

from adaptdel_bench.defenses.attempt import Attempt, OutOfTime
from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.jobs.outcome import attack_record, terms_of
from adaptdel_bench.jobs.tasks import AttackTask
from adaptdel_bench.results.records import AttackRecord, Outcome


def replay(defense: Defense[Any], task: AttackTask) -> AttackRecord:
    (example,), started = task.examples, time.perf_counter()
    terms = terms_of(task.job, task.settings, task.seconds)
    attempt, queries = Attempt(defense, example.text, example.label, terms), 0
    stopped: Outcome | None = task.source_unfinished
    try:
        for text in (example.text, *task.candidates):
            queries += 1
            if attempt.confirm_if_close(text):
                break
    except OutOfTime:
        stopped = "out_of_time"
    return attack_record(attempt, queries, time.perf_counter() - started, stopped)
