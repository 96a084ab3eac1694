"""What one cell means: blank, a number, a label or a text, however its format spells it."""

import re
import unicodedata
from decimal import Decimal

_NUMBER = re.compile(r"[+-]?(\d{1,30}(\.\d*)?|\.\d+)(e[+-]?\d{1,2})?", re.IGNORECASE)
_WHOLE_WITH_COMMA = re.compile(r"([+-]?\d+),0{1,2}")
# Spreadsheets write ="1" and '1 to keep a number as text, and (1) or 1- for a negative one.
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'([+-]?[\d.]+)""")
_ACCOUNTING_MINUS = re.compile(r"\(([\d.]+)\)|([\d.]+)-")
_FASTTEXT_PREFIX = re.compile(r"^__label__(?=\S+$)", re.IGNORECASE)
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u2060"))
_MINUS_SIGNS = dict.fromkeys(map(ord, "−–"), "-")


def is_blank(cell: object) -> bool:
    if isinstance(cell, str):
        return not cell or cell.isspace()
    return cell is None or (isinstance(cell, float) and cell != cell)


def as_number(spelling: str) -> Decimal | None:
    plain = spelling.strip().translate(_MINUS_SIGNS)
    if whole := _WHOLE_WITH_COMMA.fullmatch(plain):
        plain = whole[1]
    elif negative := _ACCOUNTING_MINUS.fullmatch(plain):
        plain = f"-{negative[1] or negative[2]}"
    return Decimal(plain) if _NUMBER.fullmatch(plain) else None


def as_label(cell: object) -> str:
    """One spelling for 1, 1.0 and "+1", and for True and "TRUE". A blank cell gives ""."""
    if is_blank(cell):
        return ""
    label = " ".join(unicodedata.normalize("NFC", str(cell)).translate(_INVISIBLE).split())
    if kept := _KEPT_AS_TEXT.fullmatch(label):
        label = kept[1] or kept[2] or ""
    label = _FASTTEXT_PREFIX.sub("", label)
    number = as_number(label)
    if number is not None:
        # "1.10" and "1.1" may be two sections of a taxonomy, so only whole numbers are respelled.
        return str(int(number)) if number == int(number) else label
    return label.lower() if label.lower() in ("true", "false") else label


def folded(name: str) -> str:
    """A name without its case and punctuation: `Review_Text` and `review text` agree."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))
