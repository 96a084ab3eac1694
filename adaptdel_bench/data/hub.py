"""Hugging Face data sets: on the hub, in a clone of a repository, or saved with `save_to_disk`."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from adaptdel_bench.data.arrow import table_of_arrow
from adaptdel_bench.data.source import WHOLE, Source
from adaptdel_bench.data.table import Table, check_row_count, names_by_index
from adaptdel_bench.errors import InputError, describe


def hub_source(name: str, config: str | None) -> Source:
    """`datasets` 4 and later run no loading scripts, so nothing from the hub is executed."""
    if not name:
        raise InputError("A name must follow hf:, as in hf:stanfordnlp/sst2.")
    import datasets

    with _explained("Check the name, --config and the network. For a local path, start with ./"):
        loaded = datasets.load_dataset(name, config)
    short = Path(name).resolve().name if Path(name).exists() else name
    return datasets_source(f"{short}/{config}" if config else short, loaded)


def is_repository(folder: Path) -> bool:
    """Whether a data set card says which files make each split."""
    card = folder / "README.md"
    return card.is_file() and bool(re.match(rb"(?s)---\r?\n(.*?\n)?configs:", card.read_bytes()))


def repository_source(folder: Path, config: str | None) -> Source:
    return hub_source(str(folder.resolve()), config)


def is_saved(folder: Path) -> bool:
    return (folder / "dataset_dict.json").is_file() or all(
        (folder / name).is_file() for name in ("state.json", "dataset_info.json")
    )


def saved_source(folder: Path) -> Source:
    import datasets

    with _explained("Save it again with save_to_disk."):
        return datasets_source(folder.resolve().name, datasets.load_from_disk(str(folder)))


def datasets_source(name: str, loaded: Any) -> Source:
    splits = loaded if isinstance(loaded, Mapping) else {WHOLE: loaded}
    return Source(name, {str(split): partial(table_of_dataset, each) for split, each in splits.items()})


def table_of_dataset(dataset: Any) -> Table:
    check_row_count(len(dataset))
    table = table_of_arrow(dataset.with_format("arrow")[:])
    table.class_names = {
        column: names_by_index(feature.names)
        for column, feature in dataset.features.items()
        if hasattr(feature, "names")
    }
    return table


@contextmanager
def _explained(fix: str) -> Iterator[None]:
    # `datasets` passes on the errors of its network, file-system and parsing libraries.
    try:
        yield
    except Exception as error:
        raise InputError(f"Cannot load the data set ({describe(error)}). {fix}") from error
