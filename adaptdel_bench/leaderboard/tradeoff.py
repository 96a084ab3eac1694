"""Accuracy against robustness: rows joined over training seeds, swept families, and quartiles of length."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from statistics import fmean

import numpy as np

from adaptdel_bench.leaderboard.certified import Certified
from adaptdel_bench.leaderboard.entry import Entry
from adaptdel_bench.leaderboard.estimates import Mask
from adaptdel_bench.results.manifest import Row
from adaptdel_bench.smoothing.arrays import Floats


@dataclass(frozen=True)
class Spread:
    """The mean and the range over training seeds."""

    mean: float
    least: float
    most: float


@dataclass(frozen=True, eq=False)
class Quartile:
    shortest: int
    longest: int
    members: Mask

    @property
    def label(self) -> str:
        return (
            f"{self.shortest:,}" if self.shortest == self.longest else f"{self.shortest:,}–{self.longest:,}"
        )


@dataclass(frozen=True, eq=False)
class Setting:
    """Complete rows that differ only in their training seed."""

    entries: list[Entry]

    @property
    def row(self) -> Row:
        return self.entries[0].row

    @property
    def name(self) -> str:
        if len(self.entries) == 1:
            return self.entries[0].name
        names = {re.sub(r"[\s,(\[]*(training )?seed[ =]?\d+[)\]]?", "", each.name) for each in self.entries}
        return min(names) if len(names) == 1 and min(names) else f"{self.row.base} {self.row.defense}"

    @property
    def parameter(self) -> tuple[str, float] | None:
        """What a sweep of its family varies: p, k, rate or sigma. A schedule with bins has no such number."""
        return next(iter(_parameters(self.row)), None)

    @property
    def series(self) -> tuple[str, str, tuple[tuple[str, float], ...]]:
        return self.row.base, self.row.family, tuple(_parameters(self.row)[1:])

    def accuracy_at(self, radius: float, quartile: Quartile | None = None) -> Spread:
        return self._spread(lambda certified: certified.holds_at(radius), quartile)

    def mean_radius(self, quartile: Quartile | None = None) -> Spread:
        return self._spread(lambda certified: certified.radii, quartile)

    def _spread(self, per_text: Callable[[Certified], Floats | Mask], quartile: Quartile | None) -> Spread:
        members = slice(None) if quartile is None else quartile.members
        means = [float(per_text(each.certified)[members].mean()) for each in self.entries if each.certified]
        # Rounding may put the mean of equal numbers just outside them.
        return Spread(min(max(fmean(means), min(means)), max(means)), min(means), max(means))


def _parameters(row: Row) -> list[tuple[str, float]]:
    noise = row.noise
    values = [(field.name, getattr(noise, field.name)) for field in fields(noise) if not field.kw_only]
    return values if all(isinstance(value, float) for _, value in values) else []


def settings_of(entries: Sequence[Entry]) -> list[Setting]:
    """Ordered by family, and within one by its parameter."""
    alike: dict[object, list[Entry]] = defaultdict(list)
    for entry in entries:
        row = entry.row
        alike[row.base, row.classifier.get("precision"), row.defense, row.seed, row.certify].append(entry)
    settings = []
    for twins in alike.values():
        seeds = {entry.row.training_seed for entry in twins}
        # With a seed repeated or unknown, the rows differ in something that the manifest does not show.
        if None in seeds or len(seeds) < len(twins):
            settings += [Setting([entry]) for entry in twins]
        else:
            settings.append(Setting(sorted(twins, key=lambda entry: entry.row.training_seed or 0)))
    return sorted(settings, key=lambda setting: (setting.series, setting.parameter or ("", 0), setting.name))


def quartiles_of(lengths: Floats) -> list[Quartile]:
    """Texts of equal length stay together, so the four may differ in size, or be fewer."""
    edges = np.quantile(lengths, [0.25, 0.5, 0.75], method="inverted_cdf")
    places = np.searchsorted(edges, lengths, side="left")
    members = (places == place for place in np.unique(places))
    return [Quartile(int(lengths[each].min()), int(lengths[each].max()), each) for each in members]
