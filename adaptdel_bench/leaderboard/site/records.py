"""The records and the settings behind a row, as files that the site links to."""

import gzip
import json

from adaptdel_bench.leaderboard.entry import Entry
from adaptdel_bench.results.records import Record, record_line


def record_files(entry: Entry) -> dict[str, bytes]:
    """The records as they are stored, in the order of the texts: radii are those of the run's own edits."""
    results, row = entry.results, entry.row
    records: list[Record | None] = [*results.certificates()]
    records += [one.record for attack in entry.attacks for (one,) in attack.attempts]
    records += [suspect.recheck for suspect in entry.suspects]
    lines = "".join(record_line(record) for record in records if record is not None)
    settings = {
        "row": row.model_dump(mode="json"),
        "data": results.data.model_dump(mode="json", exclude={"texts", "labels"}),
        "jobs": {row.job_key(job): job.model_dump(mode="json") for job in row.jobs},
        "commands": results.commands,
    }
    return {
        f"records/{entry.slug}.jsonl.gz": gzip.compress(lines.encode(), compresslevel=4, mtime=0),
        f"records/{entry.slug}.json": (json.dumps(settings, indent=1) + "\n").encode(),
    }
