"""What `run`, `certify --data` and `attack --data` share."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from adaptdel_bench.cli.console import note, print_json, stdout
from adaptdel_bench.cli.progress import terminal_reporter
from adaptdel_bench.errors import InputError

if TYPE_CHECKING:
    from adaptdel_bench.data import ReadOptions
    from adaptdel_bench.defenses.base import Defense
    from adaptdel_bench.suite.runner import RunSummary
    from adaptdel_bench.suite.study import Machines


def check_text_or_data(text: str | None, data: str | None, out: Path | None) -> None:
    if (text is None) == (data is None) or (data is None) != (out is None):
        raise InputError("Give either --text TEXT, or --data DATA with --out DIR.")


def announce_classifier(model: "Defense[Any]") -> None:
    described = model.base.describe()
    if described["kind"] == "transformer":
        note(
            "Base classifier: "
            + ", ".join(f"{key} {value}" for key, value in described.items() if key != "kind")
        )


def one_row_suite(
    model: dict[str, Any], defense: str | None, unit: str | None, data: str, reading: "ReadOptions", seed: int
) -> dict[str, Any]:
    source = {"source": data, **{key: value for key, value in vars(reading).items() if value}}
    return {
        "data": [source],
        "models": [model],
        "defenses": [defense] if defense else None,
        "unit": unit,
        "seed": seed,
    }


def add_to_run(
    suite: dict[str, Any], out: Path, machines: "Machines", shard: str | None, as_json: bool
) -> None:
    """Runs a suite that a command made up, beside whatever the folder holds."""
    from adaptdel_bench.suite.loading import without_keys
    from adaptdel_bench.suite.pending import Shard
    from adaptdel_bench.suite.runner import Run
    from adaptdel_bench.suite.study import Study

    part, command = Shard.parse(shard), shlex.join(["adaptdel-bench", *sys.argv[1:]])
    with terminal_reporter() as reporter:
        with without_keys():
            study = Study.read(suite, reporter)
        summary = Run(study, out, machines, reporter, command, shard=part, keep_others=True).finish()
    show_summary(summary, as_json)


def show_summary(summary: "RunSummary", as_json: bool) -> None:
    from adaptdel_bench.leaderboard import terminal_tables
    from adaptdel_bench.suite.runner import LEADERBOARD_FOLDER

    if as_json:
        print_json({"new_records": summary.new_records, **summary.leaderboard.to_json()})
    else:
        for part in terminal_tables(summary.leaderboard):
            stdout.print(part)
    note(f"{summary.new_records:,} new records in {summary.folder}.")
    if (site := summary.folder / LEADERBOARD_FOLDER / "index.html").exists():
        note(f"Tables, plots and the site: {site.with_name('leaderboard.md')} and {site}")
    summary.check()
