"""Entering rows in a folder's manifest."""

from collections.abc import Sequence

from adaptdel_bench.hashing import text_hash
from adaptdel_bench.results.manifest import Manifest, Row
from adaptdel_bench.suite.building import ReadyRow
from adaptdel_bench.suite.reporting import Reporter


def distinct_rows(rows: Sequence[ReadyRow], reporter: Reporter) -> list[ReadyRow]:
    """Without noise, for one, every training seed gives the same linear model."""
    distinct: dict[str, ReadyRow] = {}
    for ready in rows:
        if (first := distinct.setdefault(ready.row.id, ready)) is not ready:
            reporter.note(
                f"{ready.row.name} is the same model and defense as {first.row.name}, so it is left out."
            )
    return list(distinct.values())


def enter_rows(
    manifest: Manifest, rows: Sequence[ReadyRow], keep_others: bool, reporter: Reporter
) -> Manifest:
    """With `keep_others`, the folder's other rows stay, and a row keeps the jobs that it already has."""
    data_sets = {data.id: data for data in manifest.data_sets}
    for ready in rows:
        known = data_sets.get(ready.data.id, ready.data)
        data_sets[ready.data.id] = max(ready.data, known, key=lambda data: len(data.texts))
    entered = {row.id: row for row in (manifest.rows if keep_others else (ready.row for ready in rows))}
    for ready in rows if keep_others else ():
        row = ready.row.model_copy(update={"origin": text_hash(ready.spec.source)})
        if row.id in entered:
            entered[row.id] = _add_jobs(entered[row.id], row)
            continue
        beside = [old for old in entered.values() if data_sets[old.data].name == ready.data.name]
        for old in beside:
            if old.model != row.model and _place(old) == _place(row):
                del entered[old.id]
                reporter.note(f"The model has changed, so {old.name} is measured again.")
        if any(old.name == row.name and old.id in entered for old in beside):
            row = row.model_copy(update={"name": f"{row.name} ({row.id[:6]})"})
        entered[row.id] = row
    return manifest.model_copy(
        update={"rows": tuple(entered.values()), "data_sets": tuple(data_sets.values())}
    )


def _place(row: Row) -> tuple[object, ...]:
    """Two rows with the same place differ only in what the model's folder held at the time."""
    return row.origin, row.data, row.defense, row.unit, row.seed, row.classifier["precision"]


def _add_jobs(old: Row, new: Row) -> Row:
    attacks = {job.attack.name: job for job in (*old.attacks, *new.attacks)}
    return old.model_copy(update={"certify": new.certify or old.certify, "attacks": tuple(attacks.values())})
