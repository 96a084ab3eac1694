"""A suite expanded into its rows, and checked, before any model exists."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from adaptdel_bench.defenses.calibration.bins import check_enough_texts
from adaptdel_bench.defenses.calibration.search import CalibrationSettings
from adaptdel_bench.defenses.storage import MODEL_FILE, check_could_be_hugging_face, read_description
from adaptdel_bench.defenses.training import Recipe, mean_length
from adaptdel_bench.defenses.training_noise import ADAPTDEL_PLUS_RATES, RateRange
from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.certificate import threat_model_of
from adaptdel_bench.smoothing.noise import Noise
from adaptdel_bench.smoothing.radius import radius_cap
from adaptdel_bench.smoothing.schedules import Custom, Fixed
from adaptdel_bench.smoothing.spelling import names_a_file, parse_noise
from adaptdel_bench.smoothing.units import Unit, parse_unit, split_units
from adaptdel_bench.suite.loading import at_key
from adaptdel_bench.suite.reporting import Reporter
from adaptdel_bench.suite.schema import CalibrateTable, DataEntry, DefenseEntry, ModelEntry, Suite
from adaptdel_bench.suite.splits import Splits, read_splits, split_for_calibration

_CALIBRATED = ("adaptdel+", "continuous")
_SWEEP = re.compile(r"\{([^{}]*)\}")


@dataclass(frozen=True)
class Blueprint:
    name: str
    splits: Splits
    entry: ModelEntry
    # `linear`, a Hugging Face name, or a folder.
    source: str
    unit: Unit
    family: str
    # For a row that is still to be calibrated, a stand-in.
    noise: Noise
    recipe: Recipe | None
    calibration: CalibrationSettings | None
    calibration_limit: int


def expand_sweep(spelling: str) -> list[str]:
    """`fixed:p={0.8,0.9}` is two spellings."""
    pieces = _SWEEP.split(spelling)
    choices = [[v.strip() for v in piece.split(",")] if i % 2 else [piece] for i, piece in enumerate(pieces)]
    return ["".join(parts) for parts in itertools.product(*choices)]


def draw_blueprints(suite: Suite, folder: Path, reporter: Reporter) -> list[Blueprint]:
    blueprints: list[Blueprint] = []
    for data_number, data in enumerate(suite.data):
        pairs = [
            (n, model, *_defenses_of(suite, data, data_number, model, n))
            for n, model in enumerate(suite.models)
        ]
        needs_training = any(
            model.base is not None or any(entry and entry.defense in _CALIBRATED for entry in entries)
            for _, model, _, entries in pairs
        )
        with at_key(f"data[{data_number}]"):
            drafter = _Drafter(suite, folder, read_splits(data, folder, needs_training, reporter))
        for model_number, model, key, entries in pairs:
            with at_key(f"models[{model_number}]"):
                source = drafter.locate(model)
            for number, entry in enumerate(entries):
                with at_key(f"{key}[{number}]" if entry else f"models[{model_number}]"):
                    blueprints += drafter.draft(model, source, entry)
    seen: set[tuple[str, str]] = set()
    for blueprint in blueprints:
        if (place := (blueprint.splits.test.name, blueprint.name)) in seen:
            raise InputError(
                f"Two rows on {place[0]} are called {place[1]!r}. Remove one, or give one a `name`."
            )
        seen.add(place)
    return blueprints


def _defenses_of(
    suite: Suite, data: DataEntry, data_number: int, model: ModelEntry, model_number: int
) -> tuple[str, list[DefenseEntry | None]]:
    """The key that gives them, and the entries. None is a trained model's own defense."""
    places = [
        (f"models[{model_number}].", model.defenses),
        (f"data[{data_number}].", data.defenses),
        ("", suite.defenses),
    ]
    for prefix, entries in places:
        if entries:
            return f"{prefix}defenses", list(entries)
    if model.base is not None:
        raise InputError('defenses: List at least one, as in defenses = ["none", "fixed:p=0.9"].')
    return "", [None]


class _Drafter:
    def __init__(self, suite: Suite, folder: Path, splits: Splits) -> None:
        self._suite, self._folder, self._splits = suite, folder, splits
        self._mean_lengths: dict[Unit, float | None] = {}
        self._longest: dict[Unit, int] = {}

    def locate(self, model: ModelEntry) -> str:
        source = str(model.base or model.model)
        if model.base == "linear":
            return source
        beside = self._folder / Path(source).expanduser()
        if beside.exists():
            source = str(beside)
        elif source.startswith(".") or isinstance(model.model, Path):
            source = str(beside.absolute())
        if not (Path(source) / MODEL_FILE).exists():
            check_could_be_hugging_face(source)
        return source

    def draft(self, model: ModelEntry, source: str, entry: DefenseEntry | None) -> list[Blueprint]:
        saved = (
            read_description(Path(source)) if model.model and (Path(source) / MODEL_FILE).exists() else None
        )
        unit = self._suite.unit or (parse_unit(saved.unit) if saved else "word")
        if entry is None:
            if saved is None:
                raise InputError(
                    f"{source} has no defense of its own. Give it one, such as fixed:p=0.9 or none."
                )
            entry = DefenseEntry(defense=saved.noise if callable(saved.noise) else str(saved.noise))
        self._measure(unit)
        mean = saved.provenance.mean_length if saved and saved.unit == unit else self._mean_lengths[unit]
        given = entry.defense
        spellings = expand_sweep(given) if isinstance(given, str) else [given]
        blueprints = []
        for spelling, seed in itertools.product(spellings, model.seeds):
            calibration, table = (
                None,
                CalibrateTable(**self._suite.calibrate.given() | entry.calibrate.given()),
            )
            rates = RateRange.parse(entry.rates) if entry.rates else None
            if isinstance(spelling, str) and spelling in _CALIBRATED:
                calibration = CalibrationSettings(**table.given("limit"), continuous=spelling == "continuous")
                check_enough_texts(len(split_for_calibration(self._splits, table.limit)[1]))
                noise: Noise = Fixed(calibration.p_lb)
                family = title = spelling
                rates = rates or ADAPTDEL_PLUS_RATES
            else:
                is_file = isinstance(spelling, Path) or (isinstance(spelling, str) and names_a_file(spelling))
                noise = parse_noise(self._folder / str(spelling) if is_file else spelling, mean_length=mean)
                family, title = noise.family, Path(str(spelling)).name if is_file else str(noise)
                if isinstance(noise, Custom):
                    noise = noise.tabulated(self._longest[unit] + radius_cap(self._longest[unit]))
            threat_model_of(noise, unit, self._suite.certify.operations)
            if entry.name:
                title = entry.name if len(spellings) == 1 else f"{entry.name} {title}"
            parts = [
                model.name or Path(source).name,
                title,
                *([f"seed {seed}"] if len(model.seeds) > 1 else []),
            ]
            if model.precision != "fp32" and not model.name:
                parts[0] += f" {model.precision}"
            recipe = Recipe(source, noise, unit, seed, rates, model.fine_tuning) if model.base else None
            blueprints.append(
                Blueprint(
                    ", ".join(parts),
                    self._splits,
                    model,
                    source,
                    unit,
                    family,
                    noise,
                    recipe,
                    calibration,
                    table.limit,
                )
            )
        return blueprints

    def _measure(self, unit: Unit) -> None:
        """Also refuses a text that is past the limit."""
        if unit not in self._longest:
            train = self._splits.train
            self._mean_lengths[unit] = mean_length(train.texts, unit) if train else None
            self._longest[unit] = max(len(split_units(text, unit)) for text in self._splits.test.texts)
