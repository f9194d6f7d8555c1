import pytest

from tests.agent.rig import KeeperRig


@pytest.fixture
def keeper(tmp_path):
    with KeeperRig(tmp_path) as rig:
        yield rig


@pytest.fixture(params=["linux", "portable"])
def either_keeper(request, tmp_path, monkeypatch):
    if request.param == "portable":
        monkeypatch.setenv("TREADLE_PORTABLE", "1")
    with KeeperRig(tmp_path) as rig:
        yield rig
