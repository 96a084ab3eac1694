"""Ranks that rows share when a paired test cannot separate them."""

from collections.abc import Sequence

from adaptdel_bench.leaderboard.estimates import SIGNIFICANCE, Mask, paired_p_value


def shared_ranks(successes: Sequence[Mask]) -> list[int]:
    """From the best down, a row keeps the current rank until the test sets it below that rank's best row.

    "Cannot be separated" is not transitive, so each rank is anchored to its best row. Rows with equal
    scores move together, which makes the result independent of their order.
    """
    scores = [int(hits.sum()) for hits in successes]
    ranks = [0] * len(scores)
    leaders: list[Mask] = []
    rank = placed = 0
    for score in sorted(set(scores), reverse=True):
        places = [place for place, other in enumerate(scores) if other == score]
        level = [successes[place] for place in places]
        if not leaders or any(paired_p_value(top, hits) < SIGNIFICANCE for top in leaders for hits in level):
            leaders, rank = level, placed + 1
        for place in places:
            ranks[place] = rank
        placed += len(places)
    return ranks
