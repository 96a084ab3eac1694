"""Every figure as plain data. Floats are rounded, so that the file is the same on every machine."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from adaptdel_bench.leaderboard.attacked import MISSING, Attacked, Band
from adaptdel_bench.leaderboard.certified import Certified
from adaptdel_bench.leaderboard.entry import Entry
from adaptdel_bench.leaderboard.estimates import Estimate
from adaptdel_bench.leaderboard.group import Group
from adaptdel_bench.leaderboard.options import BoardOptions
from adaptdel_bench.leaderboard.tradeoff import Quartile, Setting, Spread
from adaptdel_bench.results.records import OUTCOMES

FORMAT_KIND = "leaderboard"
FORMAT_VERSION = 1
# JSON has no infinity, and null already means "not measured".
INFINITE = "inf"
Json = dict[str, Any]


def board_json(groups: Sequence[Group], options: BoardOptions) -> Json:
    return {
        "format": f"adaptdel-bench/{FORMAT_KIND}",
        "version": FORMAT_VERSION,
        "options": {
            "radii": options.radii and list(options.radii),
            "rank_radius": options.rank_radius,
            "operations": options.operations and list(options.operations),
        },
        "groups": [_group(group) for group in groups],
    }


def _number(value: float | None) -> float | str | None:
    if value is None:
        return None
    return INFINITE if value == math.inf else round(value, 6)


def _estimate(estimate: Estimate | None) -> Json | None:
    if estimate is None:
        return None
    ends = {"low": _number(estimate.low), "high": _number(estimate.high)}
    return {"value": _number(estimate.value), **ends, "texts": estimate.texts}


def _curve(at: Callable[[float], Estimate | None], radii: Iterable[float]) -> Json:
    return {str(radius): _estimate(at(radius)) for radius in dict.fromkeys((0, *radii))}


def _group(group: Group) -> Json:
    return {
        "id": group.slug,
        "data": group.data_name,
        "texts": group.texts,
        "unit": group.threat_model.unit,
        "operations": list(group.threat_model.operations),
        "threat_model": str(group.threat_model),
        "alpha": group.conditions.alpha,
        "radii": list(group.radii),
        "rank_radius": group.rank_radius if group.ranked else None,
        "not_ranked_with": group.apart,
        "rows": [_entry(entry, group) for entry in group.entries],
        "settings": [_setting(setting, group) for setting in group.settings],
    }


def _entry(entry: Entry, group: Group) -> Json:
    row, p_value = entry.row, entry.p_against_first
    return {
        "name": entry.name,
        "rank": entry.rank,
        "p_against_first": None if p_value is None else float(f"{p_value:.3g}"),
        **row.model_dump(include={"base", "model", "defense", "family", "seed", "training_seed"}),
        "flags": [{"kind": flag.kind, "reason": flag.reason} for flag in entry.flags],
        "violations": entry.violations,
        "certified": _certified(entry, entry.certified, group) if entry.certified else None,
        "attacks": [_attacked(attack, group) for attack in entry.attacks],
        "best_keeping_meaning": entry.best_keeping_meaning and _attacked(entry.best_keeping_meaning, group),
        "best_of_all": entry.best and _attacked(entry.best, group),
    }


def _certified(entry: Entry, certified: Certified, group: Group) -> Json:
    return {
        "settings": entry.row.certify and entry.row.certify.settings.model_dump(mode="json"),
        "texts": certified.texts,
        "missing": certified.missing,
        "errors": certified.errors,
        "capped": certified.capped,
        "clean_accuracy": _estimate(certified.accuracy_at(0)),
        "abstentions": _estimate(certified.abstentions),
        "certified_accuracy": _curve(certified.accuracy_at, group.certified_radii),
        "mean_radius": _estimate(certified.mean_radius),
        "median_radius": _estimate(certified.median_radius),
        "median_log10_region": _estimate(certified.median_log10_region),
    }


def _attacked(attack: Attacked, group: Group) -> Json:
    alone = attack.scope == "one"
    return {
        "name": attack.name,
        "title": attack.title,
        "keeps_meaning": attack.keeps_meaning,
        "settings": attack.jobs[0].settings.model_dump(mode="json") if alone else None,
        "texts": attack.texts,
        "endings": {ending: attack.endings[ending] for ending in (*OUTCOMES, MISSING)},
        "first_flips": {each: attack.first_flips[each] for each in ("confirmed", "undecided", "refuted")},
        "attacked_accuracy": _curve(attack.accuracy_at, group.radii),
        "success": _estimate(attack.success),
        "median_distance": _estimate(attack.median_distance),
        "median_queries": _estimate(attack.median_cost("queries")),
        "median_evaluations": _estimate(attack.median_cost("evaluations")),
        "median_ratio": _estimate(attack.band.ratio if attack.band else None),
        "median_ratio_for_edits_used": _estimate(attack.ratio_for_edits_used),
        "band": _band(attack.band, group) if attack.band and not alone else None,
    }


def _band(band: Band, group: Group) -> Json:
    return {
        "texts": band.texts,
        "outside_threat_model": band.outside,
        "certified_accuracy": _curve(band.certified_at, group.radii),
        "attacked_accuracy": _curve(band.attacked_at, group.radii),
        "gap": _curve(band.gap_at, group.radii),
    }


def _setting(setting: Setting, group: Group) -> Json:
    def spread(figure: Spread) -> Json:
        return {"mean": _number(figure.mean), "least": _number(figure.least), "most": _number(figure.most)}

    def figures(quartile: Quartile | None) -> Json:
        curve = {
            str(radius): spread(setting.accuracy_at(radius, quartile)) for radius in group.certified_radii
        }
        return {
            "texts": int(quartile.members.sum()) if quartile else group.texts,
            "clean_accuracy": spread(setting.accuracy_at(0, quartile)),
            "certified_accuracy": curve,
            "mean_radius": spread(setting.mean_radius(quartile)),
        }

    return {
        "name": setting.name,
        "rows": [entry.name for entry in setting.entries],
        "family": setting.row.family,
        "parameter": dict([setting.parameter]) if setting.parameter else None,
        **figures(None),
        "by_length": [
            {"shortest": quartile.shortest, "longest": quartile.longest, **figures(quartile)}
            for quartile in group.quartiles
        ],
    }
