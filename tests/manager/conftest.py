from contextlib import closing, suppress

import pytest

from tests.manager.rig import ApiError, Rig

SHARED_CONFIG = """
admins = ["ops"]

[scheduler]
grace = "20s"

[[queue]]
name = "default"

[[queue]]
name = "team"
admins = ["lead"]

[[queue]]
name = "fifo"
order = "fifo"

[[queue]]
name = "single"
max_running_jobs = 1

[[queue]]
name = "owner"
guarantee = "100%"

[topology]
racks = { n1 = "rack-7" }
"""


@pytest.fixture
def rig(tmp_path):
    """Nothing is started yet."""
    with closing(Rig(tmp_path)) as made:
        yield made


@pytest.fixture(scope="session")
def shared_rig(tmp_path_factory):
    with closing(Rig(tmp_path_factory.mktemp("shared"))) as made:
        yield made.start(SHARED_CONFIG).start_agent(cpus=4).until_up()


@pytest.fixture
def cluster(shared_rig):
    """A manager with one node of 4 CPUs, and no live job."""
    yield shared_rig
    api = shared_rig.api
    for job in api.get("/jobs?state=waiting&state=running&state=suspended")["jobs"]:
        with suppress(ApiError):  # It may have ended meanwhile.
            api.post(f"/jobs/{job['id']}/kill", {"grace": 0})
        api.wait(job["id"])


@pytest.fixture
def api(cluster):
    return cluster.api
