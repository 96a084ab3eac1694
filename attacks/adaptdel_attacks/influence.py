"""Influence: an attack made for deletion smoothing. It makes no claim to keep the meaning.

It sees only votes. Regressing them on what each kept ranks the text's words; probes find the word that
does the most harm; then it looks for the fewest substitutions, insertions or deletions that fresh votes
confirm, and undoes any that is spare.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein
from textattack import Attack
from textattack.models.wrappers import ModelWrapper
from textattack.search_methods import SearchMethod
from textattack.shared import AttackedText
from textattack.transformations import WordDeletion

from adaptdel_attacks.parts.influence_search import Campaign
from adaptdel_attacks.parts.oracle import Oracle
from adaptdel_bench.bridge import ConfirmingGoal
from adaptdel_bench.defenses.attempt import OutOfBudget
from adaptdel_bench.smoothing.units import join_units, split_units

TITLE = "Influence"
LEVEL = "any"
KEEPS_MEANING = False


class InfluenceSearch(SearchMethod):
    is_black_box = True

    def __init__(self, words: Sequence[str] | None, join: bool) -> None:
        self.words, self.join = words, join

    def perform_search(self, initial_result: Any) -> Any:
        goal, original = self.goal_function, initial_result.attacked_text
        attempt, unit = goal.attempt, goal.defense.unit

        def pay() -> None:
            attempt.check_time()
            if goal.spent:
                raise OutOfBudget
            goal.num_queries += 1

        def allows(units: list[str]) -> bool:
            return bool(
                self.filter_transformations([_edited(original, join_units(units, unit))], original, original)
            )

        def confirm(units: list[str]) -> bool:
            return bool(attempt.confirm(join_units(units, unit), oracle.challenger))

        oracle = Oracle(attempt, pay)
        campaign = Campaign(oracle, split_units(original.text, unit), allows, confirm)
        with suppress(OutOfBudget):
            campaign.run(self.words, self.join)
        campaign.settle()
        nearest = attempt.nearest()
        return goal.confirmed_result(_edited(original, nearest[0])) if nearest else initial_result


def _edited(original: AttackedText, text: str) -> AttackedText:
    """`text` with the bookkeeping that TextAttack's constraints and loggers expect."""
    result = AttackedText(text, {"previous_attacked_text": original, "last_transformation": WordDeletion()})
    index_map, changed = np.full(original.num_words, -1), set()
    for tag, start, end, new_start, new_end in Levenshtein.opcodes(original.words, result.words).as_list():
        if tag in ("equal", "replace"):
            index_map[start:end] = np.arange(new_start, new_end)
        if tag != "equal":
            changed |= set(range(new_start, new_end))
    result.attack_attrs.update(
        original_index_map=index_map, modified_indices=changed, newly_modified_indices=changed
    )
    if "label_names" in original.attack_attrs:
        result.attack_attrs["label_names"] = original.attack_attrs["label_names"]
    return result


def attack(model_wrapper: ModelWrapper, words: Sequence[str] | None = None, join: bool = True) -> Attack:
    """`words` are the candidates to probe. With `join`, one edit may bring in several, as in `dull/awful`."""
    # TextAttack requires a transformation. This search plans its own edits and never calls it.
    return Attack(ConfirmingGoal(model_wrapper), [], WordDeletion(), InfluenceSearch(words, join))
