"""A file's bytes, decompressed and within the size limit."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO

from adaptdel_bench import limits
from adaptdel_bench.errors import InputError, describe

COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_CHUNK_BYTES = 2**20


def plain_name(path: Path) -> Path:
    """`reviews.csv` for `data/reviews.csv.gz`."""
    return Path(path.stem if path.suffix.lower() in COMPRESSED_SUFFIXES else path.name)


def check_size(size: int) -> None:
    if size > limits.MAX_FILE_BYTES:
        raise InputError(f"It holds more than {limits.MAX_FILE_BYTES:,} bytes, which is the limit. Split it.")


def read_bytes(path: Path) -> bytes:
    """Compression is known by content, since downloads are often renamed or unpacked on the way."""
    try:
        check_size(path.stat().st_size)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path.name}: {error.strerror}.") from error
    try:
        return _decompressed(content)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot unpack {path.name} ({describe(error)}). Copy it again.") from error


def _decompressed(content: bytes) -> bytes:
    if content.startswith(b"\x1f\x8b"):
        return _read_within_limit(gzip.GzipFile(fileobj=io.BytesIO(content)))
    if re.match(rb"BZh\d1AY&SY", content):
        return _read_within_limit(bz2.BZ2File(io.BytesIO(content)))
    if content.startswith(b"\xfd7zXZ\0"):
        return _read_within_limit(lzma.LZMAFile(io.BytesIO(content)))
    if content.startswith(b"PK\x03\x04"):
        return _unzipped(content)
    return content


def _unzipped(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_size(sum(member.file_size for member in archive.infolist()))
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if "[Content_Types].xml" in names:
            return content  # A workbook is a zip file too.
        if len(names) != 1:
            raise InputError(
                f"It is an archive of {len(names)} files. Unpack it, or save a spreadsheet as .xlsx or CSV."
            )
        return _read_within_limit(archive.open(names[0]))


def _read_within_limit(stream: IO[bytes] | io.BufferedIOBase) -> bytes:
    content = io.BytesIO()
    with stream:
        while chunk := stream.read(_CHUNK_BYTES):
            content.write(chunk)
            check_size(content.tell())
    return content.getvalue()
