"""Which format a file has. Its content decides, since names are often wrong."""

import re
from contextlib import suppress
from pathlib import Path

from adaptdel_bench.data.arrow import read_arrow, read_parquet
from adaptdel_bench.data.decoding import TextFile, decode
from adaptdel_bench.data.delimited import read_delimited
from adaptdel_bench.data.fasttext import has_separator, looks_like_fasttext, read_fasttext
from adaptdel_bench.data.json_files import looks_like_json, read_json
from adaptdel_bench.data.options import ReadOptions
from adaptdel_bench.data.table import Table
from adaptdel_bench.data.unpacking import plain_name, read_bytes
from adaptdel_bench.data.workbooks import read_workbook
from adaptdel_bench.errors import InputError

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TABLE_SUFFIXES = (*_JSON_SUFFIXES, ".csv", ".tsv", ".parquet", ".arrow", ".feather", ".xlsx")
_REFUSED = {
    rb"\xd0\xcf\x11\xe0": "It is an old or password-protected Excel file. Save it as plain .xlsx or CSV.",
    rb"\x80[\x02-\x05]": "It is a pickle, which could run code when read. Save the data as Parquet or CSV.",
    rb"version https://git-lfs": "It is a Git LFS pointer, not the data. Run: git lfs pull",
    rb"(?i)\s*<(!doctype html|html|\?xml)": "It is a web page or XML. Download the raw data file.",
    rb"(?s).{257}ustar(\0| {2}\0)": "It is a tar archive. Unpack it, and give the folder.",
}


def read_file(path: Path, options: ReadOptions) -> Table:
    content = read_bytes(path)
    if content.startswith(b"PAR1\x15"):
        return read_parquet(content)
    if content.startswith((b"ARROW1\0", b"\xff\xff\xff\xff")):
        return read_arrow(content)
    if content.startswith(b"PK\x03\x04"):
        return read_workbook(content, options)
    for start, refusal in _REFUSED.items():
        if re.match(start, content):
            raise InputError(refusal)

    file = decode(content, options.encoding)
    head = file.open().read(2**16)
    if not head.strip() and len(head) < 2**16:
        raise InputError("It is empty. Give at least one text with its label.")
    named_json = plain_name(path).suffix.lower() in _JSON_SUFFIXES
    if looks_like_json(head) or (named_json and head.lstrip().startswith(("{", "[", "/", "#", "`"))):
        table = read_json(file, options.config)
    elif looks_like_fasttext(head):
        table = _read_fasttext(file, head, options)
    else:
        table = read_delimited(file, options)
    table.notes[:0] = file.notes
    return table


def _read_fasttext(file: TextFile, head: str, options: ReadOptions) -> Table:
    if has_separator(head):
        # If it is no well-formed table, the separators after the first are part of the texts.
        with suppress(InputError):
            return read_delimited(file, options)
    return read_fasttext(file)
