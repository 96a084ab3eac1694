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

    # By how many standard errors each certificate's top class, and its runner-up, are in its favour.
    top_gains: list[float] = []
    runner_up_losses: list[float] = []
    for index, record in some(
        [(i, record) for i, record in enumerate(results.certificates()) if record and record.counts]
    ):
        stored, votes = record.counts, sum(record.counts)
        fresh = defense.count_votes(texts[index], votes, "verify").tolist()
        top = top_class(record.selection_counts)
        others = [label for label in range(len(stored)) if label != top]
        for label in (top, *others):
            table = [[stored[label], votes - stored[label]], [fresh[label], votes - fresh[label]]]
            if stored[label] != fresh[label] and (
                not defense.samples or fisher_exact(table).pvalue < _FALSE_ALARM / len(stored)
            ):
                yield (
                    f"{results.place(index)}, certificate: it has {stored[label]} of {votes} votes for "
                    f"{results.data.label_names[label]}, and new votes give {fresh[label]}."
                )
                break
        # Chosen by the sum of both counts, which says nothing of their difference.
        runner_up = max(others, key=lambda label: stored[label] + fresh[label])
        top_gains.extend(_excess(stored[top], fresh[top], votes))
        runner_up_losses.extend(_excess(fresh[runner_up], stored[runner_up], votes))
    # A little shift of every count passes each test above, but not their sum.
    if any(sum(each) > _POOLED_DEVIATIONS * math.sqrt(len(each)) for each in (top_gains, runner_up_losses)):
        yield (
            f"{results.row.name} on {results.data.name}: its certificates have wider margins, on "
            "the whole, than new votes give."
        )

    successes = [
        (index, job.attack.name, record.edits, record.confirmation)
        for job in results.row.attacks
        for index, record in enumerate(results.attempts(job))
        if record and record.confirmation
    ]
    for index, name, edits, duel in some(successes):
        adversarial = rebuild(texts[index], edits, defense.unit)
        counts = defense.count_votes(adversarial, max(2 * sum(duel.counts), _FEWEST_VOTES), "verify").tolist()
        # Of a true success, new votes cannot show that the true class is ahead.
        if has_won(counts[duel.holder], counts[duel.challenger], _FALSE_ALARM):
            yield (
                f"{results.place(index)}, {name}: new votes give the true class, "
                f"{counts[duel.holder]} to {counts[duel.challenger]}."
            )


def _excess(first: int, second: int, votes: int) -> Iterator[float]:
    """Of one count over another, in standard errors. Nothing if all the votes agree."""
    if 0 < (both := first + second) < 2 * votes:
        yield (first - second) / math.sqrt(both * (1 - both / (2 * votes)))
