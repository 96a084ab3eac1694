"""Parts of speech from LemmInflect's lexicon, in place of a tagger that has to be downloaded."""

from functools import lru_cache
from typing import Any

import lemminflect
from textattack.constraints import Constraint
from textattack.shared import AttackedText
from textattack.shared.validators import transformation_consists_of_word_swaps

_DETERMINERS = frozenset(["a", "an", "the", "this", "that", "these", "those", "some", "any", "each", "every"])


@lru_cache(maxsize=2**16)
def possible_tags(word: str) -> frozenset[str]:
    """Every part of speech that the word can have. Empty for names and function words."""
    return frozenset(lemminflect.getAllLemmas(word.lower()))


def could_be_noun_phrase(first: str, second: str) -> bool:
    modifies = first.lower() in _DETERMINERS or bool(possible_tags(first) & {"ADJ", "NOUN"})
    return modifies and "NOUN" in possible_tags(second)


class SharedPartOfSpeech(Constraint):
    """A swapped word must be able to play the part of the word that it replaces."""

    def __init__(self) -> None:
        super().__init__(compare_against_original=False)

    def _check_constraint(self, transformed_text: AttackedText, reference_text: AttackedText) -> bool:
        if transformed_text.num_words != reference_text.num_words:
            return False
        for index in transformed_text.attack_attrs["newly_modified_indices"]:
            old, new = (
                possible_tags(reference_text.words[index]),
                possible_tags(transformed_text.words[index]),
            )
            if old and not old & new:
                return False
        return True

    def check_compatibility(self, transformation: Any) -> bool:
        return bool(transformation_consists_of_word_swaps(transformation))
