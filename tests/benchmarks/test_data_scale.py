"""Reading a million rows, against a tenth of them and against the standard library's bare parser.

`pytest tests/benchmarks/test_data_scale.py -s` also prints the times and the peak memory.
"""

import csv
import json
import random
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

# Each reading gets a process of its own, so that the peak memory is its alone.
_MEASURE = """
import csv, json, sys, time
import psutil
from adaptdel_bench.data import read_data

def peak():
    if sys.platform == "linux":
        return 1024 * int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
    return psutil.Process().memory_info().rss

path, reader = sys.argv[1:]
before, start = peak(), time.process_time()
if reader == "ours":
    data = read_data(path)
else:
    with open(path, newline="") as file:
        data = list(csv.DictReader(file) if path.endswith(".csv") else map(json.loads, file))
print(json.dumps({"rows": len(data), "seconds": time.process_time() - start, "bytes": peak() - before}))
"""


def write(path, rows):
    draw = random.Random(0)
    words = [f"word{index}" for index in range(5000)]
    phrases = [" ".join(draw.choices(words, k=10)) for _ in range(5000)]
    records = ((", ".join(draw.choices(phrases, k=2)), row % 2) for row in range(rows))
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerow(("text", "label"))
            csv.writer(file).writerows(records)
        else:
            file.writelines(json.dumps({"text": text, "label": label}) + "\n" for text, label in records)
    return path


def measure(path, reader):
    command = [sys.executable, "-c", _MEASURE, str(path), reader]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    print(f"{reader} {path.name} ({path.stat().st_size / 1e6:.0f} MB): {result}")
    return result


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_a_million_rows(benchmark, tmp_path, suffix):
    small = measure(write(tmp_path / f"small.{suffix}", 100_000), "ours")
    path = write(tmp_path / f"large.{suffix}", 1_000_000)
    large = benchmark.pedantic(measure, (path, "ours"), rounds=1)
    bare = measure(path, "bare")
    path.unlink()
    benchmark.extra_info.update(small=small, large=large, bare=bare)

    assert large["rows"] == bare["rows"] == 1_000_000
    assert large["seconds"] < 15 * small["seconds"]
    assert large["bytes"] < 12 * small["bytes"]
    assert large["seconds"] < 4 * bare["seconds"]
    assert large["bytes"] < 2 * bare["bytes"]
