"""Pruthi et al. (2019): the worst single keyboard slip inside one word. TextAttack's recipe."""

from textattack import Attack
from textattack.attack_recipes import Pruthi2019
from textattack.models.wrappers import ModelWrapper

TITLE = "Pruthi"
LEVEL = "character"
KEEPS_MEANING = True


def attack(model_wrapper: ModelWrapper) -> Attack:
    return Pruthi2019.build(model_wrapper)
