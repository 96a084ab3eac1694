"""PWWS (Ren et al., 2019): WordNet synonyms, in order of saliency times effect. TextAttack's recipe."""

from textattack import Attack
from textattack.attack_recipes import PWWSRen2019
from textattack.models.wrappers import ModelWrapper

from adaptdel_bench.bridge.resources import no_downloads, require_wordnet

TITLE = "PWWS"
LEVEL = "word"
KEEPS_MEANING = True


def attack(model_wrapper: ModelWrapper) -> Attack:
    require_wordnet()
    with no_downloads():
        return PWWSRen2019.build(model_wrapper)
