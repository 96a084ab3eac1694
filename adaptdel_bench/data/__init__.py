"""Users' files, folders, hub data sets and Python objects, read into labelled texts."""

from adaptdel_bench.data.checks import chance_warning, shared_texts
from adaptdel_bench.data.labelled import LabelledTexts
from adaptdel_bench.data.matching import match_labels
from adaptdel_bench.data.options import ReadOptions, parse_label_map
from adaptdel_bench.data.reading import has_split, read_data

__all__ = [
    "LabelledTexts",
    "ReadOptions",
    "chance_warning",
    "has_split",
    "match_labels",
    "parse_label_map",
    "read_data",
    "shared_texts",
]
