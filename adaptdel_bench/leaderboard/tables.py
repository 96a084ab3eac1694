"""Which tables a group has, and what they say. Every format shows these same cells."""

from collections.abc import Callable, Iterator
from functools import partial

from adaptdel_bench.leaderboard.attacked import Attacked
from adaptdel_bench.leaderboard.cells import (
    NOT_MEASURED,
    Cell,
    Column,
    Table,
    count_cell,
    decimal,
    figure,
    percent,
    spread_cell,
    whole_or_half,
)
from adaptdel_bench.leaderboard.entry import Entry, counted
from adaptdel_bench.leaderboard.group import Group
from adaptdel_bench.leaderboard.tradeoff import Quartile, Setting, Spread

_ROW, _ATTACK = Column("Row", numeric=False), Column("Attack", numeric=False)
_UNFINISHED = Column("Unfinished attempts", numeric=False)
_SEEDS = "Rows that differ only in their training seed are joined as mean [least–most]."


def tables_of(group: Group) -> list[Table]:
    tables = [
        *tables_at(group, group.rank_radius),
        _by_radius(group),
        _attack_costs(group),
        _tradeoff(group),
        *_by_length(group),
    ]
    return [table for table in tables if table.lines]


def tables_at(group: Group, radius: int) -> list[Table]:
    """The tables that the site's radius selector changes. Ranks stay those of the stated radius."""
    tables = [_certificates(group, radius), _band(group, radius), *_attacks(group, radius)]
    return [table for table in tables if table.lines]


def _at(title: str, radius: int) -> Column:
    return Column(f"{title} at {radius:,}", follows_radius=True)


def _row_cell(entry: Entry, on_attacks: bool = False) -> Cell:
    marks = tuple(
        flag.kind.upper() if flag.alarming else flag.kind
        for flag in entry.flags
        if on_attacks or flag.bars_ranking
    )
    return Cell(entry.name, marks=marks, entry=entry, alarming=any(flag.alarming for flag in entry.flags))


def _rank_cell(entry: Entry, group: Group) -> Cell:
    if entry.rank is None:
        return Cell(NOT_MEASURED)
    shared = sum(other.rank == entry.rank for other in group.entries) > 1
    return Cell(f"{entry.rank}{'=' if shared else ''}", order=entry.rank)


def _unfinished_cell(attack: Attacked) -> Cell:
    unfinished = attack.unfinished
    text = ", ".join(f"{count:,} {ending.replace('_', ' ')}" for ending, count in unfinished.items())
    return Cell(text or "none", order=sum(unfinished.values()))


def _violations_cell(entry: Entry) -> Cell:
    found = entry.violations
    words = {"stand": "STANDING", "untested": "UNTESTED", "cleared": "cleared"}
    text = ", ".join(f"{count:,} {words[kind]}" for kind, count in found.items() if count)
    serious = found["stand"] + found["untested"]
    return Cell(text or "none", order=serious, alarming=bool(serious))


def _radius_spelling(group: Group) -> Callable[[float], str]:
    return decimal(2 if group.threat_model.counts_edits else 3)


def _certificates(group: Group, radius: int) -> Table:
    if not group.ranked:
        return _l2_certificates(group)
    columns = [
        Column("Rank"),
        _ROW,
        _at("Certified", radius),
        Column("Clean accuracy"),
        Column("Abstained", essential=False),
        Column("Mean radius"),
        Column("Median radius", essential=False),
        Column("Median log₁₀ region", essential=False),
    ]
    lines = [
        [
            _rank_cell(entry, group),
            _row_cell(entry),
            figure(certified.accuracy_at(radius)),
            figure(certified.accuracy_at(0)),
            figure(certified.abstentions, interval=False),
            figure(certified.mean_radius, decimal(2)),
            figure(certified.median_radius, whole_or_half, interval=False),
            figure(certified.median_log10_region, decimal(1), interval=False),
        ]
        for entry in group.entries
        if (certified := entry.certified)
    ]
    caption = (
        f"Ranked by certified accuracy at {counted(group.rank_radius, 'edit')}. Rows marked = share a rank: "
        "a paired test cannot separate them from its best row. Accuracies in %, with 95% intervals."
    )
    return Table("certified", "Certified robustness", caption, columns, lines)


def _l2_certificates(group: Group) -> Table:
    columns = [_ROW, Column("Clean accuracy"), Column("Abstained", essential=False)]
    columns += [Column("Mean ℓ₂ radius"), Column("Median ℓ₂ radius")]
    lines = [
        [
            _row_cell(entry),
            figure(certified.accuracy_at(0)),
            figure(certified.abstentions, interval=False),
            figure(certified.mean_radius, decimal(3)),
            figure(certified.median_radius, decimal(3)),
        ]
        for entry in group.entries
        if (certified := entry.certified)
    ]
    caption = "These rows certify no insertion or deletion. Accuracies in %, with 95% intervals."
    return Table("certified", "Certified ℓ₂ robustness", caption, columns, lines)


def _by_radius(group: Group) -> Table:
    radii = group.certified_radii
    symbol = "r" if group.threat_model.counts_edits else "ℓ₂"
    columns = [_ROW, *(Column(f"{symbol} = {radius:,}") for radius in radii)]
    lines = [
        [_row_cell(entry), *(figure(entry.certified.accuracy_at(radius)) for radius in radii)]
        for entry in group.entries
        if entry.certified and radii
    ]
    caption = "The share of texts predicted rightly with at least this radius, in %, with 95% intervals."
    return Table("by-radius", "Certified accuracy by radius", caption, columns, lines, headline=False)


def _band(group: Group, radius: int) -> Table:
    columns = [_ROW, Column("Texts"), _at("Certified", radius)]
    columns += [_at("Attacked", radius), _at("Gap", radius), Column("Distance / (radius + 1)")]
    columns += [_UNFINISHED, Column("Violations", numeric=False, essential=False)]
    lines = [
        [
            _row_cell(entry, on_attacks=True),
            count_cell(band.texts),
            figure(band.certified_at(radius)),
            figure(band.attacked_at(radius)),
            figure(band.gap_at(radius)),
            figure(band.ratio, decimal(2), interval=False),
            _unfinished_cell(entry.best),
            _violations_cell(entry),
        ]
        for entry in group.entries
        if entry.best and (band := entry.band)
    ]
    caption = (
        "On the attacked texts alone, with the nearest confirmed attack that the threat model covers. "
        "The true robust accuracy on these texts lies between the two figures, up to the α of each test. "
        "The ratio is a median over the texts certified as correct; 1 means that the certificate is tight."
    )
    return Table("band", "Certified against attacked", caption, columns, lines)


def _attacks(group: Group, radius: int) -> Iterator[Table]:
    def careful(entry: Entry) -> list[Attacked]:
        each = [attack for attack in entry.attacks if attack.keeps_meaning]
        return [*each, entry.best_keeping_meaning] if entry.best_keeping_meaning and len(each) > 1 else each

    def free(entry: Entry) -> list[Attacked]:
        return [attack for attack in entry.attacks if not attack.keeps_meaning]

    def best(entry: Entry) -> list[Attacked]:
        return [entry.best] if entry.best and free(entry) and len(entry.attacks) > 1 else []

    caption = (
        "Attacked accuracy in %: the share of texts not shown to be misclassified within r "
        f"{group.unit_name} edits of any kind. Unfinished attempts leave a text standing; "
        "errors and missing ones are left out."
    )
    table = partial(_attack_table, group, radius, caption)
    yield table("careful", "Attacks that try to keep the meaning", careful)
    yield table("free", "Attacks that make no claim to keep the meaning", free)
    yield table("best", "The best of all attacks for each text", best)


def _attack_table(
    group: Group, radius: int, caption: str, key: str, title: str, pick: Callable[[Entry], list[Attacked]]
) -> Table:
    others = list(dict.fromkeys((0, *group.radii)))
    columns = [_ROW, _ATTACK, _at("Attacked", radius), _UNFINISHED, Column("Texts")]
    columns += [Column(f"r = {other:,}", essential=False) for other in others]
    lines = [
        [
            _row_cell(entry, on_attacks=True),
            Cell(attack.title),
            figure(attack.accuracy_at(radius)),
            _unfinished_cell(attack),
            count_cell(attack.texts),
            *(figure(attack.accuracy_at(other), interval=False) for other in others),
        ]
        for entry in group.entries
        for attack in pick(entry)
    ]
    return Table(key, title, caption, columns, lines)


def _attack_costs(group: Group) -> Table:
    titles = ["Broken", "Median distance", "Distance / (radius + 1)", "Median queries", "Median evaluations"]
    columns = [_ROW, _ATTACK, *map(Column, titles), Column("First flip not confirmed"), _UNFINISHED]
    lines = [
        [
            _row_cell(entry),
            Cell(attack.title, marks=() if attack.keeps_meaning else ("any meaning",)),
            figure(attack.success, interval=False),
            figure(attack.median_distance, whole_or_half, interval=False),
            figure(attack.band.ratio if attack.band else None, decimal(2), interval=False),
            figure(attack.median_cost("queries"), decimal(0), interval=False),
            figure(attack.median_cost("evaluations"), decimal(0), interval=False),
            _first_flips_cell(attack),
            _unfinished_cell(attack),
        ]
        for entry in group.entries
        for attack in entry.attacks
    ]
    caption = (
        "Broken (%), distance and cost are over the texts that were not wrong already, and a failure counts "
        "as infinitely far. TextAttack alone takes the first wrong answer, even on the unchanged text, as "
        "its verdict: the count is of those that fresh votes refuted or left undecided."
    )
    return Table("costs", "Reach and cost of each attack", caption, columns, lines, headline=False)


def _first_flips_cell(attack: Attacked) -> Cell:
    flips = attack.first_flips
    if not flips:
        return Cell(NOT_MEASURED)
    doubtful = flips.total() - flips["confirmed"]
    detail = f"({flips['refuted']:,} refuted)" if doubtful else ""
    return Cell(f"{doubtful:,} of {flips.total():,}", detail, doubtful / flips.total())


def _setting_cell(setting: Setting) -> Cell:
    return Cell(setting.name, entry=setting.entries[0])


def _tradeoff(group: Group) -> Table:
    columns = [_ROW, Column("Family", numeric=False), Column("Parameter", numeric=False), Column("Seeds")]
    columns += [
        Column("Clean accuracy"),
        Column(f"Certified at {group.rank_radius:,}"),
        Column("Mean radius"),
    ]
    lines = [
        [
            _setting_cell(setting),
            Cell(setting.row.family),
            Cell("{} = {:g}".format(*setting.parameter) if setting.parameter else NOT_MEASURED),
            count_cell(seeds := len(setting.entries)),
            spread_cell(setting.accuracy_at(0), seeds),
            spread_cell(setting.accuracy_at(group.rank_radius), seeds),
            spread_cell(setting.mean_radius(), seeds, decimal(2)),
        ]
        for setting in group.settings
    ]
    # Without a sweep or repeated seeds, this would only repeat the first table.
    adds_something = len({setting.series for setting in group.settings}) < sum(
        len(setting.entries) for setting in group.settings
    )
    lines = lines if group.ranked and adds_something else []
    caption = f"Each family over its parameter. Accuracies in %. {_SEEDS}"
    return Table("tradeoff", "Accuracy against robustness", caption, columns, lines, headline=False)


def _by_length(group: Group) -> Iterator[Table]:
    def table(
        key: str, title: str, measure: Callable[[Setting, Quartile], Spread], spell: Callable[[float], str]
    ) -> Table:
        columns = [_ROW, *(Column(f"{quartile.label} {group.unit_name}s") for quartile in group.quartiles)]
        lines = [
            [
                _setting_cell(setting),
                *(
                    spread_cell(measure(setting, each), len(setting.entries), spell)
                    for each in group.quartiles
                ),
            ]
            for setting in group.settings
        ]
        sizes = ", ".join(f"{int(quartile.members.sum()):,}" for quartile in group.quartiles)
        joined = any(len(setting.entries) > 1 for setting in group.settings)
        caption = f"Quartiles of length, holding {sizes} texts.{f' {_SEEDS}' if joined else ''}"
        return Table(f"length-{key}", f"{title} by text length", caption, columns, lines, headline=False)

    if len(group.quartiles) < 2:
        return
    yield table("clean", "Clean accuracy (%)", lambda setting, each: setting.accuracy_at(0, each), percent)
    if group.ranked:
        radius = group.rank_radius
        title = f"Certified accuracy at {radius:,} (%)"
        yield table("certified", title, lambda setting, each: setting.accuracy_at(radius, each), percent)
    yield table("radius", "Mean radius", Setting.mean_radius, _radius_spelling(group))
