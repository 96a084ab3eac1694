"""Building a TextAttack recipe from a module, a file or the name of a stock recipe."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

import textattack
from textattack.attack_args import ATTACK_RECIPE_NAMES

from adaptdel_bench.bridge.goal import with_confirmation
from adaptdel_bench.bridge.resources import no_downloads, require_wordnet
from adaptdel_bench.bridge.wrapper import NO_GRADIENTS, SmoothedModelWrapper
from adaptdel_bench.defenses.unsmoothed import Unsmoothed
from adaptdel_bench.errors import InputError, describe
from adaptdel_bench.hashing import text_hash

_NEED_GRADIENTS = {"hotflip", "a2t"}
_NEED_WORDNET = {"pwws", "leap"}
_CHARACTER_LEVEL = {"deepwordbug", "pruthi", "textbugger", "bad-characters"}
_TRIAL_TEXT = (
    "The film was a good story, and the two young actors were very funny in every single scene of it."
)


@dataclass(frozen=True)
class Recipe:
    name: str
    title: str
    level: str
    keeps_meaning: bool
    function: Callable[[Any], Any]

    def build(self, wrapper: SmoothedModelWrapper) -> textattack.Attack:
        try:
            with no_downloads():
                attack = self.function(wrapper)
        except InputError as error:
            raise InputError(f"The attack {self.name} cannot run. {error}") from error
        except Exception as error:
            reason = NO_GRADIENTS if "GradientBased" in str(error) else _what_is_missing(error)
            raise InputError(f"The attack {self.name} cannot run. {reason}") from error
        if not isinstance(attack, textattack.Attack):
            raise InputError(
                f"{self.name}: attack() must return a textattack.Attack, not {type(attack).__name__}."
            )
        return attack

    def check(self, trial_run: bool) -> None:
        """Raises InputError unless it builds and, with `trial_run`, finds the assets that it loads late."""
        constant = Unsmoothed(lambda texts: [[1 - len(text) / 1e4, len(text) / 1e4] for text in texts])
        attack = self.build(SmoothedModelWrapper(constant))
        try:
            with no_downloads():
                with_confirmation(attack, query_budget=40)
                if trial_run:
                    attack.attack(_TRIAL_TEXT, 0)
        except InputError as error:
            raise InputError(f"The attack {self.name} cannot run. {error}") from error
        except (ImportError, LookupError, OSError) as error:
            if not isinstance(error, IndexError | KeyError):
                raise InputError(f"The attack {self.name} cannot run. {_what_is_missing(error)}") from error
        except ValueError:
            # Some searches trip over the trial's tiny budget, which says nothing of their assets.
            return


def _what_is_missing(error: Exception) -> str:
    if isinstance(error, ImportError | LookupError | OSError):
        reason = describe(error).replace("*", "")[:240]
        return f"Something that it needs is missing ({reason}). Install that, or see docs/attacks.md."
    return f"Building it raised {describe(error)}"


def stock_recipe(name: str) -> Recipe:
    if name in _NEED_GRADIENTS:
        raise InputError(f"The attack {name} cannot run. {NO_GRADIENTS}")
    if name in _NEED_WORDNET:
        require_wordnet()
    recipe = getattr(textattack.attack_recipes, ATTACK_RECIPE_NAMES[name].rpartition(".")[2])
    return Recipe(
        name, recipe.__name__, "character" if name in _CHARACTER_LEVEL else "word", True, recipe.build
    )


def module_recipe(name: str, target: str) -> Recipe:
    """`target` is the path of a file, or an entry point: `module` or `module:function`."""
    is_file = target.endswith(".py")
    module_name, _, function_name = ("", "", "") if is_file else target.partition(":")
    try:
        with no_downloads():
            module = _load_file(Path(target)) if is_file else import_module(module_name)
    except Exception as error:
        raise InputError(f"The attack {name} cannot be loaded: {describe(error)}") from error
    function = getattr(module, function_name or "attack", None)
    if not callable(function):
        raise InputError(f"{target} must define attack(model_wrapper), which returns a textattack.Attack.")
    title, level = str(getattr(module, "TITLE", name)), str(getattr(module, "LEVEL", "word"))
    return Recipe(name, title, level, bool(getattr(module, "KEEPS_MEANING", False)), function)


def _load_file(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"user_attack_{text_hash(str(path))}", path)
    assert spec is not None
    assert spec.loader is not None
    module = sys.modules[spec.name] = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
