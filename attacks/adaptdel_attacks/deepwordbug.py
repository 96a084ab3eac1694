"""DeepWordBug (Gao et al., 2018): up to 30 typos in the words that matter most. TextAttack's recipe."""

from textattack import Attack
from textattack.attack_recipes import DeepWordBugGao2018
from textattack.models.wrappers import ModelWrapper

TITLE = "DeepWordBug"
LEVEL = "character"
KEEPS_MEANING = True


def attack(model_wrapper: ModelWrapper) -> Attack:
    return DeepWordBugGao2018.build(model_wrapper)
