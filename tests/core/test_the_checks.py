"""The invariants, the naive scheduler and the properties each notice a fault that is put in on purpose."""

import pytest

from tests.core.chaos import play
from tests.core.rig import Rig
from tests.core.workload import Workload
from treadle.core import claims, invariants, placement, trial
from treadle.core.accounts import Account, QueueShare
from treadle.core.pool import Pool
from treadle.model import events
from treadle.model.jobs import JobSpec
from treadle.model.nodes import NodeSpec
from treadle.model.settings import Settings


@pytest.fixture
def busy():
    rig = Rig(Settings())
    rig.apply(events.NodeJoined, NodeSpec(name="n", total={"cpus": 2, "gpus": 2}))
    rig.apply(events.Submit, events.Caller("ann"), 1, JobSpec(tasks=3, size={"gpus": 1}))
    rig.settle()
    return rig


@pytest.mark.parametrize(
    ("part", "field"),
    [
        (lambda core: core.nodes["n"], "used"),
        (lambda core: core.default_pool, "free"),
        (lambda core: core.default_pool.root, "waiting"),
        (lambda core: core.default_pool.shapes, "wanted"),
        (lambda core: core.jobs[1].main.stake.user, "cpus"),
        (lambda core: core.jobs[1], "next_task"),
        (lambda core: core.root.tally, "slots"),
    ],
)
def test_a_wrong_count_breaks_an_invariant(busy, part, field):
    invariants.check(busy.core)
    setattr(part(busy.core), field, getattr(part(busy.core), field) + 1)
    with pytest.raises(invariants.InvariantBroken):
        invariants.check(busy.core)


def test_a_change_with_no_effect_is_noticed(busy):
    busy.core.jobs[1].reason = "Nobody was told."
    with pytest.raises(AssertionError, match="in the core and as stored"):
        busy.check()


def _ties_to_the_latest(share, rank=QueueShare.rank):
    *need, turn = rank(share)
    return (*need, -turn)


@pytest.mark.parametrize(
    ("owner", "name", "fault", "complaint"),
    [
        (Pool, "gain", lambda pool, node: None, "The core rests, but could grant|the rules give"),
        (Account, "wake", lambda account: None, "The core rests, but could grant|the rules give"),
        (QueueShare, "rank", _ties_to_the_latest, "the rules give|overtook"),
        (placement, "tightness", placement.looseness, "the rules give"),
        (claims, "make_way", lambda *_: False, "which got no claim"),
    ],
)
def test_the_naive_scheduler_disagrees_with_a_faulty_core(monkeypatch, owner, name, fault, complaint):
    monkeypatch.setattr(owner, name, fault)
    with pytest.raises(AssertionError, match=complaint):
        for seed in range(100):
            play(seed)


def _puts_nothing_back(self, nodes, members, with_limits):
    return {node: self._seats(node) for node in nodes}


@pytest.mark.parametrize(
    ("owner", "name", "fault", "promise"),
    [
        (trial.Trial, "_put_back", _puts_nothing_back, "no victim could be spared"),
        (trial.Trial, "run", lambda self: None, "a guarantee is reclaimed"),
        (trial, "is_above", lambda *_: True, "a guarantee is never lost"),
    ],
)
def test_a_property_fails_with_faulty_preemption(monkeypatch, owner, name, fault, promise):
    monkeypatch.setattr(owner, name, fault)
    assert any(promise in Workload(seed).play().breaches for seed in range(100))
