"""Training a base classifier under a defense's noise, into a model folder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from adaptdel_bench.classifiers.device_names import check_device
from adaptdel_bench.defenses.gaussian import NEEDS_A_TRANSFORMER
from adaptdel_bench.defenses.provenance import Provenance, overlap_hash, typical_words
from adaptdel_bench.defenses.storage import MODEL_FILE, check_could_be_hugging_face, save_description
from adaptdel_bench.defenses.training_noise import RateRange, TrainingNoise
from adaptdel_bench.errors import InputError, unknown
from adaptdel_bench.hashing import content_hash, files_hash
from adaptdel_bench.smoothing.noise import Gaussian, Noise
from adaptdel_bench.smoothing.units import Unit, split_units

Progress = Callable[[int, int, str], None]


@dataclass(frozen=True)
class Recipe:
    """All that decides a trained model, besides its data."""

    base: str
    noise: Noise
    unit: Unit = "word"
    seed: int = 0
    # Train under these rates in place of the defense's own noise.
    rates: RateRange | None = None
    # Fields of `FineTuning`, for a Hugging Face base.
    fine_tuning: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.base != "linear":
            if get_close_matches(self.base, ["linear"], cutoff=0.75) and not Path(self.base).exists():
                raise unknown("base", self.base, ["linear", "a Hugging Face name or folder"])
            check_could_be_hugging_face(self.base)
            if self.rates and isinstance(self.noise, Gaussian):
                raise InputError("Gaussian smoothing deletes nothing, so it takes no range of rates.")
        elif isinstance(self.noise, Gaussian):
            raise InputError(NEEDS_A_TRANSFORMER)
        elif self.fine_tuning:
            raise InputError(f"The linear model takes no {' or '.join(self.fine_tuning)}. Leave that out.")

    def key(self, data_hash: str) -> str:
        folder = Path(self.base)
        is_local = self.base != "linear" and folder.is_dir()
        base = files_hash(filter(Path.is_file, folder.iterdir())) if is_local else self.base
        return content_hash(
            data_hash, base, str(self.rates or self.noise), self.unit, self.seed, self.fine_tuning
        )


def mean_length(texts: Sequence[str], unit: Unit) -> float:
    return sum(len(split_units(text, unit)) for text in texts) / max(len(texts), 1)


def train_model(
    recipe: Recipe,
    texts: Sequence[str],
    labels: Sequence[int],
    label_names: Sequence[str],
    out: Path,
    device: str = "auto",
    progress: Progress | None = None,
) -> Provenance:
    """Writes a folder for `load_model`. Fine-tuning that was cut off resumes from its checkpoint there."""
    check_device(device)
    if len(set(labels)) < 2:
        raise InputError(
            "Training needs texts of at least two classes. `adaptdel-bench data` shows what was read."
        )
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    noise = TrainingNoise(recipe.rates or recipe.noise, recipe.unit, recipe.seed)
    summary: dict[str, Any] = {"noise": str(noise.noise), "texts": len(texts), "labels": list(label_names)}
    if recipe.base == "linear":
        from adaptdel_bench.classifiers.linear_training import train_linear

        model = train_linear(
            texts, labels, label_names, recipe.unit, noise.copies if noise.changes_units else None
        )
        (out / MODEL_FILE).unlink(missing_ok=True)
        model.save(out)
    else:
        from adaptdel_bench.classifiers.transformer.loading import check_can_be_found
        from adaptdel_bench.classifiers.transformer.training import FineTuning, fine_tune

        settings = FineTuning(**recipe.fine_tuning)
        check_can_be_found(recipe.base)
        (out / MODEL_FILE).unlink(missing_ok=True)
        summary |= fine_tune(
            recipe.base,
            texts,
            labels,
            label_names,
            out,
            perturb=noise.perturb,
            embedding_sigma=recipe.noise.sigma if isinstance(recipe.noise, Gaussian) else 0.0,
            settings=settings,
            seed=recipe.seed,
            device=device,
            checkpoint_key=recipe.key(content_hash(list(texts), list(labels))),
            progress=progress,
        )
    provenance = Provenance(
        base=Path(recipe.base).name if Path(recipe.base).is_dir() else recipe.base,
        seed=recipe.seed,
        mean_length=mean_length(texts, recipe.unit),
        class_words=typical_words(texts, labels, len(label_names)),
        summary=summary,
        texts=frozenset(map(overlap_hash, texts)),
    )
    kind = "linear" if recipe.base == "linear" else "transformer"
    save_description(out, kind, recipe.noise, recipe.unit, provenance)
    return provenance
