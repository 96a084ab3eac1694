"""Any Hugging Face sequence classifier as a base classifier."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from adaptdel_bench.classifiers.base import BaseClassifier, VoteBatch
from adaptdel_bench.classifiers.transformer.acceleration import accelerated
from adaptdel_bench.classifiers.transformer.batching import TOKENS_PER_BATCH, TokenBatcher
from adaptdel_bench.classifiers.transformer.devices import resolve_device
from adaptdel_bench.classifiers.transformer.fingerprint import model_fingerprint
from adaptdel_bench.classifiers.transformer.int8 import INT8_SCHEME
from adaptdel_bench.classifiers.transformer.loading import load_trained, max_tokens
from adaptdel_bench.classifiers.transformer.packing import Pieces, VoteTokens
from adaptdel_bench.classifiers.transformer.paths import choose_path, probe_batch
from adaptdel_bench.classifiers.transformer.precision import check_precision
from adaptdel_bench.classifiers.transformer.word_tokens import WordTokenizer
from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.arrays import Floats, Ints
from adaptdel_bench.smoothing.units import Unit, join_units

_JOINED_VOTES_AT_ONCE = 2048
_NOISE_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class UnitTable:
    """`forms` is None where tokens span units, as with characters: each vote is then tokenised whole."""

    units: Sequence[str]
    unit: Unit
    forms: Pieces | None


class TransformerClassifier(BaseClassifier[UnitTable]):
    """In fp32 a vote's scores are the model's own logits on the kept units, joined and then truncated.

    The model is put in evaluation mode and otherwise left as it is. `accelerate` turns on the CUDA
    techniques that docs/transformers.md lists as never having run on a GPU.
    """

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        *,
        device: str = "auto",
        precision: str = "fp32",
        accelerate: bool = False,
    ) -> None:
        self._device = resolve_device(device)
        check_precision(precision, self._device)
        _check_pair(model, tokenizer)
        self._model = (model if model.dtype == torch.float32 else copy.deepcopy(model).float()).eval()
        self._tokenizer, self._precision = tokenizer, precision
        self._words = WordTokenizer(tokenizer, max_tokens(model, tokenizer))
        self._batcher = TokenBatcher(TOKENS_PER_BATCH[self._device.type])
        self._path = choose_path(self._model, self._words, self._device, precision)
        if accelerate:
            self.draw_device = str(self._device)
            self._path = accelerated(self._path, probe_batch(self._words).to(self._device), precision)

    @classmethod
    def load(
        cls,
        name_or_folder: str | Path,
        *,
        device: str = "auto",
        precision: str = "fp32",
        accelerate: bool = False,
    ) -> "TransformerClassifier":
        # Before a download that a mistyped option would waste.
        check_precision(precision, resolve_device(device))
        return cls(*load_trained(name_or_folder), device=device, precision=precision, accelerate=accelerate)

    @cached_property
    def labels(self) -> tuple[str, ...]:
        names = self._model.config.id2label
        return tuple(str(names[index]) for index in sorted(names))

    def encode(self, units: Sequence[str], unit: Unit) -> UnitTable:
        if unit != "word" or not self._words.by_word:
            return UnitTable(units, unit, None)
        return UnitTable(
            units, unit, Pieces.of(self._words.words(units), torch.device(self.draw_device or "cpu"))
        )

    @torch.no_grad()
    def scores(self, table: UnitTable, batch: VoteBatch) -> Floats:
        if len(batch) == 0:
            return np.empty((0, len(self.labels)))
        if table.forms is None:
            return self._joined_scores(table, batch)
        ids, offsets = (
            torch.as_tensor(a, device=table.forms.tokens.device) for a in (batch.ids, batch.offsets)
        )
        return self._scores(VoteTokens.of_words(table.forms, ids, offsets, self._words))

    @torch.no_grad()
    def noisy_embedding_scores(self, text: str, sigma: float, votes: int, rng: np.random.Generator) -> Floats:
        """Logits with N(0, sigma²) noise on the word embedding of every token, special ones included.

        Each vote takes the next values of `rng`, so two calls give what one call for all their votes would.
        """
        if not 0 <= sigma < math.inf or votes < 0:
            raise InputError(f"sigma and votes must be 0 or more, not {sigma!r} and {votes!r}.")
        tokens = VoteTokens.of_texts([text], self._words)
        shape = (int(tokens.lengths[0]), self._model.get_input_embeddings().embedding_dim)

        def logits_of(noise: Tensor, chosen: Ints) -> Tensor:
            batch = tokens.pack(np.zeros_like(chosen)).to(self._device)
            return self._path.forward(batch, noise[chosen].flatten(0, 1).to(self._device))

        scores = np.empty((votes, len(self.labels)))
        step = max(1, _NOISE_VALUES_AT_ONCE // math.prod(shape))
        buffer = np.empty((min(step, votes), *shape), dtype=np.float32)
        for start in range(0, votes, step):
            count = min(step, votes - start)
            noise = torch.from_numpy(rng.standard_normal(dtype=np.float32, out=buffer[:count])).mul_(sigma)
            scores[start : start + count] = self._batcher.run(
                np.full(count, shape[0]), partial(logits_of, noise)
            )
        return self._finite(scores)

    def fingerprint(self) -> str:
        return self._fingerprint

    def describe(self) -> dict[str, str]:
        return {
            "kind": "transformer",
            "architecture": str(self._model.config.model_type),
            "precision": self._precision,
            "path": self._path.name,
            "path_reason": self._path.reason,
            "acceleration": self._path.acceleration,
            "device": str(self._device),
        }

    def vocabulary(self) -> list[str]:
        return list(self._vocabulary)

    @cached_property
    def _fingerprint(self) -> str:
        # Each path rounds in its own places, which matters only below fp32.
        rounding = None if self._precision == "fp32" else [self._path.name, INT8_SCHEME]
        return model_fingerprint(
            self._model, self._tokenizer, self._words, self.labels, self._precision, rounding
        )

    @cached_property
    def _vocabulary(self) -> list[str]:
        return self._words.vocabulary()

    def _joined_scores(self, table: UnitTable, batch: VoteBatch) -> Floats:
        offsets, parts = batch.offsets.tolist(), []
        for start in range(0, len(batch), _JOINED_VOTES_AT_ONCE):
            edges = offsets[start : start + _JOINED_VOTES_AT_ONCE + 1]
            kept = [table.units[index] for index in batch.ids[edges[0] : edges[-1]].tolist()]
            texts = [join_units(kept[a - edges[0] : b - edges[0]], table.unit) for a, b in pairwise(edges)]
            parts.append(self._scores(VoteTokens.of_texts(texts, self._words)))
        return np.concatenate(parts)

    def _scores(self, votes: VoteTokens) -> Floats:
        def logits_of(chosen: Ints) -> Tensor:
            return self._path.forward(votes.pack(chosen).to(self._device))

        return self._finite(self._batcher.run(votes.lengths, logits_of))

    def _finite(self, scores: Floats) -> Floats:
        # `argmax` would count a NaN as a vote.
        if not np.isfinite(scores).all():
            fix = "Use bf16 or fp32" if self._precision == "fp16" else "Check its weights"
            raise InputError(f"The model gave logits that are not finite in {self._precision}. {fix}.")
        return scores


def _check_pair(model: Any, tokenizer: Any) -> None:
    config = getattr(model, "config", None)
    if config is None or not hasattr(tokenizer, "get_vocab"):
        raise InputError(
            "Give a transformers model and its tokenizer, or a name to TransformerClassifier.load."
        )
    if config.num_labels < 2:
        raise InputError("The model has a single output. Use a classifier with two or more classes.")
    known = model.get_input_embeddings().num_embeddings
    if len(tokenizer) > known:
        raise InputError(
            f"The tokenizer has {len(tokenizer):,} tokens and the model only {known:,}. Use the model's own."
        )
