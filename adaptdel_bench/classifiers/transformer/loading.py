"""Reading Hugging Face models: safetensors only, and none of the repository's own code."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors import SafetensorError

from adaptdel_bench.errors import InputError, describe

# For models that state no limit of their own.
_DEFAULT_MAX_TOKENS = 512


def load_trained(name: str | Path) -> tuple[Any, Any]:
    """The model and tokenizer of a sequence classifier whose every weight was saved."""
    model, tokenizer, missing = _load(name)
    if missing:
        raise InputError(
            f"{name} has no trained classification head (it lacks {missing[0]}). "
            f"Train one with `adaptdel-bench train --base {name}`."
        )
    return model, tokenizer


def load_for_training(name: str | Path, label_names: Sequence[str]) -> tuple[Any, Any]:
    """An encoder with a head for these labels. New weights come from torch's global generator."""
    model, tokenizer, _ = _load(
        name,
        id2label=dict(enumerate(label_names)),
        label2id={label: index for index, label in enumerate(label_names)},
        problem_type="single_label_classification",
        ignore_mismatched_sizes=True,
    )
    if tokenizer.pad_token_id is None:
        tokenizer.pad_token = tokenizer.eos_token
    if getattr(model.config, "pad_token_id", None) is None:
        model.config.pad_token_id = tokenizer.pad_token_id
    return model, tokenizer


def check_can_be_found(name: str) -> None:
    """Reads the configuration alone, which is quick."""
    library: Any = transformers
    try:
        library.AutoConfig.from_pretrained(name, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot find the base {name!r}. Give linear, or a Hugging Face name or folder. "
            f"({describe(error)[:200]})"
        ) from error


def max_tokens(model: Any, tokenizer: Any) -> int:
    """The longest input, special tokens included, that both the model and its tokenizer allow."""
    positions = getattr(model.config, "max_position_embeddings", None) or -1
    if positions <= 0:
        positions = _DEFAULT_MAX_TOKENS
    # RoBERTa and its relatives number positions from just past the padding index.
    table = getattr(getattr(model.base_model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return int(min(positions - (0 if padding is None else padding + 1), tokenizer.model_max_length))


@contextmanager
def quiet_transformers() -> Iterator[None]:
    """Hides warnings about new heads, which we report ourselves, and bars that would garble ours."""
    logging: Any = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _load(name: str | Path, **options: Any) -> tuple[Any, Any, list[str]]:
    if _is_path(name) and not (Path(name) / "config.json").is_file():
        raise InputError(f"{name} is not a Hugging Face model folder: it has no config.json. Check the path.")
    library: Any = transformers
    try:
        with quiet_transformers():
            model, report = library.AutoModelForSequenceClassification.from_pretrained(
                str(name),
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
                dtype=torch.float32,
                **options,
            )
            tokenizer = library.AutoTokenizer.from_pretrained(str(name), trust_remote_code=False)
    except (OSError, ValueError, TypeError, RuntimeError, ImportError, SafetensorError) as error:
        raise InputError(
            f"Cannot load the model {str(name)!r}. Give a Hugging Face name or folder with safetensors "
            f"weights, a tokenizer and no custom code. ({describe(error)[:200]})"
        ) from error
    if len(tokenizer) <= len(set(tokenizer.all_special_ids)):
        raise InputError(f"{name} has no tokenizer files. Save the model's tokenizer beside it.")
    return model, tokenizer, sorted(report["missing_keys"])


def _is_path(name: str | Path) -> bool:
    """Whether `name` cannot be a hub name, so that a mistyped folder costs no network call."""
    text = str(name)
    return (
        isinstance(name, Path)
        or Path(text).exists()
        or text.startswith((".", "/", "~"))
        or text.count("/") > 1
    )
