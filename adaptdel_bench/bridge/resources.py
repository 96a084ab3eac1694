"""What TextAttack wants from the internet, supplied from disk. The user's own copies come first."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module, resources
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch

from filelock import FileLock

from adaptdel_bench.errors import InputError
from adaptdel_bench.files import write_atomically

_INSTALLED_MARKER = "post_install_check_3"
# TextAttack overwrites these when it is given a cache folder.
_CACHE_VARIABLES = (
    "TA_CACHE_DIR",
    "HF_HOME",
    "XDG_CACHE_HOME",
    "TFHUB_CACHE_DIR",
    "PYTORCH_TRANSFORMERS_CACHE",
)
_WORDNET_FOLDERS = ("/usr/share/wordnet", "/opt/homebrew/opt/wordnet/dict", "/usr/local/WordNet-3.0/dict")
_LEXICOGRAPHER_FILES = 45


def _cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "adaptdel-bench"


_CACHE = _cache_folder()


def nltk_folder() -> Path:
    return _CACHE / "nltk_data"


def _install_privately(folder: Path, files: dict[str, bytes]) -> None:
    _CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(_CACHE / ".lock"):
        for name, content in files.items():
            if not (folder / name).exists():
                write_atomically(folder / name, content)
        # NLTK refuses data that others may write to.
        for path in [_CACHE, *_CACHE.rglob("*")]:
            path.chmod(0o700 if path.is_dir() else 0o600)


def import_textattack() -> None:
    import nltk

    stop_words = resources.files("adaptdel_bench").joinpath("bridge/stopwords.txt").read_bytes()
    _install_privately(nltk_folder() / "corpora" / "stopwords", {"english": stop_words})
    if str(nltk_folder()) not in nltk.data.path:
        nltk.data.path.append(str(nltk_folder()))
    if "textattack" in sys.modules:
        return
    own_cache = Path(os.environ.get("TA_CACHE_DIR") or Path.home() / ".cache" / "textattack")
    before = {name: os.environ.get(name) for name in _CACHE_VARIABLES}
    if not (own_cache / _INSTALLED_MARKER).exists():
        _install_privately(_CACHE / "textattack", {_INSTALLED_MARKER: b""})
        # These read HF_HOME once, and must see the user's.
        import_module("huggingface_hub.constants")
        import_module("datasets")
        import_module("transformers.utils.hub")
        os.environ["TA_CACHE_DIR"] = str(_CACHE / "textattack")
    try:
        import_module("textattack")
    finally:
        for name, value in before.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value


def require_wordnet() -> None:
    """Makes WordNet readable by NLTK, from NLTK's own data or from a system package."""
    import nltk

    for name in ("corpora/wordnet/lexnames", "corpora/wordnet.zip"):
        try:
            nltk.data.find(name)
        except LookupError:
            continue
        return
    folders = [Path(name) for name in (os.environ.get("WNSEARCHDIR"), *_WORDNET_FOLDERS) if name]
    found = next((folder for folder in folders if (folder / "data.noun").exists()), None)
    if found is None:
        raise InputError(
            "WordNet is missing. Install it with `apt install wordnet-base` or "
            "`python -m nltk.downloader wordnet`, or set WNSEARCHDIR to its dict folder."
        )
    files = {path.name: path.read_bytes() for path in found.iterdir() if path.is_file()}
    # NLTK insists on two files that system packages leave out. Synonyms depend on neither.
    files.setdefault("index.sense", b"")
    files.setdefault(
        "lexnames", "".join(f"{i:02}\tfile.{i}\t0\n" for i in range(_LEXICOGRAPHER_FILES)).encode()
    )
    _install_privately(nltk_folder() / "corpora" / "wordnet", files)


@contextmanager
def no_downloads() -> Iterator[None]:
    """Inside, TextAttack and NLTK use what is on disk or fail."""

    def refuse(url: str, *_: Any, **__: Any) -> NoReturn:
        raise FileNotFoundError(f"TextAttack's asset {url} is not in its cache")

    with (
        patch("nltk.download", return_value=False),
        patch("textattack.shared.utils.install.http_get", refuse),
    ):
        yield
