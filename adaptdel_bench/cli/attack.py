"""`adaptdel-bench attack`."""

from typing import Annotated

from typer import Option

from adaptdel_bench.cli import options
from adaptdel_bench.cli.data import read_options
from adaptdel_bench.cli.running import add_to_run, check_text_or_data, one_row_suite

_BUDGET = "Budget for each text."


def attack(
    model: options.Model,
    text: options.OneText = None,
    data: options.Data = None,
    out: options.RunFolder = None,
    attack: Annotated[
        list[str] | None,
        Option(help="An attack's name or a Python file. Repeat it for several. By default influence."),
    ] = None,
    label: Annotated[
        str | None, Option(help="The true class of --text, by name or number. By default the predicted one.")
    ] = None,
    defense: options.DefenseOverride = None,
    queries: Annotated[int | None, Option(help=f"{_BUDGET} By default 5,000.")] = None,
    evaluations: Annotated[int | None, Option(help=f"{_BUDGET} By default 1,000,000.")] = None,
    query_votes: Annotated[int | None, Option(help="Votes behind each query. By default 100.")] = None,
    confirmation_votes: Annotated[
        int | None, Option(help="The most for one test. By default 100,000.")
    ] = None,
    max_edits: Annotated[int | None, Option(help="Allow no more edits than this.")] = None,
    operations: options.Operations = "del+ins+sub",
    seconds: Annotated[
        float | None, Option(help="Stop an attack on a text after this. By default 1,800.")
    ] = None,
    unit: options.UnitOverride = None,
    precision: options.Precision = "fp32",
    accelerate: options.Accelerate = False,
    split: options.Split = None,
    limit: options.Limit = None,
    seed: options.Seed = 0,
    device: options.Device = "auto",
    workers: options.Workers = None,
    executor: options.Executor = "local",
    shard: options.ShardOption = None,
    config: options.Config = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    label_map: options.LabelMap = None,
    encoding: options.Encoding = None,
    json: options.Json = False,
) -> None:
    """Search one text, or a data set, for edits that change the prediction, and confirm each."""
    from adaptdel_bench.suite.study import Machines

    check_text_or_data(text, data, out)
    budget = {
        "queries": queries,
        "evaluations": evaluations,
        "query_votes": query_votes,
        "confirmation_votes": confirmation_votes,
        "max_edits": max_edits,
        "operations": operations,
        "seconds": seconds,
    }
    table = {key: value for key, value in budget.items() if value is not None} | {"limit": limit}
    jobs = {"attacks": attack or ["influence"], "attack": table}
    entry = {"model": model, "precision": precision, "accelerate": accelerate}
    machines = Machines(workers, executor, device)
    if data is not None and out is not None:
        reading = read_options(split, config, text_column, label_column, label_map, encoding)
        suite = one_row_suite(entry, defense, unit, data, reading, seed) | jobs | {"certify": {"limit": 0}}
        add_to_run(suite, out, machines, shard, json)
    elif text is not None:
        from adaptdel_bench.cli.progress import terminal_reporter
        from adaptdel_bench.cli.story import tell_story
        from adaptdel_bench.suite.single import study_text

        with terminal_reporter() as reporter:
            suite = {
                "models": [entry],
                "defenses": [defense] if defense else None,
                "unit": unit,
                "seed": seed,
            }
            story = study_text(suite | jobs, text, label, machines, reporter)
        tell_story(story, json)
