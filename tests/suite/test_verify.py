"""Tampering with a copy of a stored run."""

import gzip
import json
import shutil
from pathlib import Path

import pytest

from adaptdel_bench import InputError, load_run
from adaptdel_bench.leaderboard import build_leaderboard, write_tables
from adaptdel_bench.results.radii import recomputed
from adaptdel_bench.results.records import RECORD
from adaptdel_bench.results.rows import load_rows
from adaptdel_bench.suite.verification import verify_runs

RELEASED = Path(__file__).parents[1] / "released" / "1"


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(RELEASED / "run", tmp_path / "run")


def tamper(run, change):
    """`change(certificates, successes)` gets the records of the fixed rate's row."""
    path = run / "records.jsonl.gz"
    records = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    row = fixed_row(run)
    certificates = [record for record in records if record["job"] == row.job_key(row.certify)]
    successes = [
        record for record in records if record["job"] == row.job_key(row.attacks[0]) and record["edits"]
    ]
    change(certificates, sorted(successes, key=lambda record: -record["distance"]))
    path.write_bytes(
        gzip.compress("".join(json.dumps(record) + "\n" for record in records if record).encode())
    )


def fixed_row(run):
    return next(results.row for results in load_rows([run]) if results.row.family == "fixed")


def problems(run, level):
    data, models = [RELEASED / "data"][: level > 0], [str(run / "models")][: level > 1]
    return "\n".join(verify_runs([run], data, models=models, seed=1, repeat=0).problems)


def swap_texts(certificates, _):
    first, second = [record for record in certificates if record["label"] == 0][-2:]
    first["text"], second["text"] = second["text"], first["text"]


@pytest.mark.parametrize(
    ("change", "level", "says"),
    [
        (lambda c, _: c[0].update(radius=c[0]["radius"] + 1), 0, "its radius is"),
        (lambda c, _: c[0].update(top_lower=0.9999999), 0, "its top_lower is"),
        (lambda c, _: c[0].update(level=0.5), 0, "not those of the run's settings"),
        (lambda c, _: c[0].update(counts=[1, 2, 3]), 0, "not those of the run's settings"),
        (lambda c, _: c[0].clear(), 0, "certificate: the record is missing"),
        (lambda c, _: c[0].update(text="0" * 16), 0, "certificate: the record is missing"),
        (swap_texts, 0, "its length is"),
        (lambda _, s: s[0].update(distance=99), 0, "at distance 99"),
        (lambda _, s: s[0]["confirmation"].update(counts=[50, 50]), 0, "do not confirm"),
        (lambda _, s: s[0]["confirmation"].update(alpha=0.3), 0, "none of an attempt's levels"),
        (lambda _, s: s[0].update(outcome="not_found"), 0, "contradict"),
        (lambda _, s: s[0].update(edits=s[0]["edits"][:1], distance=1), 0, "not been tested again"),
        (lambda _, s: s[0]["edits"][0].update(new="other"), 1, "do not give the adversarial text"),
        (lambda _, s: s[0]["edits"][0].update(old="other"), 1, "does not fit the text"),
    ],
)
def test_a_false_claim_is_named(run, change, level, says):
    tamper(run, change)
    found = problems(run, level)
    assert says in found
    assert "linear, fixed:p=0.8 on data, text" in found
    assert level == 0 or not problems(run, level - 1)


def test_forged_votes_pass_the_records_and_fail_against_the_model(run):
    row = fixed_row(run)

    def forge(certificates, _):
        weakest = min(certificates, key=lambda record: record["top_lower"])
        weakest["counts"] = [sum(weakest["counts"]) * (label == weakest["label"]) for label in (0, 1)]
        weakest.update(recomputed(row, RECORD.validate_python(weakest)).model_dump(mode="json"))

    tamper(run, forge)
    assert "new votes give" not in problems(run, 1)
    assert "new votes give" in problems(run, 2)


def test_a_swapped_text_in_the_data_is_named(run, tmp_path):
    data = shutil.copytree(RELEASED / "data", tmp_path / "data")
    (data / "test.jsonl").write_text((data / "test.jsonl").read_text().replace("film", "movie", 1))
    assert "the data has another text or label there" in verify_runs([run], [data]).problems[0]


def test_an_edited_table_fails_and_verify_says_what_it_left_out(run):
    write_tables(build_leaderboard(load_rows([run])), run / "leaderboard")
    verdict = verify_runs([run])
    assert (verdict.problems, len(verdict.checked), len(verdict.not_checked)) == ([], 2, 2)
    table = run / "leaderboard" / "leaderboard.md"
    table.write_text(table.read_text().replace("100.0", "99.9", 1))
    assert "leaderboard.md is not what the records give" in problems(run, 0)


def test_records_of_a_later_release_are_refused(run):
    tamper(run, lambda certificates, _: certificates[0].update(version=2))
    with pytest.raises(InputError, match="Upgrade"):
        load_run(run)


def test_data_that_no_row_was_measured_on_fails(run):
    assert "No row was measured" in verify_runs([run], [[("another text", "positive")]]).problems[0]
