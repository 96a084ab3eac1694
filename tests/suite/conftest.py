import pytest

from ..toys import write_reviews


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    return write_reviews(tmp_path_factory.mktemp("data") / "reviews")
