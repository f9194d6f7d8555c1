from contextlib import closing

import pytest

from tests.hadoop.folder import as_new, manager_on_folder
from tests.hadoop.rig import ME, Yarn
from tests.harness import PATIENCE, Site, kill_live_jobs

CONFIG = f"""
[scheduler]
grace = "20s"
locality_wait = "0s"

[hadoop]
proxy_users = {{ "{ME}" = {{ users = ["ann"], hosts = ["localhost"] }} }}

[[queue]]
name = "default"

[[queue]]
name = "small"
limit = {{ cpus = 3 }}
user_limit = {{ memory = "1G" }}
submitters = ["{ME}"]

[[queue]]
name = "owner"
guarantee = "100%"
"""


@pytest.fixture(scope="session")
def _two_nodes(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("yarn")) as site:
        site.start_manager("--config", site.write("treadle.toml", CONFIG))
        site.start_agents("n1", options=["--rack", "r1"])
        site.start_agents("n2", options=["--rack", "r2"])
        yield site
        assert "Traceback" not in (site.folder / "manager.log").read_text()


@pytest.fixture
def yarn(_two_nodes):
    """An idle cluster of two nodes, each of 2 CPUs and 4G."""
    with closing(Yarn.of(_two_nodes)) as made:
        yield made
    live = kill_live_jobs(_two_nodes.cluster)
    _two_nodes.cluster.wait(live, timeout=PATIENCE)


@pytest.fixture
def client(yarn):
    return yarn.client()


@pytest.fixture(scope="session")
def _on_folder(tmp_path_factory):
    with manager_on_folder(tmp_path_factory.mktemp("folder")) as site:
        yield site


@pytest.fixture
def bare(_on_folder):
    """A manager with no nodes, on a Hadoop folder that lists 127.0.0.1."""
    with as_new(_on_folder) as made:
        yield made
