"""Testing a sample of stored certificates and attacks on new votes."""

import math
import random
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from scipy.stats import fisher_exact

from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.results.rows import RowResults
from adaptdel_bench.smoothing.duel import has_won
from adaptdel_bench.smoothing.edits import rebuild
from adaptdel_bench.smoothing.statistics import top_class

Item = TypeVar("Item")

# The chance that one honest record fails.
_FALSE_ALARM = 1e-7
_POOLED_DEVIATIONS = 5.5
_FEWEST_VOTES = 1000


def retest(defense: Defense[Any], results: RowResults, texts: Sequence[str], sample: int) -> Iterator[str]:
    """One line for each record that the new votes contradict. `defense` has a seed that the run did not."""

    def some(items: list[Item]) -> list[Item]:
        return random.Random(defense.seed).sample(items, min(sample, len(items)))

    deviations = []
    for index, record in some(
        [(i, record) for i, record in enumerate(results.certificates()) if record and record.counts]
    ):
        top, votes = top_class(record.selection_counts), sum(record.counts)
        stored, fresh = record.counts[top], int(defense.count_votes(texts[index], votes, "verify")[top])
        chance = fisher_exact([[stored, votes - stored], [fresh, votes - fresh]]).pvalue
        if chance < _FALSE_ALARM or (not defense.samples and stored != fresh):
            yield (
                f"{results.place(index)}, certificate: it has {stored} of {votes} votes, and "
                f"new votes give {fresh}."
            )
        if 0 < stored + fresh < 2 * votes:
            deviations.append(
                (stored - fresh) / math.sqrt((stored + fresh) * (1 - (stored + fresh) / (2 * votes)))
            )
    # A little inflation of every count passes each test above, but not their sum.
    if sum(deviations) > _POOLED_DEVIATIONS * math.sqrt(len(deviations)):
        yield (
            f"{results.row.name} on {results.data.name}: its certificates have more votes, on "
            "the whole, than new ones give."
        )

    successes = [
        (index, job.attack.name, record.edits, record.confirmation)
        for job in results.row.attacks
        for index, record in enumerate(results.attempts(job))
        if record and record.confirmation
    ]
    for index, name, edits, duel in some(successes):
        try:
            adversarial = rebuild(texts[index], edits, defense.unit)
        except ValueError:
            continue  # The check of the texts has reported it.
        counts = defense.count_votes(adversarial, max(2 * sum(duel.counts), _FEWEST_VOTES), "verify").tolist()
        # Of a true success, new votes cannot show that the true class is ahead.
        if has_won(counts[duel.holder], counts[duel.challenger], _FALSE_ALARM):
            yield (
                f"{results.place(index)}, {name}: new votes give the true class, "
                f"{counts[duel.holder]} to {counts[duel.challenger]}."
            )
