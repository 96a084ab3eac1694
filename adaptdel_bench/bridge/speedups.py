"""Faster forms of TextAttack's bookkeeping, with the same results.

TextAttack splits every word of a text again, twice, to swap one of them. On a review that costs more
than the votes of a linear model. These are in force only while one of our own jobs runs.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from typing import Any
from unittest.mock import patch

from rapidfuzz.distance import Levenshtein
from textattack.constraints.overlap import levenshtein_edit_distance
from textattack.shared import AttackedText, attacked_text
from textattack.shared.utils import words_from_text

# TextAttack segments a text that holds any Chinese as a whole.
_CHINESE = re.compile("[\u4e00-\u9fff]")
_stock_replace_word = AttackedText.replace_word_at_index


@lru_cache(maxsize=2**16)
def _words_of_piece(piece: str) -> tuple[str, ...]:
    return tuple(words_from_text(piece))


def _words(text: str) -> list[str]:
    if not text.isascii() and _CHINESE.search(text):
        return list(words_from_text(text))
    return list(chain.from_iterable(map(_words_of_piece, text.split())))


def _word_starts(text: AttackedText) -> list[int] | None:
    """Where each word begins, or None for a text that needs TextAttack's general code."""
    if "_word_starts" not in vars(text):
        whole, starts, end = text.text, [], 0
        is_plain = len(text.column_labels) == 1 and not _CHINESE.search(whole) and "SPLIT" not in whole
        for word in text.words if is_plain else ():
            starts.append(whole.index(word, end))
            end = starts[-1] + len(word)
        text._word_starts = starts if is_plain else None
    known: list[int] | None = text._word_starts
    return known


def _replace_word(text: AttackedText, index: int, new_word: str) -> Any:
    starts = _word_starts(text)
    if not starts or not 0 <= index < len(starts) or not isinstance(new_word, str):
        return _stock_replace_word(text, index, new_word)
    old_word = text.words[index]
    if (
        new_word == old_word
        or len(_words(new_word)) != 1
        or set(new_word) <= set("<SPLIT>")
        or "<" in new_word
    ):
        return _stock_replace_word(text, index, new_word)
    whole, known = text.text, text.attack_attrs
    attributes = {
        **{name: known[name] for name in ["label_names"] if name in known},
        "newly_modified_indices": {int(index)},
        "previous_attacked_text": text,
        "modified_indices": known["modified_indices"] | {int(index)},
        "original_index_map": known["original_index_map"].copy(),
    }
    edited = text._text_input.copy()
    edited[text.column_labels[0]] = whole[: starts[index]] + new_word + whole[starts[index] + len(old_word) :]
    if not (new_word.isascii() and new_word.isalnum()):
        return AttackedText(edited, attack_attrs=attributes)
    # A plain word changes none of its neighbours, so there is no need to split the text again.
    result = AttackedText("", attack_attrs=attributes)
    result._text_input, result._words = edited, [*text.words[:index], new_word, *text.words[index + 1 :]]
    return result


class _FastEditDistance:
    eval = staticmethod(Levenshtein.distance)


@contextmanager
def fast_bookkeeping() -> Iterator[None]:
    with (
        patch.object(attacked_text, "words_from_text", _words),
        patch.object(AttackedText, "replace_word_at_index", _replace_word),
        patch.object(levenshtein_edit_distance, "editdistance", _FastEditDistance),
    ):
        yield
