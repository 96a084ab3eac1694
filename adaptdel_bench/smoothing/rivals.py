"""The radii of the defenses that deletion is compared with."""

import numpy as np
from scipy.special import ndtri

from adaptdel_bench.smoothing.neighbours import SAFE_MARGIN


def masking_radius(length: int, kept: int, top_lower: float, runner_up_upper: float) -> int:
    """The most substitutions r with t₁ − t₂ > 2Δ, where Δ is the chance that a vote keeps one of them."""
    remaining = np.arange(length, 0, -1)
    all_hidden = np.cumprod(np.maximum(remaining - kept, 0) / remaining)
    return int(np.count_nonzero(top_lower - runner_up_upper - 2 * (1 - all_hidden) >= SAFE_MARGIN))


def gaussian_radius(sigma: float, top_lower: float, runner_up_upper: float) -> float:
    return sigma / 2 * float(ndtri(top_lower) - ndtri(runner_up_upper))
