"""A real manager's parts in this process, with a commit between any two rows of a list."""

import asyncio
from contextlib import closing, suppress

import pytest

from treadle.manager import listing, metrics, turns
from treadle.manager.identity import Identity, Kind
from treadle.manager.main import ManagerOptions
from treadle.manager.manager import Manager
from treadle.manager.term import Term
from treadle.model.api import Unavailable
from treadle.model.events import Caller, Configure, Hold, Kill, NodeJoined, RemoveNode, Submit
from treadle.model.jobs import JobSpec, JobState
from treadle.model.nodes import NodeSpec
from treadle.model.settings import QueueSettings, Settings
from treadle.store.history import JobFilter
from treadle.store.store import Store

ANN = Caller("ann", operator=True)
WHO = Identity(caller=ANN, kind=Kind.USER)


def with_queues(count):
    more = tuple(QueueSettings(name=f"root.q{number}") for number in range(count))
    return Configure(0, ANN, Settings(queues=Settings().queues + more))


@pytest.fixture
def beside(tmp_path, monkeypatch):
    """Gives what `read` does while `change` is made, on 30 nodes with 30 held jobs."""
    monkeypatch.setattr(turns, "TURN_SECONDS", -1)

    async def run(read, change):
        with closing(Store(tmp_path / "store/treadle.db")) as store:
            manager = Manager(ManagerOptions(tmp_path), store, Term(0), "http://127.0.0.1:9", "")

            def fill():
                manager.core.apply(with_queues(30))
                for number in range(1, 31):
                    manager.core.apply(NodeJoined(0, NodeSpec(name=f"n{number}", total={"cpus": 1, "gpus": 1})))
                    manager.core.apply(Submit(0, ANN, number, JobSpec(size={"cpus": 1})))
                    manager.core.apply(Hold(0, ANN, number))
                    store.add_submission(number, "ann", None, None)

            await manager.commits.change(fill)
            reading = asyncio.create_task(read(manager))
            await asyncio.sleep(0)
            with suppress(Unavailable):
                await manager.commits.change(lambda: change(manager))
            assert not reading.done(), "The commit waited for the whole list."
            try:
                return await reading
            finally:
                manager.commits.stop()

    return lambda read, change: asyncio.run(run(read, change))


def test_a_job_that_ends_meanwhile_is_not_listed_as_waiting_and_hides_no_older_ones(beside):
    def read(manager):
        return listing.job_page(manager, WHO, JobFilter(states=[JobState.WAITING]), 20)

    page = beside(read, lambda manager: manager.core.apply(Kill(0, ANN, 11)))
    assert ([job.id for job in page.jobs], page.next) == (list(range(30, 11, -1)), 11)


@pytest.mark.parametrize("read", [listing.nodes, listing.gpus, metrics.exposition])
def test_nodes_may_go_while_they_are_listed(beside, read):
    assert len(beside(read, lambda manager: manager.core.apply(RemoveNode(0, ANN, "n20")))) >= 29


def test_queues_may_go_while_they_are_listed(beside):
    found = beside(listing.queues, lambda manager: manager.core.apply(with_queues(20)))
    assert [queue.name for queue in found] == [queue.name for queue in with_queues(20).settings.queues]


def test_nothing_of_a_failed_commit_is_shown(beside):
    def fail(manager):
        manager.core.apply(RemoveNode(0, ANN, "n20"))
        raise OSError("The disk has failed.")

    with pytest.raises(Unavailable, match="reloaded"):
        beside(listing.nodes, fail)
