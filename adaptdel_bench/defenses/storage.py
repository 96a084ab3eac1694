"""Model folders, and loading any model under a defense."""

import os
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple

from adaptdel_bench.classifiers.base import BaseClassifier
from adaptdel_bench.classifiers.device_names import check_device
from adaptdel_bench.classifiers.function import ScoreFunction
from adaptdel_bench.classifiers.linear import LinearClassifier
from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.defenses.deletion import SmoothedClassifier
from adaptdel_bench.defenses.gaussian import NEEDS_A_TRANSFORMER, GaussianClassifier
from adaptdel_bench.defenses.masking import MaskedClassifier
from adaptdel_bench.defenses.provenance import Provenance
from adaptdel_bench.defenses.unsmoothed import Unsmoothed
from adaptdel_bench.errors import InputError
from adaptdel_bench.files import read_versioned, write_versioned
from adaptdel_bench.smoothing.noise import Gaussian, Masking, Noise, NoNoise
from adaptdel_bench.smoothing.schedules import Schedule
from adaptdel_bench.smoothing.spelling import NoiseLike, parse_noise, parse_spelling
from adaptdel_bench.smoothing.units import Unit, parse_unit

MODEL_VERSION = 1
# Written last, so a folder that has it is complete.
MODEL_FILE = "adaptdel-model.json"


class Description(NamedTuple):
    kind: str
    noise: Noise
    unit: str
    provenance: Provenance


def defend(
    base: BaseClassifier[Any] | ScoreFunction, defense: NoiseLike, unit: str = "word", seed: int = 0
) -> Defense[Any]:
    """`base` under any defense: a schedule, `none`, `mask:rate=…` or `gaussian:sigma=…`."""
    noise = parse_noise(defense)
    if isinstance(noise, NoNoise):
        return Unsmoothed(base, unit, seed)
    if isinstance(noise, Masking):
        return MaskedClassifier(base, noise.rate, unit, seed)
    if isinstance(noise, Gaussian):
        if not isinstance(base, BaseClassifier):
            raise InputError(NEEDS_A_TRANSFORMER)
        return GaussianClassifier(base, noise.sigma, unit, seed)
    return SmoothedClassifier(base, noise, unit, seed)


def load_model(
    model: str | os.PathLike[str],
    defense: NoiseLike | None = None,
    *,
    unit: str | None = None,
    seed: int = 0,
    device: str = "auto",
    precision: str = "fp32",
    accelerate: bool = False,
) -> Defense[Any]:
    """Loads a folder that `train` wrote, a Hugging Face name or a Hugging Face folder.

    `defense` and `unit` override the folder's own. A Hugging Face model has none, so it needs `defense`.
    """
    check_device(device)
    folder = Path(model)
    own_noise: Noise | None
    if (folder / MODEL_FILE).exists():
        kind, own_noise, own_unit, provenance = read_description(folder)
    else:
        check_could_be_hugging_face(model)
        kind, own_noise, own_unit, provenance = "transformer", None, "word", Provenance()
    same_unit = unit is None or parse_unit(unit) == own_unit
    mean_length = provenance.mean_length if same_unit else None
    noise = own_noise if defense is None else parse_noise(defense, mean_length=mean_length)
    if noise is None:
        raise InputError(
            f"{model} is not a folder that `train` wrote. If it is a Hugging Face model, "
            "give it a defense, as in --defense fixed:p=0.9 or --defense none."
        )
    base: BaseClassifier[Any]
    if kind == "linear":
        if precision != "fp32":
            raise InputError(f"The linear model has no {precision} form. Leave the precision out.")
        base = LinearClassifier.load(folder)
        base.encode([], parse_unit(unit or own_unit))
    else:
        from adaptdel_bench.classifiers.transformer.classifier import TransformerClassifier

        base = TransformerClassifier.load(
            str(model), device=device, precision=precision, accelerate=accelerate
        )
    defended = defend(base, noise, unit or own_unit, seed)
    defended.provenance = provenance
    return defended


def check_could_be_hugging_face(model: str | os.PathLike[str]) -> None:
    """Keeps a mistyped path from being looked up on the hub."""
    path = Path(model)
    if (path / "config.json").is_file():
        return
    if path.exists():
        raise InputError(
            f"{model} holds no model. Give a folder that `train` wrote, or a Hugging Face model."
        )
    name = str(model)
    # A model that was trained into ./distilbert must not hide the hub's distilbert/….
    in_local_folder = (
        bool(name) and Path(path.parts[0]).exists() and not Path(path.parts[0], MODEL_FILE).exists()
    )
    is_a_path = not isinstance(model, str) or name.startswith((".", "/", "~")) or name.count("/") > 1
    if not name or is_a_path or in_local_folder:
        raise InputError(f"There is no model folder {model}. `adaptdel-bench train --out {model}` makes one.")


def save_description(folder: Path, kind: str, noise: Noise, unit: Unit, provenance: Provenance) -> None:
    content = {
        "kind": kind,
        "defense": str(noise),
        "calibration_texts": sorted(noise.calibration_texts) if isinstance(noise, Schedule) else [],
        "unit": unit,
        "training": {**asdict(provenance), "texts": " ".join(sorted(provenance.texts))},
    }
    write_versioned(folder / MODEL_FILE, "model", MODEL_VERSION, content)


def read_description(folder: Path) -> Description:
    content = read_versioned(folder / MODEL_FILE, "model", MODEL_VERSION)
    try:
        training = content["training"]
        training["texts"] = frozenset(training["texts"].split())
        training["class_words"] = tuple(map(tuple, training["class_words"]))
        noise = parse_spelling(content["defense"])
        if isinstance(noise, Schedule):
            noise = replace(noise, calibration_texts=frozenset(content["calibration_texts"]))
        return Description(content["kind"], noise, content["unit"], Provenance(**training))
    except (KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{folder / MODEL_FILE} is damaged ({error}). Train the model again.") from error
