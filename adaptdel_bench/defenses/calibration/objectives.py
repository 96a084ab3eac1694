"""What calibration maximises. Each score is a tuple, whose later entries break ties."""

import math
from collections.abc import Callable

import numpy as np

from adaptdel_bench.defenses.calibration.golden import Score
from adaptdel_bench.defenses.calibration.trials import Trial

Objective = Callable[[Trial], Score]


def radius_above(threshold: float) -> Objective:
    """The largest radius at which certified accuracy is at least `threshold`: the paper's objective."""

    def score(trial: Trial) -> Score:
        if trial.accuracy < threshold:
            return -1, trial.accuracy
        needed = max(1, math.ceil(threshold * len(trial.lengths) - 1e-9))
        radius = int(np.sort(trial.radii)[-needed])
        return (
            radius,
            trial.certified_accuracy(radius + 1),
            trial.certified_accuracy(radius),
            trial.mean_radius,
        )

    return score


def accuracy_at(radius: int) -> Objective:
    return lambda trial: (trial.certified_accuracy(radius), trial.mean_radius, trial.accuracy)


def mean_radius_above(floor: float) -> Objective:
    """Mean radius, among schedules whose clean accuracy is at least `floor`."""
    return lambda trial: (
        (0.0, trial.mean_radius) if trial.accuracy >= floor else (trial.accuracy - floor, 0.0)
    )


def mean_radius_priced(price: float) -> Objective:
    """Mean radius plus `price` for each unit of accuracy. One price shares a loss out between bins."""
    return lambda trial: (trial.mean_radius + price * trial.accuracy,)
