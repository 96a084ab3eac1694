"""How a run tells of its progress. This one is for Python callers; the command line draws bars."""

import sys

from adaptdel_bench.visible import visible


class Reporter:
    def note(self, message: str) -> None:
        print(visible(message), file=sys.stderr)

    def progress(self, activity: str, done: int, total: int | None) -> None:
        """Called often, with the same `activity` until it is over."""
