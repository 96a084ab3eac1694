"""Parquet and Arrow, with the class names that Hugging Face stores in them."""

import json
from collections.abc import Callable
from typing import Any

from adaptdel_bench.data.table import Table, check_row_count, names_by_index
from adaptdel_bench.data.unpacking import check_size
from adaptdel_bench.errors import InputError, describe


def read_parquet(content: bytes) -> Table:
    import pyarrow
    import pyarrow.parquet

    def read() -> Any:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        check_row_count(file.metadata.num_rows)
        check_size(sum(file.metadata.row_group(i).total_byte_size for i in range(file.num_row_groups)))
        return file.read(use_threads=False)

    return _read(read)


def read_arrow(content: bytes) -> Table:
    import pyarrow.ipc

    open_ipc = pyarrow.ipc.open_file if content.startswith(b"ARROW1") else pyarrow.ipc.open_stream
    return _read(lambda: open_ipc(content).read_all())


def table_of_arrow(arrow: Any) -> Table:
    check_row_count(arrow.num_rows)
    flat = arrow.flatten()
    return Table(flat.column_names, [column.to_pylist() for column in flat.columns])


def _read(read: Callable[[], Any]) -> Table:
    import pyarrow

    try:
        arrow = read()
        table = table_of_arrow(arrow)
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"It is damaged or cut short ({describe(error)}). Copy it again.") from error
    stored = json.loads((arrow.schema.metadata or {}).get(b"huggingface", b"{}"))
    table.class_names = {
        column: names_by_index(feature["names"])
        for column, feature in stored.get("info", {}).get("features", {}).items()
        if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
    }
    return table
