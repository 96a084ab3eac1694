"""JSON Lines, and JSON documents in the layouts that pandas, APIs and annotation tools write."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from adaptdel_bench.data.column_names import is_known_name
from adaptdel_bench.data.decoding import TextFile
from adaptdel_bench.data.table import Table, table_of_records
from adaptdel_bench.data.wording import listed
from adaptdel_bench.errors import InputError

# Not strict, so that a raw tab or line break inside a string is taken as it is.
_DECODER = json.JSONDecoder(strict=False)
_BETWEEN_VALUES = re.compile(r"[\s,\ufeff\x1e\x1a]*")


def looks_like_json(head: str) -> bool:
    """Stricter than the first character, since the first text of a CSV file may start with a bracket."""
    return (
        re.match(r'\s*(\[\s*)*\{\s*["}]|\s*\[\s*(\[\s*)?"[^"\n]*"\s*,|\s*\[\s*(\]\s*$|\[)', head) is not None
    )


def read_json(file: TextFile, key: str | None) -> Table:
    """`key` chooses among several lists of records in one document."""
    try:
        if _has_a_record_per_line(file):
            file.check_length()
            return table_of_records(_line_values(file))
        values = list(_values(file.open().read()))
        return _document_table(values[0], key) if len(values) == 1 else table_of_records(values)
    except RecursionError as error:
        raise InputError("Its JSON is nested too deeply. Give a flat list of records.") from error


def _has_a_record_per_line(file: TextFile) -> bool:
    lines = list(islice((line for line in file.open() if line.strip()), 2))
    try:
        return len([_DECODER.decode(line) for line in lines]) == 2
    except ValueError:
        return False


def _line_values(file: TextFile) -> Iterator[object]:
    for number, line in enumerate(file.open(), 1):
        try:
            yield _DECODER.decode(line)
        except ValueError:
            yield from _values(line.rstrip("\n"), first_line=number)


def _values(text: str, first_line: int = 1) -> Iterator[object]:
    position = 0
    while (gap := _BETWEEN_VALUES.match(text, position)) and gap.end() < len(text):
        try:
            value, position = _DECODER.raw_decode(text, gap.end())
        except ValueError as error:
            line = first_line - 1 + getattr(error, "lineno", 1)
            cause = getattr(error, "msg", str(error)).removesuffix(" at").removesuffix(" starting")
            raise InputError(f"Line {line} is not valid JSON ({cause}). Repair or remove it.") from error
        yield value


def _document_table(document: Any, key: str | None) -> Table:
    if isinstance(document, list):
        return table_of_records(document)
    if not isinstance(document, dict):
        raise InputError('It holds no records. Give a list of {"text": ..., "label": ...}.')
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        table = table_of_records(document["data"])
        if len(document["columns"]) == len(table.header):
            table.header = [name if isinstance(name, str) else "" for name in document["columns"]]
        return table
    lists = [name for name, value in document.items() if _is_list_of_records(value)]
    if lists:
        if len(lists) > 1 and key not in lists:
            raise InputError(f"It holds several lists of records: {listed(lists)}. Choose with --config.")
        chosen = key if key in lists else lists[0]
        table = table_of_records(document[chosen])
        table.notes.append(f"Read the records under {chosen!r}.")
        return table
    return table_of_mapping(document)


def table_of_mapping(mapping: dict[Any, Any]) -> Table:
    """Columns by name, texts by class, records by identifier, or one record."""
    values = list(mapping.values())
    names = [str(name) for name in mapping]
    named_columns = any(map(is_known_name, names))
    if values and all(isinstance(value, list | tuple) for value in values):
        if not named_columns and all(_all_prose(value) for value in values):
            table = table_of_records(
                {"text": text, "label": label} for label, texts in mapping.items() for text in texts
            )
            table.notes.append("Each key was taken as the class of the texts under it.")
            return table
        if len(set(map(len, values))) > 1:
            raise InputError(f"The lists under {listed(names)} differ in length. Give each text one label.")
        return Table(names, values)
    if values and all(isinstance(value, dict) for value in values):
        if not named_columns and any(is_known_name(str(name)) for name in values[0]):
            return table_of_records(values)
        if not named_columns and all(name.isdecimal() for name in names):
            return table_of_records(values)
        rows = dict.fromkeys(row for column in values for row in column)
        return Table(names, [[column.get(row) for row in rows] for column in values])
    return table_of_records([mapping])


def _is_list_of_records(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict | list)


def _all_prose(cells: list[object]) -> bool:
    """Whether these are texts. A column of labels repeats itself, or holds no sentence."""
    texts = [cell for cell in cells if isinstance(cell, str)]
    return (
        len(texts) == len(cells) and 2 * len(set(texts)) > len(texts) and any(" " in text for text in texts)
    )
