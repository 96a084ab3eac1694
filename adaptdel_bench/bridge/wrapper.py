"""A defense as a TextAttack model."""

from collections.abc import Sequence
from typing import Any, NoReturn

from textattack.models.wrappers import ModelWrapper

from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.defenses.unsmoothed import Unsmoothed
from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.arrays import Floats
from adaptdel_bench.smoothing.statistics import check_votes

NO_GRADIENTS = (
    "A smoothed classifier counts votes, so it has no gradient for this recipe to follow. "
    "Use a black-box recipe, or attack the unsmoothed model in TextAttack and replay what it finds."
)


class SmoothedModelWrapper(ModelWrapper):
    """Answers each query with the shares of `votes` votes, the same ones whenever a text is asked again.

    A search can overfit those votes, so a success is real only once fresh ones confirm it: see
    `with_confirmation`.
    """

    def __init__(self, model: Defense[Any], votes: int = 100) -> None:
        if not isinstance(model, Defense):
            raise InputError(
                "SmoothedModelWrapper wraps what load_model or SmoothedClassifier gives, "
                f"not {type(model).__name__}."
            )
        self.model, self.votes = model, check_votes("votes", votes)

    def __call__(self, text_input_list: Sequence[str], **_: Any) -> Floats:
        return self.model.attack_shares(text_input_list, self.votes)

    def get_grad(self, text_input: str) -> NoReturn:
        raise InputError(NO_GRADIENTS)


def defense_of(model_wrapper: Any) -> Defense[Any]:
    """The defense behind our wrapper. Any other TextAttack model counts as unsmoothed."""
    return (
        model_wrapper.model if isinstance(model_wrapper, SmoothedModelWrapper) else Unsmoothed(model_wrapper)
    )
