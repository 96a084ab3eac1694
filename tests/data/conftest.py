import csv
import io

import pytest

from adaptdel_bench.data import ReadOptions, read_data

TEXTS = (
    "A café worth the trip, truly.",
    'He said "never again" and left',
    "Naïve but it’s charming; go | see",
    "First line\nsecond line",
    "Worth every £ of the ticket",
    "I want my money back",
    "Best film of 2019!",
    "So so so boring",
    "Loved every minute",
    "Awful acting, awful plot",
    "It's C:\\temp all over again",
    "Nothing happens for two hours",
)


@pytest.fixture
def rows():
    return list(zip(TEXTS, ["positive", "negative"] * 6, strict=True))


@pytest.fixture(scope="session")
def pairs():
    """Labelled texts as a list of (text, class name)."""
    return lambda data: [(t, data.label_names[i]) for t, i in zip(data.texts, data.labels, strict=True)]


@pytest.fixture(scope="session")
def as_csv():
    def write(rows, **dialect):
        out = io.StringIO()
        csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
        return out.getvalue()

    return write


@pytest.fixture
def read(tmp_path):
    """`read(content, name, **options)` saves a file and reads it."""

    def save_and_read(content, name="reviews.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_data(path, ReadOptions(**options))

    return save_and_read
