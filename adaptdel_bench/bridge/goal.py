"""A goal function that calls a text a success only when fresh votes agree."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from textattack import Attack
from textattack.goal_function_results import ClassificationGoalFunctionResult
from textattack.goal_function_results import GoalFunctionResultStatus as Status
from textattack.goal_functions import UntargetedClassification
from textattack.shared import AttackedText

from adaptdel_bench.bridge.wrapper import NO_GRADIENTS, defense_of
from adaptdel_bench.defenses.attempt import Attempt, OutOfBudget, Terms
from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.statistics import strongest_rival


class LazyResult(ClassificationGoalFunctionResult):
    """Runs its test when the search first reads its status.

    Searches read the status of the few texts that they adopt, not of the thousands that they only rank,
    many of which break the recipe's constraints.
    """

    _status: int | Callable[[], bool]

    @property
    def goal_status(self) -> int:
        if callable(self._status):
            self._status = Status.SUCCEEDED if self._status() else Status.SEARCHING
        assert isinstance(self._status, int)
        return self._status

    @goal_status.setter
    def goal_status(self, status: int | Callable[[], bool]) -> None:
        self._status = status


class ConfirmingGoal(UntargetedClassification):
    """Untargeted misclassification, confirmed. An unconfirmed flip leaves the search running."""

    attempt: Attempt
    num_queries: int

    def __init__(
        self, model_wrapper: Any, terms: Terms | None = None, query_budget: float = math.inf
    ) -> None:
        # TextAttack would warn that this goal and this model are not in its own table of pairs.
        with patch("textattack.shared.validators.validate_model_goal_function_compatibility"):
            super().__init__(model_wrapper, query_budget=query_budget, model_batch_size=64)
        self.defense, self.terms = defense_of(model_wrapper), terms or Terms()

    @property
    def spent(self) -> bool:
        return bool(self.num_queries >= self.query_budget or self.attempt.spent)

    def init_attack_example(self, attacked_text: AttackedText, ground_truth_output: int) -> tuple[Any, bool]:
        if not 0 <= ground_truth_output < len(self.defense.labels):
            raise InputError(
                f"The model has no class {ground_truth_output}. Its classes: "
                f"{', '.join(self.defense.labels)}."
            )
        self.initial_attacked_text, self.ground_truth_output = attacked_text, ground_truth_output
        self.attempt = Attempt(self.defense, attacked_text.text, ground_truth_output, self.terms)
        self.num_queries, self._refusals, self._draw = 1, 0, 0
        shares = self._shares([attacked_text])[0]
        looks_wrong = int(shares.argmax()) != ground_truth_output
        if looks_wrong and not self.attempt.confirm_if_close(attacked_text.text):
            self.attempt.confirm(attacked_text.text, int(shares.argmax()))
        if looks_wrong:
            self.attempt.note_flip(attacked_text.text)
        if self.attempt.confirm_if_close(attacked_text.text):
            return self.confirmed_result(attacked_text, Status.SKIPPED), False
        return self._result(attacked_text, shares, Status.SEARCHING), self.spent

    def get_results(
        self, attacked_text_list: list[AttackedText], check_skip: bool = False
    ) -> tuple[list[Any], bool]:
        results: list[Any] = []
        if self.spent and attacked_text_list:
            # Stock searches stop when told, some after one more call. Others have to be stopped.
            self._refusals += 1
            if self._refusals > 100:
                raise OutOfBudget
        while len(results) < len(attacked_text_list) and not self.spent:
            self.attempt.check_time()
            size = int(min(self.batch_size, self.query_budget - self.num_queries))
            batch = attacked_text_list[len(results) : len(results) + size]
            self.num_queries += len(batch)
            for text, shares in zip(batch, self._shares(batch), strict=True):
                result = self._result(text, shares, Status.SEARCHING)
                if result.output != self.ground_truth_output:
                    result.goal_status = partial(self._test, result)
                results.append(result)
        return results, self.spent

    def _test(self, result: LazyResult) -> bool:
        if self.attempt.confirm_flip(result.attacked_text.text, result.output):
            return True
        # The search has overfitted its votes, and could never better this lucky score. Give it new ones.
        self._draw += 1
        result.score = self._score(self._shares([result.attacked_text])[0])
        return False

    def confirmed_result(self, text: AttackedText, status: int = Status.SUCCEEDED) -> Any:
        """The result for a text that passed its test, showing the shares of the votes that confirmed it."""
        counts = np.array(self.attempt.duels[self.attempt.plain(text.text)].counts)
        shares = counts / counts.sum() if self.defense.samples else self._shares([text])[0]
        return self._result(text, shares, status)

    def _shares(self, texts: list[AttackedText]) -> Any:
        if any(not isinstance(text.tokenizer_input, str) for text in texts[:1]):
            raise InputError("Smoothing takes one text for each example. Join the columns of the data set.")
        return self.defense.attack_shares(
            [text.text for text in texts], getattr(self.model, "votes", 1), self._draw
        )

    def _score(self, shares: Any) -> float:
        """The strongest rival's lead, from 0 to 1. Votes spread over many wrong classes flip nothing."""
        label = self.ground_truth_output
        true, rival = float(shares[label]), float(shares[strongest_rival(shares, label)])
        # Of two tiny probabilities a ratio keeps the order, where a difference from 1 would round to a tie.
        return (1 + rival - true) / 2 if self.defense.samples else rival / (rival + true)

    def _result(self, text: AttackedText, shares: Any, status: int) -> LazyResult:
        winner, score = int(shares.argmax()), self._score(shares)
        return LazyResult(text, shares, winner, status, score, self.num_queries, self.ground_truth_output)

    def _call_model_uncached(self, attacked_text_list: list[AttackedText]) -> Any:
        self.attempt.check_time()
        return torch.from_numpy(self._shares(attacked_text_list))


def with_confirmation(
    attack: Attack, terms: Terms | None = None, query_budget: float | None = None
) -> Attack:
    """Gives any untargeted black-box attack the confirming goal in place of its own."""
    own = attack.goal_function
    if not attack.is_black_box:
        raise InputError(NO_GRADIENTS)
    if not isinstance(own, UntargetedClassification):
        raise InputError(
            f"This recipe's goal is {type(own).__name__}. Only UntargetedClassification bounds robustness."
        )
    goal = ConfirmingGoal(own.model, terms, own.query_budget if query_budget is None else query_budget)
    attack.goal_function = attack.search_method.goal_function = goal
    attack.search_method.get_goal_results = goal.get_results
    return attack
