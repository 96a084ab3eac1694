"""The names of devices, checked without importing torch."""

import re

from adaptdel_bench.errors import unknown


def check_device(name: str) -> None:
    if not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise unknown("device", name, ("auto", "cpu", "cuda", "cuda:N"))
