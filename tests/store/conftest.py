from contextlib import closing

import pytest

from tests.postgres import Server
from treadle.store.store import Store


@pytest.fixture(scope="session")
def postgres():
    with Server() as server:
        yield server


@pytest.fixture
def path(tmp_path):
    return tmp_path / "store #1?" / "treadle.db"


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def location(request, path):
    """An empty database of each kind."""
    return path if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()


@pytest.fixture
def store(location):
    with closing(Store(location)) as opened:
        yield opened


@pytest.fixture
def file_store(path):
    with closing(Store(path)) as opened:
        yield opened
