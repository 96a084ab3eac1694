"""Excel workbooks."""

import io
import re
import warnings
from collections.abc import Iterator
from typing import Any

from adaptdel_bench.data.cells import is_blank
from adaptdel_bench.data.grid import Row, table_of_grid
from adaptdel_bench.data.options import ReadOptions
from adaptdel_bench.data.table import Table
from adaptdel_bench.data.wording import listed, quoted
from adaptdel_bench.errors import InputError, describe, unknown

# How a workbook spells control characters, such as the carriage return in a multi-line cell.
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")


def read_workbook(content: bytes, options: ReadOptions) -> Table:
    import openpyxl

    # openpyxl warns about styles and extensions, and raises whatever a damaged part makes its parsers raise.
    with warnings.catch_warnings(action="ignore"):
        try:
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheet = _choose_sheet(book.worksheets, options.config)
            table = table_of_grid(_rows(sheet), options, "row")
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"It is not a readable workbook ({describe(error)}). Save it again.") from error
    if len(book.worksheets) > 1:
        table.notes.insert(0, f"Read the sheet {sheet.title!r}. Choose another with --config.")
    return table


def _choose_sheet(sheets: list[Any], asked: str | None) -> Any:
    if asked is not None:
        for sheet in sheets:
            if sheet.title.casefold() == asked.casefold():
                return sheet
        raise unknown("sheet (--config)", asked, (sheet.title for sheet in sheets))
    tables = [sheet for sheet in sheets if sheet.sheet_state == "visible" and _holds_a_table(sheet)]
    if len(tables) > 1:
        titles = listed(quoted(sheet.title) for sheet in tables)
        raise InputError(f"Several sheets hold a table: {titles}. Choose with --config.")
    return (tables or sheets)[0]


def _holds_a_table(sheet: Any) -> bool:
    wide_rows = (number for number, row in _rows(sheet) if sum(not is_blank(cell) for cell in row) > 1)
    return next(wide_rows, None) is not None and next(wide_rows, None) is not None


def _rows(sheet: Any) -> Iterator[tuple[int, Row]]:
    # Some programs state a wrong size for the sheet, and openpyxl would stop there.
    sheet.reset_dimensions()
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        yield number, tuple(map(_as_typed, row))


def _as_typed(cell: object) -> str:
    if isinstance(cell, str):
        return _ESCAPED_CONTROL.sub(lambda match: chr(int(match[1], 16)), cell)
    return "" if cell is None else str(cell)
