"""Which columns hold the text and the label: as the user says, by their names, or by their content."""

from dataclasses import dataclass
from random import Random

from adaptdel_bench.data.cells import as_label, as_number, folded, is_blank
from adaptdel_bench.data.column_names import LABEL_NAMES, TEXT_NAMES, has_word, is_identifier
from adaptdel_bench.data.options import ReadOptions
from adaptdel_bench.data.table import Table
from adaptdel_bench.data.wording import listed, quoted
from adaptdel_bench.errors import InputError, unknown

_PROFILED_ROWS = 1000


@dataclass(frozen=True)
class Columns:
    text: tuple[int, ...]
    label: int
    notes: tuple[str, ...]


@dataclass(frozen=True)
class _Profile:
    """A column, judged by cells from all over it: files are often sorted by label."""

    index: int
    name: str
    filled: float
    distinct: int
    repeats: bool
    worded: bool
    length: float
    spaced: bool

    @property
    def title(self) -> str:
        return quoted(self.name) if self.name else str(self.index)

    @property
    def is_prose(self) -> bool:
        return self.worded and self.spaced and (not self.repeats or self.length > 30)


def choose_columns(table: Table, options: ReadOptions) -> Columns:
    profiles = [_profile(table, index) for index in range(len(table.columns))]
    text = [_asked(profiles, name, "--text-column") for name in options.text_column]
    asked_label = options.label_column
    label = None if asked_label is None else _asked(profiles, asked_label, "--label-column")
    if label in text:
        raise InputError("--text-column and --label-column name the same column. Change one of them.")

    def others() -> list[_Profile]:
        return [profile for profile in profiles if profile != label and profile not in text]

    label = label or _by_name(others(), LABEL_NAMES[:1], "label")
    if not text:
        # A column called "review" may hold a score, but one called "text" is believed.
        named = _by_name([other for other in others() if other.filled], TEXT_NAMES[:1], "text")
        named = named or _by_name([other for other in others() if other.worded], TEXT_NAMES, "text")
        text = [named or _text_by_content(others())]
    label = label or _by_name(others(), LABEL_NAMES, "label") or _label_by_content(others(), len(table))

    notes = []
    unused = [other.title for other in others() if other.filled]
    if unused or [folded(column.name) for column in (*text, label)] != ["text", "label"]:
        rest = f" Not used: {listed(unused)}." if unused else ""
        titles = " + ".join(column.title for column in text)
        notes.append(f"Text from column {titles}, labels from column {label.title}.{rest}")
    return Columns(tuple(column.index for column in text), label.index, tuple(notes))


def _profile(table: Table, index: int) -> _Profile:
    column = table.columns[index]
    rows = Random(0).sample(range(len(column)), min(len(column), _PROFILED_ROWS))
    sample = [column[row] for row in rows]
    filled = [cell for cell in sample if not is_blank(cell)]
    words = [cell.strip() for cell in filled if isinstance(cell, str) and as_number(cell) is None]
    distinct = len({as_label(str(cell)[:200]) for cell in filled})
    return _Profile(
        index=index,
        name=table.header[index],
        filled=len(filled) / max(len(sample), 1),
        distinct=distinct,
        repeats=distinct < len(filled) and distinct <= max(3, len(filled) / 2),
        worded=2 * len(words) > len(filled),
        length=sum(map(len, words)) / max(len(words), 1),
        spaced=2 * sum(map(_reads_as_words, words)) > len(words),
    )


def _reads_as_words(cell: str) -> bool:
    """Not an identifier, a link or a date. Chinese and Thai have no spaces."""
    return (" " in cell or not cell.isascii()) and 2 * sum(map(str.isalpha, cell[:80])) > len(cell[:80])


def _asked(profiles: list[_Profile], name: str, flag: str) -> _Profile:
    matches = [profile for profile in profiles if profile.name and profile.name == name]
    if not matches and name.isdecimal() and int(name) < len(profiles):
        return profiles[int(name)]
    matches = matches or [each for each in profiles if each.name and folded(each.name) == folded(name)]
    if len(matches) > 1:
        numbers = listed(str(match.index) for match in matches)
        raise InputError(f"Columns {numbers} are all named {name!r}. Give {flag} one of these numbers.")
    if not matches:
        raise unknown(flag, name, (" ".join(each.name.split()) or str(each.index) for each in profiles))
    return matches[0]


def _by_name(profiles: list[_Profile], tiers: tuple[set[str], ...], role: str) -> _Profile | None:
    for names in tiers:
        matches = [profile for profile in profiles if folded(profile.name) in names]
        if len(matches) > 1:
            raise _ambiguous(matches, role)
        if matches:
            return matches[0]
    return None


def _text_by_content(profiles: list[_Profile]) -> _Profile:
    worded = [each for each in profiles if each.worded and each.filled >= 0.5]
    prose = [each for each in worded if each.is_prose]
    candidates = prose or [each for each in worded if not each.repeats and not is_identifier(each.name)]
    candidates = candidates or worded
    if not candidates:
        raise InputError(f"No column holds text. Name it with --text-column: {_choices(profiles)}.")
    named = [each for each in candidates if has_word(each.name, TEXT_NAMES[0])]
    if len(named or candidates) == 1:
        return (named or candidates)[0]
    if len(profiles) == 2:
        # One of the two is the label, which is plain if it is far shorter or it alone repeats.
        shorter, longer = sorted(candidates, key=lambda each: each.length)
        if shorter.length * 2 < longer.length or (shorter.repeats and not longer.repeats):
            return longer
    raise _ambiguous(candidates, "text")


def _label_by_content(profiles: list[_Profile], rows: int) -> _Profile:
    filled = [each for each in profiles if each.filled > 0.2 and not is_identifier(each.name)]
    # A few rows cannot show that labels repeat.
    candidates = [each for each in filled if each.repeats] or (filled if rows <= 20 else [])
    candidates = [each for each in candidates if each.distinct > 1] or candidates
    if not candidates:
        rest = f" with --label-column: {_choices(profiles)}" if profiles else " `label`"
        raise InputError(f"No column holds class labels. Add one, or name it{rest}.")
    named = [each for each in candidates if any(has_word(each.name, names) for names in LABEL_NAMES)]
    if len(named or candidates) > 1:
        raise _ambiguous(candidates, "label")
    return (named or candidates)[0]


def _ambiguous(candidates: list[_Profile], role: str) -> InputError:
    repeat = ", or repeat it to join them" if role == "text" else ""
    return InputError(
        f"Several columns could be the {role}: {_choices(candidates)}. Choose with --{role}-column{repeat}."
    )


def _choices(profiles: list[_Profile]) -> str:
    return listed(f"{each.index} ({each.title})" if each.name else each.title for each in profiles)
