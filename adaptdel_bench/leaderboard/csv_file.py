"""The figures of the JSON file as one tidy table: a line for each figure."""

import csv
import io
from collections.abc import Iterator

from adaptdel_bench.leaderboard.json_file import Json
from adaptdel_bench.visible import visible

COLUMNS = (
    *("group", "data", "threat_model", "row", "rank", "flags", "attack", "keeps_meaning", "lengths"),
    *("metric", "radius", "value", "low", "high", "least", "most", "texts"),
)
_DESCRIPTIONS = {"name", "title", "keeps_meaning", "settings", "rows", "family", "parameter"}
_DESCRIPTIONS |= {"by_length", "shortest", "longest"}


def csv_text(board: Json) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for group in board["groups"]:
        where = {"group": group["id"], "data": _inert(group["data"]), "threat_model": group["threat_model"]}
        for row in group["rows"]:
            writer.writerows(where | line for line in _row_lines(row))
        for setting in group["settings"]:
            writer.writerows(where | line for line in _setting_lines(setting))
    return text.getvalue()


def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula, even after a separator of another locale."""
    first, *rest = visible(text).split(";")
    return ";".join(f"'{part}" if part.lstrip(' "')[:1] in tuple("=+-@") else part for part in (first, *rest))


def _row_lines(row: Json) -> Iterator[Json]:
    flags = "; ".join(flag["kind"] for flag in row["flags"])
    who = {"row": _inert(row["name"]), "rank": row["rank"], "flags": flags}
    own = {"p_against_first": row["p_against_first"], "violations": row["violations"]}
    yield from (who | line for line in _figures((row["certified"] or {}) | own))
    for attack in filter(None, (*row["attacks"], row["best_keeping_meaning"], row["best_of_all"])):
        which = {"attack": _inert(attack["name"]), "keeps_meaning": attack["keeps_meaning"]}
        yield from (who | which | line for line in _figures(attack))


def _setting_lines(setting: Json) -> Iterator[Json]:
    who = {"row": _inert(setting["name"])}
    if len(setting["rows"]) > 1:
        yield from (who | line for line in _figures(setting, "over_seeds."))
    for quartile in setting["by_length"]:
        lengths = {"lengths": f"{quartile['shortest']} to {quartile['longest']}"}
        yield from (who | lengths | line for line in _figures(quartile, "by_length."))


def _figures(node: Json, prefix: str = "") -> Iterator[Json]:
    for key, content in node.items():
        if key in _DESCRIPTIONS or content is None:
            continue
        at_radius = key[0].isdigit()
        name = {"metric": prefix.rstrip("."), "radius": key} if at_radius else {"metric": prefix + key}
        if not isinstance(content, dict):
            yield name | {"value": content}
        elif "value" in content:
            yield name | content
        elif "mean" in content:
            yield name | {"value": content["mean"], "least": content["least"], "most": content["most"]}
        else:
            yield from _figures(content, f"{prefix}{key}.")
