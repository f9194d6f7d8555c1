"""Real agents that go away and come back."""

from contextlib import closing

import pytest

from tests.harness import Site, alive, eventually, kill_9, until_logged
from treadle.model.home import Home
from treadle.model.nodes import NodeChanges, NodeRecord, NodeSpec, NodeState
from treadle.store.store import Store


@pytest.mark.slow
def test_a_node_that_was_given_up_returns_and_its_runs_are_adopted_or_killed(tmp_path):
    with Site(tmp_path) as site:
        config = site.write("treadle.toml", 'scheduler = { node_timeout = "1s" }')
        site.start_manager("--config", config)
        site.start_agents("n")
        gate = site.gate()
        patient, stale = (
            site.cluster.submit(["sh", "-c", f"echo $$; {gate}; echo done"], retries=count) for count in (1, 0)
        )
        for job in (patient, stale):
            until_logged(job, "\n")
        pids = [int(job.logs()) for job in (patient, stale)]
        kill_9(site.agents["n"].pid)
        assert stale.wait() == 125 and "its agent was away" in stale.info.reason
        kill_9(site.manager.pid)  # What may be adopted is in the store too.
        site.start_manager()
        site.start_agents("n")
        eventually(lambda: not alive(pids[1]), "the stale run's death")
        assert alive(pids[0]) and patient.state == "running"
        gate.open()
        assert patient.wait() == 0
        assert [(run.attempt, run.outcome) for run in patient.runs()] == [(1, "succeeded")]
        assert patient.logs() == f"{pids[0]}\ndone\n"


@pytest.mark.slow
def test_status_and_nodes_say_that_expiry_is_paused(tmp_path):
    with Site(tmp_path) as site:
        site.home.mkdir(mode=0o700)
        with closing(Store(Home(site.home).store)) as store, store.transaction():
            for name in "abcdefghij":
                spec = NodeSpec(name=name, total={"cpus": 1})
                store.put_nodes({name: NodeRecord(spec=spec, changes=NodeChanges(), state=NodeState.UP)})
        site.start_manager()
        assert "Expiry is paused: 10 of 10 nodes" in site.treadle("status").stdout
        assert site.treadle("nodes").stdout.count("expiry is paused") == 10
        site.treadle("node", "remove", "a")
        assert "paused" not in site.treadle("status").stdout
