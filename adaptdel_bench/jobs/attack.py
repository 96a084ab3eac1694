"""One text, through a TextAttack recipe, into an attack record."""

import random
import time
from typing import Any

import numpy as np
import torch

from adaptdel_bench.bridge import EditBudget, SmoothedModelWrapper, with_confirmation
from adaptdel_bench.bridge.recipes import Recipe, module_recipe, stock_recipe
from adaptdel_bench.bridge.resources import no_downloads
from adaptdel_bench.bridge.speedups import fast_bookkeeping
from adaptdel_bench.defenses.attempt import Attempt, OutOfBudget, OutOfTime
from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.errors import describe
from adaptdel_bench.jobs.catalogue import AttackRef
from adaptdel_bench.jobs.outcome import attack_record, terms_of
from adaptdel_bench.jobs.tasks import Example
from adaptdel_bench.results.manifest import AttackSettings
from adaptdel_bench.results.records import AttackRecord, Outcome
from adaptdel_bench.smoothing.draws import stream_key


def load_recipe(attack: AttackRef) -> Recipe:
    return (
        stock_recipe(attack.target) if attack.kind == "stock" else module_recipe(attack.name, attack.target)
    )


class Attacker:
    """A recipe that is built once and attacks one text after another."""

    def __init__(
        self, defense: Defense[Any], recipe: Recipe, job: str, settings: AttackSettings, seconds: float
    ) -> None:
        self._defense, self._name = defense, recipe.name
        self._terms = terms_of(job, settings, seconds)
        built = recipe.build(SmoothedModelWrapper(defense, settings.query_votes))
        self._attack = with_confirmation(built, self._terms, settings.queries)
        if self._terms.limits_edits:
            self._attack.constraints.append(EditBudget(settings.max_edits, defense.unit, settings.operations))

    def attack(self, example: Example) -> AttackRecord:
        self._seed_global_generators(example.text)
        goal, started = self._attack.goal_function, time.perf_counter()
        # The goal starts its own attempt. This one stands in if the recipe fails before then.
        goal.attempt, goal.num_queries = Attempt(self._defense, example.text, example.label, self._terms), 0
        stopped: Outcome | None = None
        error = None
        try:
            self._attack.clear_cache()
            with fast_bookkeeping(), no_downloads():
                result = self._attack.attack(example.text, example.label)
            stopped = "out_of_budget" if goal.spent else None
            # The search's few votes may have missed a narrow flip at its best text.
            if goal.attempt.nearest() is None:
                goal.attempt.confirm_if_close(result.perturbed_result.attacked_text.text)
        except OutOfBudget:
            stopped = "out_of_budget"
        except OutOfTime:
            stopped = "out_of_time"
        except Exception as raised:
            # Some stock searches trip over the empty answer that a spent budget gets.
            tripped = goal.spent and isinstance(raised, IndexError | ValueError | AttributeError)
            stopped, error = ("out_of_budget", None) if tripped else ("error", describe(raised))
        return attack_record(goal.attempt, goal.num_queries, time.perf_counter() - started, stopped, error)

    def _seed_global_generators(self, text: str) -> None:
        key = stream_key(self._defense.seed, text, f"recipe/{self._name}")
        random.seed(key)
        np.random.seed(key % 2**32)
        torch.default_generator.manual_seed(key % 2**63)
