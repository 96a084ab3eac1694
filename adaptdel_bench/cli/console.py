"""Terminal output: data on standard output, everything else on standard error."""

import json

from rich.console import Console

from adaptdel_bench.visible import visible

# Markup, emoji codes and highlighting are off, so that users' text is printed as it is.
stdout = Console(markup=False, emoji=False, highlight=False)
stderr = Console(stderr=True, markup=False, emoji=False, highlight=False)


def say(message: str) -> None:
    stdout.print(visible(message), soft_wrap=True)


def note(message: str, style: str | None = None) -> None:
    stderr.print(visible(message), style=style, soft_wrap=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))
