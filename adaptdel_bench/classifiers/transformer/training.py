"""Fine-tuning a Hugging Face encoder on texts that get fresh noise in every epoch."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from adaptdel_bench.classifiers.transformer.checkpoints import Checkpoints, TrainingState
from adaptdel_bench.classifiers.transformer.devices import resolve_device
from adaptdel_bench.classifiers.transformer.loading import load_for_training, max_tokens, quiet_transformers
from adaptdel_bench.classifiers.transformer.own_forward import padded_logits
from adaptdel_bench.classifiers.transformer.training_batches import padded, shuffled_batches, tokenize_texts
from adaptdel_bench.errors import InputError
from adaptdel_bench.hashing import content_hash
from adaptdel_bench.smoothing.arrays import Ints

CHECKPOINT_FOLDER = "checkpoint"
CHECKPOINT_SECONDS = 60.0
_WARMUP_SHARE = 0.06
_WEIGHT_DECAY = 0.01
_MAX_VALIDATION_TEXTS = 2000


@dataclass(frozen=True)
class FineTuning:
    """Training stops once the validation loss has not improved for `patience` epochs."""

    epochs: int = 3
    learning_rate: float = 5e-5
    batch_size: int = 32
    max_length: int = 256
    validation_share: float = 0.05
    patience: int = 2

    def __post_init__(self) -> None:
        for name, least in (("epochs", 1), ("batch_size", 1), ("max_length", 4), ("patience", 1)):
            value = getattr(self, name)
            if not isinstance(value, int) or value < least:
                raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
        rate, share = self.learning_rate, self.validation_share
        if not isinstance(rate, int | float) or not 0 < rate < math.inf:
            raise InputError(f"learning_rate must be a number above 0, not {rate!r}.")
        if not isinstance(share, int | float) or not 0 <= share < 1:
            raise InputError(f"validation_share must be a number from 0 to below 1, not {share!r}.")


def fine_tune(
    name: str,
    texts: Sequence[str],
    labels: Sequence[int],
    label_names: Sequence[str],
    out: Path,
    *,
    perturb: Callable[[str, int], str],
    embedding_sigma: float = 0.0,
    settings: FineTuning = FineTuning(),
    seed: int = 0,
    device: str = "auto",
    checkpoint_key: str = "",
    progress: Callable[[int, int, str], None] | None = None,
) -> dict[str, Any]:
    """Trains `name` and writes the epoch with the lowest validation loss to `out`, for plain transformers.

    `perturb(text, epoch)` gives the noisy text and must depend on its arguments alone. Validation texts
    get the noise of epoch `settings.epochs` every time. `checkpoint_key` names that noise: a checkpoint is
    resumed only if the key and all other arguments are the same. `progress` gets (steps done, steps, note).
    """
    _check_examples(texts, labels, label_names, embedding_sigma)
    target = resolve_device(device)
    classes = np.asarray(labels, dtype=np.int64)
    run = [name, list(texts), classes.tolist(), list(label_names), embedding_sigma, asdict(settings), seed]
    checkpoints = Checkpoints(out / CHECKPOINT_FOLDER, content_hash(checkpoint_key, target.type, *run))

    order = _generator(seed, "split").permutation(len(texts))
    held_out = min(int(len(texts) * settings.validation_share), _MAX_VALIDATION_TEXTS)
    validation, training = order[:held_out], order[held_out:]
    steps_per_epoch = math.ceil(len(training) / settings.batch_size)
    steps = steps_per_epoch * settings.epochs

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(_derived_seed(seed, "head"))
        model, tokenizer = load_for_training(name, label_names)
    max_length = min(settings.max_length, max_tokens(model, tokenizer))
    learner = _Learner(model, tokenizer.padding_side, target, embedding_sigma, seed)

    def noisy_rows(indices: Ints, epoch: int) -> list[Ints]:
        return tokenize_texts(tokenizer, [perturb(texts[index], epoch) for index in indices], max_length)

    validation_rows = noisy_rows(validation, settings.epochs)
    state, best = checkpoints.restore(learner.weights, learner.optimizer)
    saved_at = time.monotonic()
    while not _finished(state, settings):
        epoch = len(state.history)
        rows = noisy_rows(training, epoch)
        batches = shuffled_batches(rows, settings.batch_size, _generator(seed, "order", epoch))
        first_step = epoch * steps_per_epoch
        for batch in batches[state.step - first_step :]:
            rate = settings.learning_rate * _rate_share(state.step, steps)
            state.loss_sum += learner.step(
                [rows[i] for i in batch], classes[training[batch]], rate, state.step
            )
            state.step += 1
            if time.monotonic() - saved_at >= CHECKPOINT_SECONDS:
                checkpoints.save(state, learner.weights, best, learner.optimizer)
                saved_at = time.monotonic()
            if progress:
                loss = state.loss_sum / (state.step - first_step)
                progress(state.step, steps, f"epoch {epoch + 1} of {settings.epochs}, loss {loss:.3f}")
        figures = learner.validate(validation_rows, classes[validation], settings.batch_size)
        state.history.append({"training_loss": state.loss_sum / steps_per_epoch, **figures})
        state.loss_sum = 0.0
        if _improved(state):
            state.best_epoch = epoch
            best = {key: value.detach().cpu().clone() for key, value in learner.weights.items()}
        checkpoints.save(state, learner.weights, best, learner.optimizer)

    model.load_state_dict(best, strict=False)
    with quiet_transformers():
        model.save_pretrained(out)
        tokenizer.save_pretrained(out)
    checkpoints.remove()
    return {
        "base": name,
        "settings": asdict(settings),
        "training_texts": len(training),
        "validation_texts": len(validation),
        "steps": state.step,
        "epochs": state.history,
        "best_epoch": (state.best_epoch or 0) + 1,
        "device": target.type,
    }


class _Learner:
    """A model with its optimiser."""

    def __init__(
        self, model: Any, padding_side: str, device: torch.device, embedding_sigma: float, seed: int
    ) -> None:
        # Evaluation mode turns dropout off: the noise regularises, and attention keeps its fused kernel.
        self._model = model.to(device).eval()
        self._device, self._sigma, self._seed = device, embedding_sigma, seed
        self._padding_side = padding_side
        # Word embeddings are half of a small encoder, and a batch touches few of them.
        model.get_input_embeddings().requires_grad_(False)
        self.weights: dict[str, Tensor] = {
            name: weight for name, weight in model.named_parameters() if weight.requires_grad
        }
        groups: list[dict[str, Any]] = [
            {"params": [w for w in self.weights.values() if w.ndim > 1], "weight_decay": _WEIGHT_DECAY},
            {"params": [w for w in self.weights.values() if w.ndim <= 1], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, fused=True)
        # bfloat16 has the range of fp32, so it needs no loss scaling.
        self._mixed = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)

    def step(self, rows: Sequence[Ints], classes: Ints, rate: float, number: int) -> float:
        for group in self.optimizer.param_groups:
            group["lr"] = rate
        with torch.enable_grad():
            logits = self._logits(rows, _derived_seed(self._seed, "embedding noise", number))
            loss = functional.cross_entropy(logits, torch.as_tensor(classes, device=self._device))
            torch.autograd.backward(loss)
        if not math.isfinite(value := loss.item()):
            raise InputError(f"The training loss became {value} at step {number}. Lower learning_rate.")
        torch.nn.utils.clip_grad_norm_(self.weights.values(), 1.0, foreach=True)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return value

    @torch.no_grad()
    def validate(self, rows: Sequence[Ints], classes: Ints, batch_size: int) -> dict[str, float]:
        """Loss and accuracy of single noisy votes, not of the smoothed classifier."""
        if not rows:
            return {}
        order = np.argsort([len(row) for row in rows], kind="stable")
        parts = [
            self._logits(
                [rows[i] for i in order[start : start + batch_size]],
                _derived_seed(self._seed, "validation noise", start),
            )
            for start in range(0, len(rows), batch_size)
        ]
        logits, truth = torch.cat(parts).cpu(), torch.as_tensor(classes[order])
        return {
            "validation_loss": functional.cross_entropy(logits, truth).item(),
            "validation_accuracy": (logits.argmax(dim=1) == truth).double().mean().item(),
        }

    def _logits(self, rows: Sequence[Ints], noise_seed: int) -> Tensor:
        arrays = padded(rows, self._model.config.pad_token_id, self._padding_side)
        ids, mask = (torch.as_tensor(array, device=self._device) for array in arrays)
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._mixed):
            logits: Tensor = padded_logits(self._model, ids, mask, self._noise(ids, noise_seed))
        return logits.float()

    def _noise(self, ids: Tensor, seed: int) -> Tensor | None:
        if not self._sigma:
            return None
        shape = (*ids.shape, self._model.get_input_embeddings().embedding_dim)
        generator = torch.Generator(self._device).manual_seed(seed)
        return self._sigma * torch.randn(shape, generator=generator, device=self._device)


def _check_examples(
    texts: Sequence[str], labels: Sequence[int], label_names: Sequence[str], sigma: float
) -> None:
    if len(texts) != len(labels) or not len(texts):
        raise InputError(f"Training needs texts with one label each, not {len(texts)} and {len(labels)}.")
    if len(set(label_names)) != len(label_names) or len(label_names) < 2:
        raise InputError(f"Training needs two or more distinct label names, not {list(label_names)}.")
    if not all(0 <= label < len(label_names) for label in labels):
        raise InputError(f"Every label must be an index from 0 to {len(label_names) - 1}.")
    if not 0 <= sigma < math.inf:
        raise InputError(f"embedding_sigma must be 0 or more, not {sigma!r}.")


def _rate_share(step: int, steps: int) -> float:
    """A linear rise, then a linear fall."""
    warmup = math.ceil(steps * _WARMUP_SHARE)
    return min((step + 1) / warmup, (steps - step) / (steps - warmup + 1))


def _improved(state: TrainingState) -> bool:
    latest = state.history[-1].get("validation_loss")
    if latest is None or state.best_epoch is None:
        return True
    return latest < state.history[state.best_epoch]["validation_loss"]


def _finished(state: TrainingState, settings: FineTuning) -> bool:
    done = len(state.history)
    stalled = state.best_epoch is not None and done - 1 - state.best_epoch >= settings.patience
    return stalled or done == settings.epochs


def _derived_seed(*parts: object) -> int:
    return int(content_hash(*parts), 16) >> 1


def _generator(*parts: object) -> np.random.Generator:
    return np.random.default_rng(_derived_seed(*parts))
