"""What a tokenizer is given for a text, the same in training and in votes."""

from typing import Any

from adaptdel_bench.classifiers.base import MASK


def spell_for(tokenizer: Any, text: str) -> str:
    """Puts the tokenizer's own mask token for ours, and `?` for lone surrogates, which it refuses."""
    if MASK in text:
        text = text.replace(MASK, tokenizer.mask_token or tokenizer.unk_token or MASK)
    return text if text.isascii() else text.encode("utf-8", "replace").decode("utf-8")
