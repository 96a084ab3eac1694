"""`verify`: as many of the three checks as the records, the data and the models at hand allow."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from adaptdel_bench.data import LabelledTexts, ReadOptions, match_labels, read_data
from adaptdel_bench.defenses.base import Defense
from adaptdel_bench.defenses.storage import MODEL_FILE, defend, load_model
from adaptdel_bench.errors import InputError
from adaptdel_bench.hashing import text_hash
from adaptdel_bench.jobs.retest import retest
from adaptdel_bench.jobs.tasks import ModelSpec
from adaptdel_bench.leaderboard import table_differences
from adaptdel_bench.results.audit import (
    audit_records,
    audit_suspects,
    audit_texts,
    length_disagreements,
    missing_records,
)
from adaptdel_bench.results.folder import find_runs
from adaptdel_bench.results.manifest import DataSet, Row
from adaptdel_bench.results.rows import RowResults, load_rows, load_run_rows
from adaptdel_bench.suite.pool import Pool
from adaptdel_bench.suite.repeating import Repeater, installed_attack
from adaptdel_bench.suite.reporting import Reporter
from adaptdel_bench.suite.runner import LEADERBOARD_FOLDER
from adaptdel_bench.suite.splits import split_for_testing
from adaptdel_bench.suite.study import Machines
from adaptdel_bench.suite.verdict import Verdict

RowWithTexts = tuple[RowResults, Sequence[str]]


def verify_runs(
    folders: Sequence[Path],
    data: Sequence[Any] = (),
    reading: ReadOptions | None = None,
    models: Sequence[str] = (),
    sample: int = 20,
    seed: int | None = None,
    device: str = "auto",
    reporter: Reporter | None = None,
    repeat: int = 3,
) -> Verdict:
    if models and not data:
        raise InputError("Testing on new votes needs the texts too. Add --data.")
    reporter, verdict = reporter or Reporter(), Verdict()
    sources = [read_data(source, reading or ReadOptions()) for source in data]
    rows, sound = load_rows(folders), True
    for number, results in enumerate(rows):
        reporter.progress("Recomputing from the records", number, len(rows))
        false_claims = list(audit_records(results))
        verdict.problems += [*missing_records(results), *(false_claims or audit_suspects(results))]
        sound = sound and not false_claims
    verdict.problems += length_disagreements(rows)
    records = sum(record is not None for results in rows for _, job in results.by_job() for record in job)
    verdict.checked.append(f"the bounds, radii and confirmations of {records:,} records in {len(rows)} rows")
    with_texts = _check_texts(rows, sources, verdict)
    # Tables and new votes are computed from the records, so those must make sense first.
    if not sound:
        verdict.not_checked.append("the tables and the votes, until the records are sound")
        return verdict
    _check_tables(folders, verdict)
    if not models:
        verdict.not_checked.append(
            "the votes themselves, and that no success was left out: give --data and --model"
        )
    elif with_texts:
        check = _ModelCheck(sample, secrets.randbits(32) if seed is None else seed, device, repeat)
        check.run(with_texts, models, verdict, reporter)
    return verdict


def _check_tables(folders: Sequence[Path], verdict: Verdict) -> None:
    """Tables in a `leaderboard` folder must be those of its parent's own run, or of all runs under it."""
    parents = {folder.resolve(): folder for folder in (*folders, *find_runs(folders))}
    with_tables = [
        folder for folder in parents.values() if any((folder / LEADERBOARD_FOLDER).glob("leaderboard.*"))
    ]
    for folder in with_tables:
        tables, under = folder / LEADERBOARD_FOLDER, find_runs([folder])
        differences = table_differences(load_run_rows(under), tables)
        if differences and folder in under and len(under) > 1:
            differences = table_differences(load_run_rows([folder]), tables)
        verdict.problems += differences
        verdict.checked.append(f"the tables in {tables}")
    if not with_tables:
        verdict.not_checked.append("tables: there are none")


def _check_texts(
    rows: Sequence[RowResults], sources: Sequence[LabelledTexts], verdict: Verdict
) -> list[RowWithTexts]:
    """Returns the rows whose records fit their texts."""
    ordered: dict[tuple[str, tuple[str, ...]], Sequence[str] | None] = {}
    with_texts, compared = [], 0
    for results in rows:
        key = (results.data.id, results.data.texts)
        if key not in ordered:
            ordered[key] = _texts_of(results.data, sources, verdict)
        if (texts := ordered[key]) is not None:
            compared += 1
            if misfits := list(audit_texts(results, texts)):
                verdict.problems += misfits
            else:
                with_texts.append((results, texts))
    if sources and not compared and not verdict.problems:
        verdict.problems.append("No row was measured on this --data. Check its path and --split.")
    if compared:
        verdict.checked.append(
            f"the order of the texts, and the adversarial texts and distances, of {compared} rows"
        )
    return with_texts


def _texts_of(data: DataSet, sources: Sequence[LabelledTexts], verdict: Verdict) -> Sequence[str] | None:
    """The texts that the run should have used, from the source that holds most of those that it lists."""
    listed = set(data.texts)
    overlaps = [len(listed.intersection(map(text_hash, source.texts))) for source in sources]
    if not any(overlaps):
        message = f"the texts of {data.name}: " + (
            "no --data holds any of them" if sources else "give --data"
        )
        if message not in verdict.not_checked:
            verdict.not_checked.append(message)
        return None
    source = match_labels(sources[overlaps.index(max(overlaps))], data.label_names)
    if len(source) != data.size and len(held := split_for_testing(source)[1]) == data.size:
        source = held
    expected = source.sample(len(data.texts), data.seed)
    found = [*zip(map(text_hash, expected.texts), expected.labels, strict=True), *[None] * len(data.texts)]
    for index, pair in enumerate(zip(data.texts, data.labels, strict=True)):
        if pair != found[index]:
            verdict.problems.append(
                f"{data.name}, text {index} ({pair[0]}): the data has another text or label there."
            )
            return None
    if source.content_hash() != data.content:
        verdict.problems.append(
            f"{data.name}: the data's hash is not the run's, though the texts that it used are the same."
        )
    return expected.texts


@dataclass(frozen=True)
class _ModelCheck:
    sample: int
    seed: int
    device: str
    repeat: int

    def run(
        self, rows: Sequence[RowWithTexts], models: Sequence[str], verdict: Verdict, reporter: Reporter
    ) -> None:
        waiting = list(rows)
        with Machines(device=self.device).pool() as pool:
            for source, loaded in _load_each(models, [results.row for results, _ in rows], self.device):
                fingerprint = loaded.base.fingerprint()
                for results, texts in [pair for pair in waiting if pair[0].row.model == fingerprint]:
                    reporter.progress("Testing on new votes", len(rows) - len(waiting), len(rows))
                    self._check_row(pool, source, loaded, results, texts, verdict)
                waiting = [pair for pair in waiting if pair[0].row.model != fingerprint]
        if len(waiting) == len(rows):
            verdict.problems.append("No row was measured with this --model on this --data.")
            return
        verdict.checked.append(
            f"up to {self.sample} certificates and {self.sample} successful attacks in each of "
            f"{len(rows) - len(waiting)} rows, on new votes (--seed {self.seed})"
        )
        verdict.not_checked += [
            f"the votes of {results.row.name} on {results.data.name}: no --model has its hash"
            for results, _ in waiting
        ]
        attacks = {job.attack for results, _ in rows for job in results.row.attacks}
        repeated = {attack for attack in attacks if self.repeat and installed_attack(attack)}
        if repeated:
            verdict.checked.append(
                f"up to {self.repeat} attempts in each of those rows, by running them again"
            )
        if others := sorted({attack.name for attack in attacks - repeated}):
            why = (
                "only installed attacks with the same code are run again" if self.repeat else "--repeat is 0"
            )
            verdict.not_checked.append(f"that no success of {', '.join(others)} was left out: {why}")

    def _check_row(
        self,
        pool: Pool,
        source: str,
        loaded: Defense[Any],
        results: RowResults,
        texts: Sequence[str],
        verdict: Verdict,
    ) -> None:
        row = results.row
        verdict.problems += retest(
            defend(loaded.base, row.noise, row.unit, self.seed), results, texts, self.sample
        )
        spec = ModelSpec(
            source=source,
            defense=str(row.noise),
            unit=row.unit,
            seed=row.seed,
            precision=loaded.base.describe()["precision"],
            device=self.device,
            fingerprint=row.model,
        )
        repeater = Repeater(pool, spec, results, texts, verdict)
        repeater.attacks(self.repeat, self.seed)
        repeater.second_tests()


def _load_each(models: Sequence[str], rows: Sequence[Row], device: str) -> Iterator[tuple[str, Defense[Any]]]:
    """Every model given, or under a folder given, in each precision that a row has."""
    precisions = sorted({row.classifier.get("precision", "fp32") for row in rows}) or ["fp32"]
    for model in models:
        trained = (
            [str(path.parent) for path in sorted(Path(model).rglob(MODEL_FILE))]
            if Path(model).is_dir()
            else []
        )
        for source in trained or [model]:
            is_linear = Path(source, "linear.json").exists()
            for precision in ["fp32"] if is_linear else precisions:
                yield source, load_model(source, "none", device=device, precision=precision)
