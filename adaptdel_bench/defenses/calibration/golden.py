"""Golden-section search over whole numbers, for scores that are steps."""

from collections.abc import Callable
from functools import cache

Score = tuple[float, ...]

_SHORT_SIDE = 0.381966


def golden_section(score: Callable[[int], Score], low: int, high: int) -> int:
    """The best point tried in low..high: the maximum, if the score rises and then falls.

    Scores are tuples, whose later entries give a slope where the first is level. Of equal scores the
    larger point wins.
    """
    ranked = cache(lambda point: (score(point), point))
    best = low + round(_SHORT_SIDE * (high - low))
    while low < high:
        # The new point goes into the longer side of the best one.
        reach = high - best if high - best > best - low else low - best
        trial = best + (round(_SHORT_SIDE * reach) or (1 if reach > 0 else -1))
        best, worse = (trial, best) if ranked(trial) > ranked(best) else (best, trial)
        low, high = (low, worse - 1) if worse > best else (worse + 1, high)
    return best
