"""What a run records of the software and the machine that did its work."""

import platform
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

_PACKAGES = (
    *("adaptdel-bench", "numpy", "scipy", "scikit-learn", "rapidfuzz", "torch", "transformers"),
    *("tokenizers", "textattack", "nltk", "ray"),
)


def describe_environment(device: str, executor: str) -> dict[str, Any]:
    packages = {}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            packages[name] = version(name)
    system = f"{platform.system()} {platform.machine()}"
    return {
        "python": platform.python_version(),
        "system": system,
        "device": device,
        "executor": executor,
        "packages": packages,
    }
