"""How many texts a certificate covers."""

import math

import numpy as np
from scipy.special import gammaln, logsumexp

from adaptdel_bench.errors import InputError
from adaptdel_bench.smoothing.arrays import Floats, Ints
from adaptdel_bench.smoothing.units import Unit

# RoBERTa's vocabulary, and the printable ASCII characters.
DEFAULT_VOCABULARY: dict[Unit, int] = {"word": 50_265, "char": 95}


def log10_region_size(length: int, radius: int, vocabulary: int) -> float:
    """log₁₀ of a lower bound on the number of sequences within `radius` edits of all three kinds.

    The formula holds up to `length` edits, so a larger radius is counted as that.
    """
    if vocabulary < 2:
        raise InputError(f"A vocabulary has at least 2 units, not {vocabulary}.")
    radius = min(radius, length)
    i = np.arange(radius + 1)
    # The inner sum over j of C(n + j, i) telescopes to a difference of two binomials.
    whole, excess = _log_choose(length + radius + 1, i + 1), _log_choose(length - radius + i, i + 1)
    terms = i * math.log(vocabulary - 1) + whole + np.log1p(-np.exp(excess - whole))
    return float(logsumexp(terms)) / math.log(10)


def _log_choose(n: Ints | int, k: Ints) -> Floats:
    logs: Floats = gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)
    return logs
