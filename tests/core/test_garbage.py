"""What has ended is freed by reference counts alone, so a manager needs no full collection to get its memory back."""

import gc
from collections import Counter

import pytest

from tests.core.chaos import Chaos
from treadle.core.accounts import QueueShare, Stake, Tier, UserShare
from treadle.core.entities import Ask, Claim, Hold, Job, Node, Run
from treadle.core.queues import Queue
from treadle.sim.simulation import Simulation


@pytest.mark.parametrize("seed", range(3))
def test_ended_jobs_asks_runs_claims_and_nodes_are_in_no_cycle(seed, monkeypatch):
    cores = []  # One that a restart drops goes whole, cycles and all.
    rebuilt = Chaos.rebuilt
    monkeypatch.setattr(Chaos, "rebuilt", lambda self: cores.extend((self.core, rebuilt(self))) or cores[-1])
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        chaos = Chaos(seed)
        for _ in range(100):
            chaos.act()
        chaos.wind_down()
        gc.collect()
        kinds = (Job, Ask, Run, Claim, Hold, Node, Stake, UserShare, Tier)
        assert chaos.seen["grant"]
        assert not Counter(type(each).__name__ for each in gc.garbage if isinstance(each, kinds))
    finally:
        gc.set_debug(0)
        gc.garbage.clear()


def test_a_removed_queue_is_in_no_cycle():
    limits = 'limit = {cpus = 1}, max_running_jobs = 1, user_least_share = "50%"'
    sim = Simulation(f'queue = [{{name = "users", template = {{{limits}}}}}]', cpus=2)
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        sim.submit_many("users.ann", count=2, duration=1)
        sim.advance(86400)
        sim._last_runs.clear()
        assert "root.users.ann" not in sim.queue_names()
        gc.collect()
        assert not [each for each in gc.garbage if isinstance(each, Queue | QueueShare)]
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
