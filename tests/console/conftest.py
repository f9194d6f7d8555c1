import pytest

import treadle
from tests.harness import PATIENCE, Site, kill_live_jobs

CONFIG = """
queue = [{ name = "default", guarantee = "50%" }, { name = "other", guarantee = "50%", reservable = true }]
[scheduler]
grace = "1s"
"""


@pytest.fixture(scope="session")
def _shared_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("console")) as site:
        site.start_manager("--config", site.write("treadle.toml", CONFIG))
        site.start_agents("n1", options=["--shared-account"])
        yield site
        assert "A request failed" not in (site.folder / "manager.log").read_text()


@pytest.fixture
def shared(_shared_site):
    """An idle cluster with one node of two CPUs, which runs every user's jobs."""
    yield _shared_site
    cluster = _shared_site.cluster
    live = kill_live_jobs(cluster)
    cluster.wait(live, timeout=PATIENCE)
    cluster.resume_node("n1")


@pytest.fixture
def analyst(shared):
    """A user who is no administrator."""
    with treadle.connect(token=shared.cluster.create_token("analyst").token) as cluster:
        yield cluster
