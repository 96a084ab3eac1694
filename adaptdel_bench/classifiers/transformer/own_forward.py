"""Calling a model's own `forward`, which serves every architecture."""

from contextlib import ExitStack
from typing import Any

from torch import Tensor


def padded_logits(model: Any, ids: Tensor, mask: Tensor, noise: Tensor | None = None) -> Tensor:
    """Logits of a padded batch. `noise` is added to its word embeddings."""
    with ExitStack() as hooks:
        if noise is not None:
            # Unlike `inputs_embeds`, a hook leaves the ids to models that find positions or the end by them.
            words = model.get_input_embeddings()
            hooks.enter_context(words.register_forward_hook(lambda _, __, out: out + noise.to(out.dtype)))
        logits: Tensor = model(input_ids=ids, attention_mask=mask).logits
    return logits
