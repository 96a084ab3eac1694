"""Loading the Hugging Face models that recipes use."""

from functools import cache
from typing import Any

from textattack.shared.utils import device
from transformers import AutoTokenizer


@cache
def load_pretrained(auto_class: Any, name: str) -> tuple[Any, Any]:
    """(model, tokenizer), from safetensors and with no remote code."""
    model = auto_class.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
    tokenizers: Any = AutoTokenizer
    return model.to(device).eval(), tokenizers.from_pretrained(name, trust_remote_code=False)
