"""A leaderboard of 100,000 records, against the bare parsing of those records.

`pytest tests/benchmarks/test_leaderboard_scale.py -s` also prints the processor times.
"""

import json
import time

import pytest

from adaptdel_bench.leaderboard import build_leaderboard, write_leaderboard
from adaptdel_bench.results.rows import load_rows

from ..leaderboard.factory import simulated_run

pytestmark = pytest.mark.slow

MOST_TIMES_THE_PARSING = 45


def processor_seconds(work):
    start = time.process_time()
    work()
    return time.process_time() - start


def test_100_000_records_build_in_a_small_multiple_of_parsing_them(benchmark, tmp_path):
    # Each has 7 attacked rows and 24 swept ones: 31,000 certificates and 2,800 attempts.
    for data, length in (("news", 38), ("reviews", 175), ("spam", 400)):
        simulated_run(tmp_path / "runs" / data, data, swept=24, typical_length=length)
    lines = [line for path in tmp_path.rglob("records.jsonl") for line in path.read_bytes().splitlines()]
    assert len(lines) >= 100_000

    def parse():
        for line in lines:
            json.loads(line)

    def build():
        write_leaderboard(build_leaderboard(load_rows([tmp_path / "runs"])), tmp_path / "site")

    parsing = min(processor_seconds(parse) for _ in range(3))
    building = benchmark.pedantic(processor_seconds, (build,), rounds=1)
    print(f"\n{len(lines):,} records: {building:.1f} s to build, {parsing:.2f} s to parse")
    assert building < MOST_TIMES_THE_PARSING * parsing
