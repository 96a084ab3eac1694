"""Word erasure: deletes the words that matter most. TextAttack's components, and no assets."""

from textattack import Attack
from textattack.goal_functions import UntargetedClassification
from textattack.models.wrappers import ModelWrapper
from textattack.transformations import WordDeletion

from adaptdel_attacks.parts.ranked_search import RankedSearch

TITLE = "Word erasure"
LEVEL = "word"
KEEPS_MEANING = False


def attack(model_wrapper: ModelWrapper) -> Attack:
    return Attack(UntargetedClassification(model_wrapper), [], WordDeletion(), RankedSearch())
