import os

import pytest

from tests.harness import PATIENCE, Site, kill_live_jobs


@pytest.fixture(autouse=True, scope="session")
def _away_from_the_users_cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("TREADLE_")]:
            patch.delenv(name)
        patch.setenv("TREADLE_HOME", str(tmp_path_factory.mktemp("unused-home")))
        yield


@pytest.fixture
def site(tmp_path):
    """An empty home."""
    with Site(tmp_path) as fresh:
        yield fresh


@pytest.fixture(scope="session")
def _running_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("local")) as running:
        running.up(cpus=2)
        yield running


@pytest.fixture
def local(_running_site):
    """An idle local cluster of two CPUs and one queue, which earlier tests have used."""
    yield _running_site
    cluster = _running_site.cluster
    live = kill_live_jobs(cluster)
    cluster.wait(live, timeout=PATIENCE)
