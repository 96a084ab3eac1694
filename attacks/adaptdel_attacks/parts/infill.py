"""TextAttack's masked-language-model edits, on a window around the place and without padding."""

from collections.abc import Iterable
from typing import Any

from textattack.shared import AttackedText
from textattack.transformations import WordInsertionMaskedLM, WordMergeMaskedLM, WordSwapMaskedLM
from transformers import AutoModelForMaskedLM

from adaptdel_attacks.parts.lexicon import could_be_noun_phrase
from adaptdel_attacks.parts.pretrained import load_pretrained

LANGUAGE_MODEL = "distilbert/distilroberta-base"
_WORDS_EACH_SIDE = 15


def masked_language_model() -> dict[str, Any]:
    model, tokenizer = load_pretrained(AutoModelForMaskedLM, LANGUAGE_MODEL)
    return {"masked_language_model": model, "tokenizer": tokenizer, "window_size": 4 * _WORDS_EACH_SIDE}


def _window(text: AttackedText, index: int) -> tuple[AttackedText, list[int]]:
    """The words around `index`, and its place among them. Stock code cuts long texts off before the mask."""
    start, end = max(0, index - _WORDS_EACH_SIDE), min(text.num_words - 1, index + _WORDS_EACH_SIDE)
    first = len(text.text_until_word_index(start)) if start else 0
    window = AttackedText(text.text[first : len(text.text) - len(text.text_after_word_index(end))])
    if window.words != text.words[start : end + 1]:
        window = AttackedText(" ".join(text.words[start : end + 1]))
    return window, [index - start]


class _Unpadded:
    _lm_tokenizer: Any
    _language_model: Any

    def _encode_text(self, texts: list[str]) -> Any:
        inputs = self._lm_tokenizer(texts, padding=True, truncation=True, return_tensors="pt")
        return inputs.to(self._language_model.device)


class Replace(_Unpadded, WordSwapMaskedLM):
    def _bae_replacement_words(self, current_text: AttackedText, indices: Iterable[int]) -> list[list[str]]:
        guess = super()._bae_replacement_words
        return [guess(*_window(current_text, index))[0] for index in indices]


class Insert(_Unpadded, WordInsertionMaskedLM):
    def _get_new_words(self, current_text: AttackedText, indices: Iterable[int]) -> list[list[str]]:
        guess = super()._get_new_words
        return [guess(*_window(current_text, index))[0] for index in indices]


class Merge(_Unpadded, WordMergeMaskedLM):
    """Puts one word in place of a two-word noun phrase."""

    def _get_transformations(self, current_text: AttackedText, indices: Iterable[int]) -> list[AttackedText]:
        words, merged = current_text.words, []
        for index in indices:
            if index + 1 < len(words) and could_be_noun_phrase(words[index], words[index + 1]):
                guesses = self._get_merged_words(*_window(current_text, index))[0]
                shorter = current_text.delete_word_at_index(index + 1)
                new_words = [guess.strip("Ġ") for guess in guesses]
                merged += [shorter.replace_word_at_index(index, new) for new in new_words if new.isalpha()]
        return merged
