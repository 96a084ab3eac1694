import json

import pytest

from adaptdel_bench.data import ReadOptions, read_data, shared_texts
from adaptdel_bench.errors import InputError


def test_users_files_give_their_known_readings(shared, pairs):
    readings = json.loads((shared / "user-files/EXPECTED.json").read_bytes())
    assert readings
    for name, expected in readings.items():
        path, options = shared / "user-files" / name, ReadOptions()
        if expected["ambiguous"]:
            with pytest.raises(InputError, match="--text-column"):
                read_data(path)
            options = ReadOptions(text_column=expected["text_column"])
        data, first = read_data(path, options), expected["first_record"]
        assert (len(data), data.label_counts()) == (expected["records"], expected["label_counts"]), name
        assert pairs(data)[0] == (first["text"], first["label"]), name


def test_a_folder_of_splits(shared):
    train, test = (read_data(shared / "data/ag_news", default_split=split) for split in ("train", "test"))
    assert (test.name, len(train)) == ("ag_news", 20_000)
    assert test.label_counts() == dict.fromkeys(["World", "Sports", "Business", "Sci/Tech"], 1900)
    assert len(shared_texts(train, test)) < 20
