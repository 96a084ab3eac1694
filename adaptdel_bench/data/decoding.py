"""Bytes into lines of text, in the encoding that was given, declared or found."""

import codecs
import io
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from adaptdel_bench import limits
from adaptdel_bench.data.table import check_row_count
from adaptdel_bench.data.wording import quoted
from adaptdel_bench.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_LATIN = ("cp1252", "cp1250", "mac_roman", "cp850", "latin-1")
_OTHER_SCRIPTS = (
    *("cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp874"),
    *("gb18030", "big5", "cp932", "euc_jp", "cp949"),
)
_CHUNK_BYTES = 2**20
_ASCII = bytes(range(128))


@dataclass(frozen=True)
class TextFile:
    """The text stays encoded: one emoji would make a string of the whole file four times its size."""

    content: bytes
    encoding: str
    notes: tuple[str, ...] = ()

    def open(self) -> io.TextIOWrapper:
        """A stream in which every line ends in "\\n"."""
        return io.TextIOWrapper(io.BytesIO(self.content), self.encoding)

    def check_length(self, records: Iterable[object] | None = None) -> None:
        """Refuse too many records (by default, lines) before memory is spent on them. One may be a header."""
        if self.content.count(b"\n") > limits.MAX_ROWS:
            records = (line for line in self.open() if line.strip()) if records is None else records
            check_row_count(sum(1 for _ in islice(records, 1, limits.MAX_ROWS + 2)))


def decode(content: bytes, encoding: str | None) -> TextFile:
    # A byte-order mark outranks --encoding, which may be meant for other files of the same folder.
    if known := next((name for mark, name in _MARKS if content.startswith(mark)), encoding):
        return _checked(content, known)
    if wide := _unmarked_utf16(content):
        return _checked(content, wide)
    if b"\0" in content[:4096] and re.search(rb"[\x01-\x08]", content[:4096]):
        raise InputError("It is not text. Save it as CSV, JSON Lines, Parquet or .xlsx.")
    if _first_bad_line(content, "utf-8") is None:
        return TextFile(content, "utf-8")
    return _guessed(content)


def _checked(content: bytes, encoding: str) -> TextFile:
    try:
        TextFile(b"", encoding).open()
    except LookupError as error:
        raise InputError(f"Unknown --encoding {encoding!r}. Try utf-8, cp1252, cp1251 or gb18030.") from error
    if line := _first_bad_line(content, encoding):
        raise InputError(f"Line {line} is not valid {encoding}. Repair it, or name the right --encoding.")
    return TextFile(content, encoding)


def _first_bad_line(content: bytes, encoding: str) -> int | None:
    decoder = codecs.getincrementaldecoder(encoding)()
    for start in range(0, len(content), _CHUNK_BYTES):
        end = start + _CHUNK_BYTES
        try:
            decoder.decode(content[start:end], final=end >= len(content))
        except UnicodeError as error:
            return content.count(b"\n", 0, start + getattr(error, "start", 0)) + 1
    return None


def _unmarked_utf16(content: bytes) -> str | None:
    """In UTF-16, spaces and separators put zero bytes at every other position."""
    head = content[:4096]
    even, odd = head[0::2].count(0), head[1::2].count(0)
    if max(even, odd) < max(2, len(head) / 40, 10 * min(even, odd)):
        return None
    return "utf-16-be" if even > odd else "utf-16-le"


def _guessed(content: bytes) -> TextFile:
    lines = (line for line in io.BytesIO(content) if not line.isascii())
    sample = b"".join(islice(lines, 500))[:_CHUNK_BYTES]
    as_utf8 = sample.decode("utf-8", "replace")
    if len(re.findall(r"[^\x00-\x7f]", as_utf8)) >= 2 * as_utf8.count("\ufffd"):
        raise InputError(
            f"Line {_first_bad_line(content, 'utf-8')} is not valid UTF-8, though other text in the file is. "
            "Repair it, or name the right --encoding."
        )
    encoding = _latin_encoding(content, sample) if _is_latin(sample) else _other_encoding(content, sample)
    examples = re.findall(r"\w{0,15}[^\x00-\x7f]+\w{0,15}", sample[:2000].decode(encoding, "ignore"))[:3]
    shown = f", which gives {quoted(' '.join(examples))}" if examples else ""
    note = f"Not UTF-8, so read as {encoding}{shown}. If that is wrong, use --encoding."
    return TextFile(content, encoding, (note,))


def _is_latin(sample: bytes) -> bool:
    """Accents are scattered among ASCII letters. Other scripts come in runs."""
    in_runs = sum(map(len, re.findall(rb"[\x80-\xff]{4,}", sample)))
    return in_runs < 0.3 * len(sample.translate(None, _ASCII))


def _latin_encoding(content: bytes, sample: bytes) -> str:
    """Windows-1252, unless another code page makes clearly better words of the same bytes."""
    possible = [encoding for encoding in _LATIN if _first_bad_line(content, encoding) is None]
    oddities = {encoding: _oddities(sample.decode(encoding)) for encoding in possible}
    best = min(possible, key=oddities.__getitem__)
    return best if 3 * oddities[best] < oddities[possible[0]] else possible[0]


def _oddities(text: str) -> int:
    """Symbols inside words, capitals after small letters, and characters that prose hardly uses."""
    count = 0
    for match in re.finditer(r"[^\x00-\x7f]", text):
        character, at = match[0], match.start()
        before, after = text[at - 1 : at], text[at + 1 : at + 2]
        inside_word = before.isalpha() and after.isalpha()
        count += (
            (inside_word and not character.isalpha() and character not in "’´–—…\xa0\xad")
            or (before.islower() and character.isupper())
            or character in "ƒˆ˜¤¦¨¬¯¸¹³‡‰"
            or character < "\xa0"
            or "\u2200" <= character <= "\u25ff"
        )
    return count


def _other_encoding(content: bytes, sample: bytes) -> str:
    from charset_normalizer import from_bytes

    for match in from_bytes(sample, cp_isolation=list(_OTHER_SCRIPTS)):
        if _first_bad_line(content, match.encoding) is None:
            return match.encoding
    raise InputError("It is not UTF-8, and its encoding is unclear. Name it with --encoding, as in cp1251.")
