"""Accuracy against certified robustness for each family, over all texts and by quartile of length."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from adaptdel_bench.leaderboard.group import Group
from adaptdel_bench.leaderboard.plots.canvas import PHONE_WIDTH, Sheet, label, series_style, titled
from adaptdel_bench.leaderboard.tradeoff import Quartile, Setting, Spread

# With no more settings than this, each gets a line across the quartiles.
MOST_LINES = 8


@dataclass(frozen=True)
class _Measure:
    title: str
    of: Callable[[Setting, Quartile | None], Spread]
    scale: float

    def points(self, places: list[tuple[Setting, Quartile | None]]) -> tuple[list[float], Any]:
        """The means, and the bars down to the least and up to the most if any seeds differ."""
        spreads = [self.of(*place) for place in places]
        below = [self.scale * (spread.mean - spread.least) for spread in spreads]
        above = [self.scale * (spread.most - spread.mean) for spread in spreads]
        return [self.scale * spread.mean for spread in spreads], [below, above] if any(
            below + above
        ) else None


def _measures(group: Group) -> tuple[_Measure, _Measure, _Measure]:
    radius = group.rank_radius
    return (
        _Measure("Clean accuracy (%)", lambda setting, part: setting.accuracy_at(0, part), 100),
        _Measure(
            f"Certified at {radius:,} (%)", lambda setting, part: setting.accuracy_at(radius, part), 100
        ),
        _Measure(f"Mean radius ({group.unit_name}s)", Setting.mean_radius, 1),
    )


def _families(group: Group) -> list[tuple[list[Setting], dict[str, Any], str]]:
    """Each with its style and its name. Only a sweep of one number is joined by a line."""
    several_bases = len({setting.row.base for setting in group.settings}) > 1
    families = []
    for number, ((base, family, fixed), members) in enumerate(
        groupby(group.settings, lambda each: each.series)
    ):
        settings = list(members)
        first, last = settings[0].parameter, settings[-1].parameter
        style = series_style(number) | ({} if first != last else {"linestyle": "none", "markersize": 6})
        name = settings[0].name if len(settings) == 1 else f"{base} {family}" if several_bases else family
        if first and last and first != last:
            name += f", {first[0]} = {first[1]:g} to {last[1]:g}"
            name += "".join(f", {key} = {value:g}" for key, value in fixed)
        families.append((settings, style, label(name, 56)))
    return families


def _family_legend(group: Group) -> list[tuple[Artist, str]]:
    return [(Line2D([], [], **style), name) for _, style, name in _families(group)]


def _frontier(axes: Axes, group: Group, robustness: _Measure, quartile: Quartile | None) -> None:
    clean = _measures(group)[0]
    for settings, style, _ in _families(group):
        places = [(setting, quartile) for setting in settings]
        (x, x_bars), (y, y_bars) = clean.points(places), robustness.points(places)
        axes.errorbar(x, y, y_bars, x_bars, elinewidth=0.6, **style)
    axes.margins(0.08)
    axes.set_xlabel(clean.title)


def tradeoff_figure(group: Group, narrow: bool = False) -> Figure:
    legend = _family_legend(group)
    if narrow:
        sheet = Sheet(group.data_name, 2, 1, legend, width=PHONE_WIDTH, titles=False)
    else:
        sheet = Sheet(group.title, 2, 2, legend, height=3.4, titles=False)
    for axes, measure in zip(sheet.panels, _measures(group)[1:], strict=True):
        _frontier(axes, group, measure, None)
        axes.set_ylabel(measure.title)
        titled(axes, "")
    return sheet.figure


def length_figure(group: Group, narrow: bool = False) -> Figure:
    draw = _lines_across_quartiles if len(group.settings) <= MOST_LINES else _frontier_by_quartile
    return draw(group, narrow)


def _lines_across_quartiles(group: Group, narrow: bool) -> Figure:
    settings, quartiles = group.settings, group.quartiles
    legend = [(Line2D([], [], **series_style(n)), label(setting.name)) for n, setting in enumerate(settings)]
    if narrow:
        sheet = Sheet(group.data_name, 3, 1, legend, height=2.3, width=PHONE_WIDTH)
    else:
        sheet = Sheet(group.title, 3, 3, legend, height=3)
    for axes, measure in zip(sheet.panels, _measures(group), strict=True):
        for number, setting in enumerate(settings):
            heights, bars = measure.points([(setting, quartile) for quartile in quartiles])
            axes.errorbar(range(len(quartiles)), heights, bars, elinewidth=0.6, **series_style(number))
        axes.set_xticks(range(len(quartiles)), [quartile.label for quartile in quartiles], size=7.5)
        axes.set_xlabel(f"Length in {group.unit_name}s, by quartile")
        titled(axes, measure.title)
    return sheet.figure


def _frontier_by_quartile(group: Group, narrow: bool) -> Figure:
    quartiles, legend = group.quartiles, _family_legend(group)
    if narrow:
        sheet = Sheet(group.data_name, 2 * len(quartiles), 2, legend, height=2.1, width=PHONE_WIDTH)
    else:
        sheet = Sheet(group.title, 2 * len(quartiles), len(quartiles), legend)
    places = [(measure, quartile) for measure in _measures(group)[1:] for quartile in quartiles]
    for place, (axes, (measure, quartile)) in enumerate(zip(sheet.panels, places, strict=True)):
        _frontier(axes, group, measure, quartile)
        titled(axes, f"{quartile.label} {group.unit_name}s")
        if quartile is quartiles[0] or (narrow and place % 2 == 0):
            axes.set_ylabel(measure.title)
    return sheet.figure
