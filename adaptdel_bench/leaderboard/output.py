"""Writing a leaderboard's files, and checking that written tables are what the records give."""

import json
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

from adaptdel_bench.errors import InputError
from adaptdel_bench.files import read_versioned
from adaptdel_bench.leaderboard.board import Leaderboard, build_leaderboard
from adaptdel_bench.leaderboard.csv_file import csv_text
from adaptdel_bench.leaderboard.json_file import FORMAT_KIND, FORMAT_VERSION
from adaptdel_bench.leaderboard.latex import latex_text
from adaptdel_bench.leaderboard.links import Link
from adaptdel_bench.leaderboard.markdown import markdown_text
from adaptdel_bench.leaderboard.options import BoardOptions
from adaptdel_bench.leaderboard.own_files import refuse_another_site, replace_site, write_files
from adaptdel_bench.results.rows import RowResults

JSON_NAME = "leaderboard.json"


def write_tables(board: Leaderboard, out: Path) -> None:
    write_files(out, _table_files(board))


def write_leaderboard(board: Leaderboard, out: Path, links: Sequence[Link] = ()) -> None:
    """The tables, the plots, and the site with the records that it links to. `links` go in its header."""
    refuse_another_site(out)
    write_tables(board, out)

    from adaptdel_bench.leaderboard.plots import plots_of
    from adaptdel_bench.leaderboard.site import site_files

    plots = {group.slug: plots_of(group) for group in board.groups}
    every_plot = [plot for each in plots.values() for plot in each.values()]
    images = {plot.stem + ending: content for plot in every_plot for ending, content in plot.files.items()}
    replace_site(out, images | site_files(board, plots, links))


def table_differences(rows: Sequence[RowResults], out: Path) -> list[str]:
    """One line for each table file in `out` that is not what `rows` give under the options stored there."""
    try:
        options = _stored_options(out / JSON_NAME)
    except InputError as error:
        return [str(error)]
    differences = []
    for name, expected in _table_files(build_leaderboard(rows, options)).items():
        path = out / name
        if not path.is_file():
            differences.append(f"{path} is missing. Build the leaderboard again.")
        # Git may have changed the line endings on checkout.
        elif (found := path.read_bytes().replace(b"\r\n", b"\n")) != expected:
            pairs = enumerate(zip_longest(found.split(b"\n"), expected.split(b"\n")), 1)
            line = next(number for number, (theirs, ours) in pairs if theirs != ours)
            differences.append(
                f"{path} is not what the records give, from line {line}. Build the leaderboard again."
            )
    return differences


def _table_files(board: Leaderboard) -> dict[str, bytes]:
    figures = board.to_json()
    texts = {
        "leaderboard.md": markdown_text(board),
        "leaderboard.tex": latex_text(board),
        "leaderboard.csv": csv_text(figures),
        JSON_NAME: _json_text(figures) + "\n",
    }
    return {name: text.encode("utf-8") for name, text in texts.items()}


def _json_text(value: object, indent: str = "") -> str:
    """A figure and its interval share a line, which keeps the file small and its diffs readable."""
    inner = indent + " "
    if isinstance(value, dict) and any(isinstance(each, dict | list) for each in value.values()):
        lines = (f"{inner}{json.dumps(key)}: {_json_text(each, inner)}" for key, each in value.items())
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and any(isinstance(each, dict) for each in value):
        return "[\n" + ",\n".join(inner + _json_text(each, inner) for each in value) + f"\n{indent}]"
    return json.dumps(value, allow_nan=False)


def _stored_options(path: Path) -> BoardOptions:
    stored = read_versioned(path, FORMAT_KIND, FORMAT_VERSION)
    try:
        return BoardOptions(**stored["options"])
    except (KeyError, TypeError, InputError):
        raise InputError(f"{path} has damaged options. Build the leaderboard again.") from None
