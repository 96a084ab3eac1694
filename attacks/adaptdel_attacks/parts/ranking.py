"""Each unit's influence on the votes, with no query for each unit."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.linalg import lsqr

from adaptdel_attacks.parts.oracle import Oracle, Votes
from adaptdel_bench.smoothing.arrays import Floats

_RIDGE = 5.0
# (contenders for each edit that the attack expects to make, votes) of each closer look
_CLOSER_LOOKS = ((6, 2000), (2, 2000))
_CONTENDERS_PER_VOTE = 3


def influences(units: list[str], votes: Votes, harm: Floats) -> Floats:
    """What keeping each position adds to a vote's harm, by ridge regression. Equal units share a weight."""
    distinct, of_position = np.unique(np.array(units, dtype=object), return_inverse=True)
    positions = np.arange(len(units))
    design = votes.kept @ csr_array(
        (np.ones(len(units)), (positions, of_position)), (len(units), len(distinct))
    )
    weights: Floats = lsqr(design, harm - harm.mean(), damp=_RIDGE, iter_lim=30)[0][of_position]
    return weights


def refined(
    oracle: Oracle, units: list[str], influence: Floats, edits: int, rng: np.random.Generator
) -> Floats:
    """`influence` with its most helpful units put in a better order.

    They are planted densely among the text's least helpful units, where votes are close and tell the most.
    """
    of_unit = dict(zip(units, influence.tolist(), strict=True))
    ranked = sorted(of_unit, key=of_unit.__getitem__)
    filler = [unit for unit in units if of_unit[unit] >= 0]
    slots = min(len(units) // 2, round(_CONTENDERS_PER_VOTE / max(oracle.keep_chance(len(units)), 1e-3)))
    for per_edit, votes in _CLOSER_LOOKS:
        contenders = [unit for unit in ranked[: min(per_edit * edits + 2, slots)] if of_unit[unit] < 0]
        if len(contenders) < 2 or not filler:
            break
        planted = [contenders[slot % len(contenders)] for slot in range(slots)]
        probe = [filler[place % len(filler)] for place in range(len(units))]
        for place, unit in zip(rng.permutation(len(units)).tolist(), planted, strict=False):
            probe[place] = unit
        seen = oracle.observe(probe, votes)
        closer = dict(zip(probe, influences(probe, seen, oracle.harm(seen)).tolist(), strict=True))
        ranked[: len(contenders)] = sorted(contenders, key=closer.__getitem__)
    # The first look's values, which are on the text's own scale, are dealt out again in the new order.
    of_unit = dict(zip(ranked, sorted(of_unit.values()), strict=True))
    return np.array([of_unit[unit] for unit in units])
