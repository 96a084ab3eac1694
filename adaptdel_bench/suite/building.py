"""A blueprint into a row that is ready for jobs: its model trained, its schedule calibrated."""

from dataclasses import asdict, dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from adaptdel_bench.data import LabelledTexts, match_labels
from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.defenses.calibration.search import calibrate
from adaptdel_bench.defenses.provenance import count_overlap, refuse_calibration_texts
from adaptdel_bench.defenses.storage import MODEL_FILE, load_model
from adaptdel_bench.defenses.training import train_model
from adaptdel_bench.hashing import content_hash, text_hash
from adaptdel_bench.jobs.tasks import ModelSpec
from adaptdel_bench.results.manifest import DataSet, Row
from adaptdel_bench.smoothing.noise import Noise
from adaptdel_bench.smoothing.spelling import load_schedule, save_schedule
from adaptdel_bench.suite.blueprints import Blueprint
from adaptdel_bench.suite.reporting import Reporter
from adaptdel_bench.suite.splits import split_for_calibration


@dataclass(frozen=True)
class ReadyRow:
    row: Row
    spec: ModelSpec
    data: DataSet
    # The start of the seeded order, with the model's classes.
    test: LabelledTexts


class Builder:
    """Keeps what it trains and calibrates under `out`, named by content, and does neither twice."""

    def __init__(self, out: Path, seed: int, device: str, limit: int | None, reporter: Reporter) -> None:
        self._out, self._seed, self._device, self._limit, self._reporter = out, seed, device, limit, reporter
        self._tests: dict[tuple[int, tuple[str, ...]], tuple[DataSet, LabelledTexts]] = {}
        self._trainings: dict[tuple[int, int | None, int | None], tuple[LabelledTexts, str]] = {}

    def training_texts(self, blueprint: Blueprint) -> tuple[LabelledTexts, str]:
        """The texts in an order that does not depend on their file, and their hash."""
        held = blueprint.calibration_limit if blueprint.calibration else None
        key = (id(blueprint.splits), held, blueprint.entry.train_limit)
        if key not in self._trainings:
            train = (
                blueprint.splits.train if held is None else split_for_calibration(blueprint.splits, held)[0]
            )
            assert train is not None
            train = train.sample(blueprint.entry.train_limit, 0)
            self._trainings[key] = train, content_hash(train.content_hash(), train.label_names)
        return self._trainings[key]

    def model_source(self, blueprint: Blueprint) -> str:
        if blueprint.recipe is None:
            return blueprint.source
        return str(self._out / "models" / blueprint.recipe.key(self.training_texts(blueprint)[1]))

    def needs_training(self, blueprint: Blueprint) -> bool:
        return blueprint.recipe is not None and not Path(self.model_source(blueprint), MODEL_FILE).exists()

    def check_base(self, blueprint: Blueprint) -> None:
        """A mistyped hub name should not wait for the rows before it to be trained."""
        if blueprint.source != "linear" and self.needs_training(blueprint):
            from adaptdel_bench.classifiers.transformer.loading import check_can_be_found

            check_can_be_found(blueprint.source)

    def needs_calibration(self, blueprint: Blueprint) -> bool:
        if blueprint.calibration is None:
            return False
        return (
            self.needs_training(blueprint)
            or not self._calibration_file(blueprint, self._load(blueprint))[0].exists()
        )

    def build(self, blueprint: Blueprint) -> ReadyRow:
        if self.needs_training(blueprint):
            self.train(blueprint)
        model = self._load(blueprint)
        data, test = self._test_texts(blueprint, model)
        noise = self._calibrated(blueprint, model) if blueprint.calibration else blueprint.noise
        refuse_calibration_texts(noise, test.texts)
        if blueprint.recipe is None and (seen := count_overlap(model.provenance.texts, test.texts)):
            self._reporter.note(f"{blueprint.name} was trained on {seen:,} of its {len(test):,} test texts.")
        source = self.model_source(blueprint)
        spec = ModelSpec(
            source=str(Path(source).resolve()) if Path(source).exists() else source,
            defense=str(noise),
            unit=blueprint.unit,
            seed=self._seed,
            precision=blueprint.entry.precision,
            device=self._device,
            accelerate=blueprint.entry.accelerate,
            fingerprint=str(model.base.fingerprint()),
        )
        row = Row(
            name=blueprint.name,
            data=data.id,
            base=model.provenance.base or (Path(source).name if Path(source).exists() else source),
            model=spec.fingerprint,
            classifier=model.base.describe(),
            defense=spec.defense,
            family=blueprint.family,
            unit=spec.unit,
            seed=spec.seed,
            training_seed=model.provenance.seed,
        )
        return ReadyRow(row, spec, data, test)

    def _activity(self, verb: str, blueprint: Blueprint) -> str:
        return f"{verb} {blueprint.name} on {blueprint.splits.test.name}"

    def train(self, blueprint: Blueprint) -> None:
        assert blueprint.recipe is not None
        train, activity = self.training_texts(blueprint)[0], self._activity("Training", blueprint)
        self._reporter.progress(activity, 0, None)
        train_model(
            blueprint.recipe,
            train.texts,
            train.labels,
            train.label_names,
            Path(self.model_source(blueprint)),
            self._device,
            lambda done, total, _: self._reporter.progress(activity, done, total),
        )

    def _load(self, blueprint: Blueprint) -> Defense[Any]:
        entry, source = blueprint.entry, self.model_source(blueprint)
        return load_model(
            source,
            blueprint.noise,
            unit=blueprint.unit,
            seed=self._seed,
            device=self._device,
            precision=entry.precision,
            accelerate=entry.accelerate,
        )

    def _test_texts(self, blueprint: Blueprint, model: Defense[Any]) -> tuple[DataSet, LabelledTexts]:
        key = (id(blueprint.splits), model.labels)
        if key not in self._tests:
            whole = match_labels(blueprint.splits.test, model.labels)
            for note in whole.notes:
                self._reporter.note(f"{whole.name}: {note}")
            test = whole.sample(self._limit, self._seed)
            data = DataSet(
                name=whole.name,
                content=whole.content_hash(),
                size=len(whole),
                label_names=whole.label_names,
                seed=self._seed,
                texts=tuple(map(text_hash, test.texts)),
                labels=tuple(test.labels),
            )
            self._tests[key] = data, test
        return self._tests[key]

    def _calibration_file(self, blueprint: Blueprint, model: Defense[Any]) -> tuple[Path, LabelledTexts]:
        assert blueprint.calibration is not None
        held = match_labels(
            split_for_calibration(blueprint.splits, blueprint.calibration_limit)[1], model.labels
        )
        settings = asdict(blueprint.calibration)
        key = content_hash(model.base.fingerprint(), model.unit, model.seed, held.content_hash(), settings)
        return self._out / "schedules" / f"{key}.json", held

    def _calibrated(self, blueprint: Blueprint, model: Defense[Any]) -> Noise:
        assert blueprint.calibration is not None
        path, held = self._calibration_file(blueprint, model)
        if not path.exists():
            activity, trials = self._activity("Calibrating", blueprint), count(1)
            found = calibrate(
                model,
                held.texts,
                held.labels,
                blueprint.calibration,
                self._reporter.note,
                lambda: self._reporter.progress(activity, next(trials), None),
            )
            save_schedule(path, found.schedule, found.report)
        return load_schedule(path)


def with_row(ready: ReadyRow, **changes: Any) -> ReadyRow:
    return replace(ready, row=ready.row.model_copy(update=changes))
