"""Writing into a folder that may also hold a user's files."""

import hashlib
from collections.abc import Mapping
from pathlib import Path

from adaptdel_bench.errors import InputError
from adaptdel_bench.files import read_versioned, write_atomically, write_versioned

LIST_NAME = ".site-files.json"
_LIST_KIND, _LIST_VERSION = "site files", 1
_OUR_PAGE = b'<meta name="generator" content="adaptdel-bench">'


def write_files(out: Path, files: Mapping[str, bytes]) -> None:
    try:
        for name, content in files.items():
            path = out / name
            if not path.is_file() or path.read_bytes() != content:
                write_atomically(path, content)
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Give --out a writable folder.") from error


def refuse_another_site(out: Path) -> None:
    page = out / "index.html"
    if page.is_file() and _OUR_PAGE not in page.read_bytes():
        raise InputError(
            f"{page} is not a leaderboard's, and would be overwritten. Give --out another folder."
        )


def replace_site(out: Path, files: Mapping[str, bytes]) -> None:
    """Writes `files`, and removes those of the last build that are now unused and that nobody has changed."""
    earlier = _listed(out)
    write_files(out, files)
    for name in earlier.keys() - files.keys():
        path = out / name
        # The list may come with a stranger's folder, so it can name nothing outside it.
        inside = path.is_file() and path.resolve().is_relative_to(out.resolve())
        if inside and _digest(path.read_bytes()) == earlier[name]:
            path.unlink()
    listed = {name: _digest(content) for name, content in sorted(files.items())}
    write_versioned(out / LIST_NAME, _LIST_KIND, _LIST_VERSION, listed)


def _listed(out: Path) -> dict[str, object]:
    try:
        return read_versioned(out / LIST_NAME, _LIST_KIND, _LIST_VERSION)
    except InputError:
        return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
