"""One text through the whole path, in a run folder that is thrown away."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adaptdel_bench.data import LabelledTexts
from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.defenses.storage import load_model
from adaptdel_bench.errors import unknown
from adaptdel_bench.results.records import AttackRecord
from adaptdel_bench.results.rows import load_run_rows
from adaptdel_bench.smoothing.certificate import Certificate
from adaptdel_bench.smoothing.statistics import top_class
from adaptdel_bench.suite.assigning import plan_attacks
from adaptdel_bench.suite.loading import load_suite, without_keys
from adaptdel_bench.suite.reporting import Reporter
from adaptdel_bench.suite.runner import Run, RunSummary
from adaptdel_bench.suite.study import Machines, Study


@dataclass(frozen=True)
class Story:
    model: Defense[Any]
    text: str
    label: int
    alpha: float
    certificate: Certificate
    # By the attack's title.
    attempts: dict[str, AttackRecord]
    summary: RunSummary

    @property
    def nearest(self) -> AttackRecord | None:
        return min(
            (found for found in self.attempts.values() if found.edits),
            key=lambda found: len(found.edits),
            default=None,
        )


def study_text(
    suite: dict[str, Any], text: str, label: str | None, machines: Machines, reporter: Reporter
) -> Story:
    """`suite` is one row's, less `data`. Without `label`, the predicted class is attacked."""
    with without_keys():
        parsed, folder = load_suite(suite | {"data": [text]})
        plan_attacks(parsed, folder)
    (entry,), defense = parsed.models, parsed.defenses[0].defense if parsed.defenses else None
    options = entry.model_dump(include={"precision", "accelerate"})
    model = load_model(
        str(entry.model), defense, unit=parsed.unit, seed=parsed.seed, device=machines.device, **options
    )
    true_class = None if label is None else _class_called(label, model.labels)
    reporter.progress("Certifying", 0, None)
    certificate = model.certify(text)
    true_class = top_class(certificate.selection_counts) if true_class is None else true_class
    data = LabelledTexts("text", [text], [true_class], model.labels)
    with without_keys(), tempfile.TemporaryDirectory() as scratch:
        study = Study.read(suite | {"data": [data]}, reporter)
        summary = Run(study, Path(scratch), machines, reporter, "attack --text", publish=True).finish()
        (results,) = load_run_rows([Path(scratch)])
    attempts = {
        job.attack.title: record for job in results.row.attacks for record in results.attempts(job) if record
    }
    return Story(model, text, true_class, parsed.certify.alpha, certificate, attempts, summary)


def _class_called(label: str, labels: tuple[str, ...]) -> int:
    for names in (labels, [name.lower() for name in labels], [str(number) for number in range(len(labels))]):
        if label in names:
            return names.index(label)
    raise unknown("label", label, labels)
