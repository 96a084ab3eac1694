"""Signs that a measurement will mislead: test texts seen in training, and labels in the wrong order."""

from adaptdel_bench.data.labelled import LabelledTexts

_SIGNIFICANCE = 0.01
_FAR_BELOW = 2 / 3


def shared_texts(a: LabelledTexts, b: LabelledTexts) -> list[int]:
    """The indices in `b` of texts that are also in `a`, whatever their spacing."""
    seen = {" ".join(text.split()) for text in a.texts}
    return [index for index, text in enumerate(b.texts) if " ".join(text.split()) in seen]


def chance_warning(correct: int, total: int, classes: int) -> str | None:
    """A warning if accuracy is under two thirds of chance, and guessing would rarely do so badly."""
    if total < 1 or classes < 2 or correct / total > _FAR_BELOW / classes:
        return None
    from scipy.special import bdtr

    if bdtr(correct, total, 1 / classes) > _SIGNIFICANCE:
        return None
    return (
        f"Only {correct:,} of {total:,} predictions are right, far below chance ({1 / classes:.0%}). "
        "The data's labels may be in another order than the model's: check them, and use --label-map."
    )
