import pytest

from tests.pools import places
from tests.spark.rig import LIGHT_JVM


@pytest.fixture(scope="session")
def _treadle_site(tmp_path_factory):
    with places.treadle_site(tmp_path_factory.mktemp("pools")) as site:
        yield site


@pytest.fixture(scope="session")
def _door(_treadle_site):
    return places.door_of(_treadle_site)


@pytest.fixture(scope="module")
def light_daemons():
    """They live too briefly to repay the optimising compiler."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("YARN_PEER_JVM", LIGHT_JVM)
        yield


@pytest.fixture(scope="module")
def _hadoop(tmp_path_factory, light_daemons):
    with places.real_hadoop(tmp_path_factory.mktemp("hadoop")) as place:
        yield place


def _enter(place, monkeypatch):
    for name in ("HADOOP_CONF_DIR", "YARN_CONF_DIR", "HADOOP_TOKEN_FILE_LOCATION", "HADOOP_USER_NAME"):
        monkeypatch.delenv(name, raising=False)
    for name, value in place.env.items():
        monkeypatch.setenv(name, value)
    return place


@pytest.fixture
def laptop(monkeypatch):
    return _enter(places.Place(env={"TREADLE_BACKEND": "local"}), monkeypatch)


@pytest.fixture
def native(_treadle_site, monkeypatch):
    return _enter(places.OnTreadle(_treadle_site), monkeypatch)


@pytest.fixture
def door(_door, monkeypatch):
    """Treadle, through YARN's protocols."""
    return _enter(_door, monkeypatch)


@pytest.fixture
def hadoop(_hadoop, monkeypatch):
    return _enter(_hadoop, monkeypatch)


@pytest.fixture(params=["laptop", "native", "door", places.HADOOP])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["native", "door", places.HADOOP])
def cluster(request):
    return request.getfixturevalue(request.param)
