"""Against the real TextAttack. It is imported inside the tests, so that `make quick` never pays for it."""

import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adaptdel_bench import InputError, SmoothedClassifier
from adaptdel_bench.defenses.attempt import Terms

from ..toys import TRIGGER, counting_classifier, reviews, trigger_classifier

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def bridge():
    import adaptdel_bench.bridge

    return adaptdel_bench.bridge


@pytest.fixture(scope="module")
def textattack(bridge):
    import textattack

    return textattack


def test_the_wrapper_gives_rows_that_sum_to_1_and_repeat_for_a_seed(bridge):
    texts = ["", *(text for text, _ in reviews(9))]
    first, same, other = (
        bridge.SmoothedModelWrapper(
            SmoothedClassifier(counting_classifier, "fixed:p=0.9", seed=seed), votes=77
        )
        for seed in (0, 0, 1)
    )
    assert np.abs(first(texts).sum(axis=1) - 1).max() < 1e-12
    assert (first(texts) == np.vstack([same([text]) for text in texts])).all()
    assert (first(texts) != other(texts)).any()


def test_an_unchanged_stock_recipe_breaks_a_smoothed_textattack_model(bridge, textattack):
    class UsersModel(textattack.models.wrappers.ModelWrapper):
        def __call__(self, texts):
            return counting_classifier(texts)

    model = SmoothedClassifier(UsersModel(), "fixed:p=0.5")
    recipe = textattack.attack_recipes.DeepWordBugGao2018.build(bridge.SmoothedModelWrapper(model))
    result = recipe.attack("a great and lovely and superb film", 1)
    assert isinstance(result, textattack.attack_results.SuccessfulAttackResult)
    assert model.vote_shares(result.perturbed_text(), 2000)[1] < 0.6


def lucky_text(wrapper):
    """Truly 47% spam, but spam by the wrapper's own 100 votes: a search overfits like this."""
    candidates = (" ".join(f"{TRIGGER}{n + i}" for i in range(6)) for n in range(0, 600, 6))
    return next(text for text in candidates if wrapper([text])[0, 1] > 0.5)


def prefix_classifier(texts):
    return [[0, 1] if TRIGGER in text else [1, 0] for text in texts]


def test_a_lucky_flip_fools_textattack_and_not_us(bridge, textattack):
    wrapper = bridge.SmoothedModelWrapper(SmoothedClassifier(prefix_classifier, "fixed:p=0.9"))
    original, lucky, real = map(
        textattack.shared.AttackedText, ("plain ham", lucky_text(wrapper), f"{TRIGGER} " * 12)
    )
    status = textattack.goal_function_results.GoalFunctionResultStatus
    stock, ours = textattack.goal_functions.UntargetedClassification(wrapper), bridge.ConfirmingGoal(wrapper)
    for goal in (stock, ours):
        goal.init_attack_example(original, 0)
    assert stock.get_result(lucky)[0].goal_status == status.SUCCEEDED
    (rejected, confirmed), search_over = ours.get_results([lucky, real])
    assert not ours.attempt.duels
    assert (rejected.goal_status, search_over, ours.attempt.first_flip) == (
        status.SEARCHING,
        False,
        "refuted",
    )
    assert confirmed.goal_status == status.SUCCEEDED
    assert [duel.alpha for duel in ours.attempt.duels.values()] == [0.001 / 2, 0.001 / 6]


def test_already_wrong_is_confirmed_too_and_an_abstention_is_attacked(bridge, textattack):
    wrapper = bridge.SmoothedModelWrapper(SmoothedClassifier(prefix_classifier, "fixed:p=0.9"))
    goal, status = (
        bridge.ConfirmingGoal(wrapper, Terms(confirmation_votes=5000)),
        textattack.goal_function_results.GoalFunctionResultStatus,
    )
    verdicts = [
        goal.init_attack_example(textattack.shared.AttackedText(text), 0)[0].goal_status
        for text in (f"{TRIGGER} " * 12, lucky_text(wrapper))
    ]
    assert verdicts == [status.SKIPPED, status.SEARCHING]


def test_recipes_with_gradients_or_other_goals_are_refused(bridge, textattack):
    wrapper = bridge.SmoothedModelWrapper(SmoothedClassifier(trigger_classifier, "fixed:p=0.9"))
    recipe = textattack.attack_recipes.DeepWordBugGao2018.build(wrapper)
    search = textattack.search_methods.GreedyWordSwapWIR("gradient")
    with_gradients = textattack.Attack(recipe.goal_function, [], recipe.transformation, search)
    for run in (
        lambda: with_gradients.attack("plain ham", 0),
        lambda: bridge.with_confirmation(with_gradients),
    ):
        with pytest.raises(InputError, match="no gradient"):
            run()
    with pytest.raises(InputError, match="InputReduction"):
        bridge.with_confirmation(textattack.attack_recipes.InputReductionFeng2018.build(wrapper))


@pytest.mark.parametrize(
    ("budget", "edited", "allowed"),
    [
        ((1, "word"), "one twenty three", True),
        ((1, "char"), "one twenty three", False),
        ((1, "char"), "one twothree", True),
        ((1, "word"), "one twothree", False),
        ((5, "word", "sub"), "one three", False),
        ((2, "word", "del+ins"), "one 2 three", True),
        ((1, "word", "del+ins"), "one 2 three", False),
        ((None, "word", "ins"), "one a b c two three", True),
    ],
)
def test_the_edit_budget(bridge, textattack, budget, edited, allowed):
    text = textattack.shared.AttackedText(edited, {"last_transformation": None})
    assert bridge.EditBudget(*budget)(text, textattack.shared.AttackedText("one two three")) is allowed


PIECES = [
    "a",
    "ab",
    "don't",
    "'a'",
    "a-b",
    "--",
    "a,b",
    "(é)",
    "映画",
    "<SPLIT>",
    "S",
    "\n",
    " ",
    " ",
    " ",
    "<br />",
    "ѕ`",
]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(PIECES), max_size=12),
    st.lists(st.sampled_from([*PIECES, "", "[UNK]"]), max_size=3),
    st.integers(0, 10**6),
)
def test_fast_bookkeeping_gives_what_textattack_gives(textattack, pieces, new_words, seed):
    from adaptdel_bench.bridge.speedups import fast_bookkeeping

    def edit():
        text, rng, trail = textattack.shared.AttackedText("".join(pieces)), random.Random(seed), []
        for new in new_words:
            try:
                text = text.replace_word_at_index(rng.randrange(text.num_words), new)
            except (ValueError, IndexError):
                break
            known = text.attack_attrs
            trail.append(
                (
                    text.text,
                    text.words,
                    set(known),
                    known["modified_indices"],
                    known["newly_modified_indices"],
                    known["original_index_map"].tolist(),
                )
            )
        return trail

    expected = edit()
    with fast_bookkeeping():
        assert edit() == expected
