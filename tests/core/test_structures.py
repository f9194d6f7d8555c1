"""The lines, shapes, lanes and indexes against brute force, and a walk of the tables of life."""

import math
from random import Random

import pytest

from tests.core.dice import EFFORT
from treadle.core.cluster import Cluster
from treadle.core.lanes import UNLIMITED, Lanes
from treadle.core.line import Branch, Line
from treadle.core.lives import JOB_LIFE, NODE_LIFE, RUN_LIFE, Trigger
from treadle.core.node_index import looseness, tightness
from treadle.core.shapes import Form, Shapes, Where
from treadle.model.events import Caller, NodeJoined, RunExited, Snapshot, Submit
from treadle.model.jobs import ENDED_STATES, JobSpec, JobState, RunState
from treadle.model.nodes import NodeSpec, NodeState
from treadle.model.settings import Settings

seeds = pytest.mark.parametrize("seed", range(2 * EFFORT))


class Member(Branch):
    def __init__(self, shapes):
        super().__init__()
        self.shapes = self.offer = shapes

    def first(self, mask):
        self.offer = self.shapes
        return self if self.shapes & mask else None


@seeds
def test_a_line_finds_what_a_sorted_list_would(seed):
    random, line, members, longest = Random(seed), Line(), [], 0
    for step in range(6000):
        key, shape = (random.randrange(3), random.randrange(50), step), 1 << random.randrange(200)
        action, member = random.random(), random.choice(members) if members else None
        if member is None or action < (0.5 if step < 2500 else 0.05):
            members.append(member := Member(shape))
            line.add(member, key)
            member.announce(shape)
        elif action < 0.6:
            members.remove(member)
            line.remove(member)
        elif action < 0.85:
            line.move(member, key)
        else:
            member.shapes = shape
            member.announce(shape)
        members.sort(key=lambda each: each.key)
        longest = max(longest, len(members))
        mask = shape | 1 << random.randrange(200)
        matching = [each for each in members if each.shapes & mask]
        assert line.first(mask) is (matching[0] if matching else None)
        if members and step % 10 == 0:
            assert [each for each in line.offering(mask) if each.shapes & mask] == matching
            index = random.randrange(len(members))
            assert line.before(members[index]) is (members[index - 1] if index else None)
            assert (line.end(0), line.end(-1)) == (members[0], members[-1])
    assert longest > 24 * 24 and len(members) < 24  # Three levels of blocks came, and went.


def _amounts(random, lanes):
    return [random.choice([0, 1, 15, 16, 255, 256, 1000, random.randrange(1 << 20)]) for _ in lanes.names]


@seeds
def test_shapes_answer_as_each_shape_would(seed):
    random, lanes = Random(seed), Lanes(None)
    shapes, held, acquired = Shapes(lanes), [], 0
    for step in range(1200):
        if step == 500:
            lanes.pack({"disks": 1})
        if len(held) > 40 and random.random() < 0.55:
            shapes.release(held.pop(random.randrange(len(held))))
        else:
            duration, members = random.choice([math.inf, 1, 60, 3600]), random.choice([1, 1, 3])
            size = lanes.join(_amounts(random, lanes))
            held.append(shapes.acquire(Form(size, Where(), members, False, duration, False, False, 0, False, False))[0])
            acquired += 1
        room, seconds = (
            [amount * random.choice([1, 3, 500]) for amount in _amounts(random, lanes)],
            random.randrange(99),
        )
        fitting, whole = shapes.fitting(lanes.join(room)), shapes.within(shapes.all, lanes.join(room))
        in_time = shapes.ending_within(seconds)
        for shape in held:
            pairs = list(zip(lanes.split(shape.size), room, strict=True))
            assert shapes.by_index[shape.index] is shape
            assert bool(fitting & shape.bit) == all(need <= have for need, have in pairs)
            assert bool(whole & shape.bit) == all(need * shape.form.members <= have for need, have in pairs)
            assert bool(in_time & shape.bit) == (shape.form.duration <= seconds)
    assert len(shapes.by_index) < acquired / 3  # Bits were reused.


@seeds
def test_packed_amounts_behave_lane_by_lane(seed):
    random, lanes = Random(seed), Lanes(None)
    lanes.pack({"disks": 1})
    for _ in range(1000):
        one, other = ([random.choice([0, 1, 2, UNLIMITED - 1, UNLIMITED]) for _ in lanes.names] for _ in range(2))
        packed, pairs = (lanes.join(one), lanes.join(other)), list(zip(one, other, strict=True))
        assert lanes.fits(*packed) == all(a <= b for a, b in pairs)
        assert lanes.split(lanes.minus(*packed)) == [max(a - b, 0) for a, b in pairs]
        assert lanes.split(lanes.least(*packed)) == [min(pair) for pair in pairs]
        assert lanes.split(lanes.most(*packed)) == [max(pair) for pair in pairs]
        assert lanes.split(lanes.present(packed[0]) & packed[1]) == [b if a else 0 for a, b in pairs]


@seeds
def test_the_node_indexes_skip_no_node_that_has_room(seed):
    random, core = Random(seed), Cluster(Snapshot(settings=Settings()), 0)

    def size(most):
        return {"cpus": random.randint(1, most), "memory": random.randint(1, most) << 30, "gpus": random.randrange(3)}

    for number in range(150):
        core.apply(NodeJoined(0, NodeSpec(name=f"n{number}", total=size(8))))
    pool = core.default_pool
    for job in range(1, 100):
        core.apply(Submit(0, Caller("ann"), job, JobSpec(size=size(3), tasks=3)))
        core.schedule()
        core.apply(RunExited(0, random.choice(list(core.runs)), 0))
        wanted = core.lanes.pack(size(5))
        roomy = [node for node in core.nodes.values() if core.lanes.fits(wanted, node.room)]
        assert pool.by_room.tightest(wanted) is min(roomy, key=tightness, default=None)
        assert list(pool.by_room.tightest_first(wanted)) == sorted(roomy, key=tightness)
        assert list(pool.by_looseness.loosest_first(wanted)) == sorted(roomy, key=looseness)


def _reachable(table, start):
    reached = {start}
    for _ in table:
        reached |= {after for (before, _), after in table.items() if before in reached}
    return reached


@pytest.mark.parametrize(
    ("table", "first", "last"),
    [
        (JOB_LIFE, JobState.WAITING, ENDED_STATES),
        (RUN_LIFE, RunState.GRANTED, {RunState.ENDED}),
        (NODE_LIFE, NodeState.UP, set()),
    ],
)
def test_every_state_is_reached_and_only_the_last_are_dead_ends(table, first, last):
    states = set(type(first))
    assert _reachable(table, first) == states
    assert states - {before for before, _ in table} == last
    assert all(_reachable(table, state) >= (last or states) for state in states - last)


def test_what_the_world_can_do_at_any_time_is_in_the_tables():
    assert all((state, Trigger.END) in RUN_LIFE for state in set(RunState) - {RunState.ENDED})
    assert all((state, Trigger.KILL) in JOB_LIFE for state in set(JobState) - ENDED_STATES)
    assert all((s, t) in NODE_LIFE for s in NodeState for t in (Trigger.JOIN, Trigger.DISCONNECT, Trigger.LOSE))
    assert {trigger for table in (JOB_LIFE, RUN_LIFE, NODE_LIFE) for _, trigger in table} == set(Trigger)
