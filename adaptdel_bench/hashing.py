"""Content hashes: the identity of texts, models and settings."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

# 64 bits keep records small; a collision among ten million texts has a chance of 3 in a million.
HASH_DIGITS = 16


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:HASH_DIGITS]


def content_hash(*parts: object) -> str:
    """The hash of JSON values, whatever the order of their keys."""
    return text_hash(json.dumps(parts, sort_keys=True, separators=(",", ":")))


def files_hash(paths: Iterable[Path]) -> str:
    """The hash of the files' names and bytes, wherever they lie."""
    digests = []
    for path in paths:
        with path.open("rb") as file:
            digests.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return content_hash(sorted(digests))
