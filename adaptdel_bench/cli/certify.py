"""`adaptdel-bench certify`."""

from typing import Annotated, Any

from typer import Option

from adaptdel_bench.cli import options
from adaptdel_bench.cli.console import print_json
from adaptdel_bench.cli.data import read_options
from adaptdel_bench.cli.running import add_to_run, announce_classifier, check_text_or_data, one_row_suite


def certify(
    model: options.Model,
    text: options.OneText = None,
    data: options.Data = None,
    out: options.RunFolder = None,
    defense: options.DefenseOverride = None,
    votes: Annotated[str, Option(help="Estimation votes, or auto to stop when more hardly help.")] = "4000",
    selection_votes: Annotated[int, Option(help="Votes that choose the class to certify.")] = 1000,
    alpha: Annotated[float, Option(help="The chance that a certificate is wrong.")] = 0.05,
    operations: options.Operations = "del+ins+sub",
    bound: Annotated[str, Option(help="exact, or lemma for the paper's Lemma 3.")] = "exact",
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
    """Prove for one text, or for a data set, how many edits cannot change the prediction."""
    from adaptdel_bench.cli.story import certificate_as_json, show_certificate
    from adaptdel_bench.defenses.storage import load_model
    from adaptdel_bench.smoothing.looks import VotePlan, parse_votes
    from adaptdel_bench.smoothing.operations import parse_operations
    from adaptdel_bench.smoothing.radius import parse_bound

    check_text_or_data(text, data, out)
    plan = VotePlan(parse_votes(votes), selection_votes, alpha)
    settings: dict[str, Any] = vars(plan) | {
        "operations": parse_operations(operations),
        "bound": parse_bound(bound),
    }
    if data is not None and out is not None:
        from adaptdel_bench.suite.study import Machines

        reading = read_options(split, config, text_column, label_column, label_map, encoding)
        entry = {"model": model, "precision": precision, "accelerate": accelerate}
        suite = one_row_suite(entry, defense, unit, data, reading, seed) | {
            "certify": settings | {"limit": limit}
        }
        add_to_run(suite, out, Machines(workers, executor, device), shard, json)
    elif text is not None:
        loaded = load_model(
            model, defense, unit=unit, seed=seed, device=device, precision=precision, accelerate=accelerate
        )
        announce_classifier(loaded)
        certificate = loaded.certify(text, **settings)
        if json:
            print_json(certificate_as_json(loaded, certificate, alpha))
        else:
            show_certificate(loaded, certificate, alpha)
