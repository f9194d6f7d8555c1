"""An admitted reservation has its capacity at its start, on a cluster that did not shrink."""

from collections import Counter
from contextlib import suppress
from random import Random

import pytest

from tests.core.dice import EFFORT
from treadle.core.cluster import Cluster
from treadle.model.errors import Refused
from treadle.sim.simulation import Simulation

SEEDS = 30 * EFFORT
GRACE = 10


def config(dice, preemption, guarantee):
    return f"""
        [scheduler]
        grace = {GRACE}
        preemption = {str(preemption).lower()}
        least_run_time = {dice.choice([0, 0, 500])}
        spread = {dice.choice(["true", "false"])}
        [[queue]]
        name = "plan"
        reservable = true
        guarantee = "{guarantee}%"
        {dice.choice(["", f'limit = "{guarantee}%"'])}
        [[queue]]
        name = "other"
        guarantee = "{100 - guarantee}%"
        preemptible = {dice.choice(["true", "true", "false"])}
        [[queue]]
        name = "spare"
    """


def size(dice):
    return {"cpus": dice.choice([1, 2, 3, 4, 6]), "gpus": dice.choice([0, 0, 1, 2])}


def disturb(sim, dice):
    keys = size(dice) | {"tasks": dice.randint(1, 6), "gang": dice.random() < 0.2, "no_preempt": dice.random() < 0.25}
    keys |= dice.choice([{}, {"duration": 150}, {"time_limit": dice.choice([30, 90, 400])}])
    if dice.random() < 0.15:
        keys["gpus"] = 0.3
    if dice.random() < 0.1 and not keys["gang"]:
        keys["master"] = {"cpus": 1}
    with suppress(Refused):
        sim.submit(dice.choice(["plan", "other", "spare"]), **keys)


def book(sim, dice, name):
    """With a job that needs all of it."""
    one, gang = size(dice), dice.randint(1, 3)
    start = sim.now + dice.choice([0, 5, 10, 50, 100, 200])
    keys = {"tasks": gang, "start": start, "end": start + dice.choice([60, 60, 400]), "duration": dice.choice([20, 60])}
    work = {"tasks": gang, "gang": dice.random() < 0.5, "duration": dice.choice([5, 1000])}
    try:
        with sim.together():
            [slot] = sim.reserve(name, **one, **keys).slots
            job = sim.submit(reservation=name, **one, **work)
    except Refused:
        return []
    assert start <= slot.start and slot.end <= keys["end"] and slot.tasks == gang
    return [(slot, job)]


def play(seed):
    dice = Random(seed)
    preemption = dice.random() < 0.75
    sim = Simulation(config(dice, preemption, 75), check=seed % 8 == 0, count=dice.randint(1, 4), cpus=8, gpus=4)
    promises, settings_changed = [], False
    for step in range(40):
        roll = dice.random()
        if roll < 0.45:
            disturb(sim, dice)
        elif roll < 0.8:
            promises += book(sim, dice, f"r{step}")
        elif roll < 0.83:
            sim.join(f"more{step}", cpus=8, gpus=4)
        elif roll < 0.86:
            with suppress(Refused):
                sim.configure(config(dice, dice.random() < 0.75, dice.choice([25, 50, 75])))
                settings_changed = True
        elif live := [job for job in sim.jobs if job.id in sim.core.jobs and not job.plan.spec.reservation]:
            sim.do("kill", dice.choice(live))
        sim.advance(dice.choice([0, 1, 7, 30]))
    restored = Cluster(sim.snapshot(), sim.now, default_memory=False)
    restored.schedule()
    assert [each.record for each in restored.diary.bookings.values()] == sim.snapshot().reservations
    sim.advance(700)
    return sim, promises, settings_changed


@pytest.mark.timeout(3600)
def test_an_admitted_reservation_has_its_capacity_at_its_start():
    seen = Counter()
    for seed in range(SEEDS):
        sim, promises, settings_changed = play(seed)
        for slot, job in promises:
            first = job.runs[: slot.tasks]
            assert [run.start for run in first] == [slot.start] * slot.tasks, (seed, job.name, slot)
            assert all(run.outcome != "preempted" or run.end >= slot.end for run in first), (seed, job.name, slot)
        for job in sim.jobs:
            taken = [run for run in job.runs if "had booked" in (run.message or "")]
            assert settings_changed or not (job.plan.spec.no_preempt and taken), (seed, job.name)
            seen["cleared"] += len(taken)
        seen["promises"] += len(promises)
    assert seen["promises"] > 3 * SEEDS and seen["cleared"] > SEEDS / 4


def book_in_parts(sim, dice, name):
    """In stages, or again and again; with one job for the first moment of each occurrence."""
    one, start = size(dice), sim.now + dice.choice([20, 50, 100])
    stages = [
        {"tasks": dice.choice([2, 4]), "gang_size": dice.choice([1, 2]), "duration": dice.choice([20, 40])}
        for _ in range(dice.randint(1, 3))
    ]
    keys = {"start": start, "end": start + 150, "order": dice.choice(["all", "any", "in-order", "no-gap"])}
    keys |= dice.choice([{}, {"every": 200, "times": 2}])
    try:
        return [(name, one, sim.reserve(name, **one, stage=stages, **keys).slots)]
    except Refused:
        return []


@pytest.mark.timeout(3600)
def test_each_stage_and_each_occurrence_has_its_capacity_at_its_start():
    """A job is submitted as late as the promise allows, for all the room that begins at one moment."""
    kept = 0
    # In the first five, another reservation or a later promise could get into the room.
    for seed in (7, 82, 187, 335, 387, *range(1000, 1000 + SEEDS // 10)):
        dice = Random(seed)
        sim = Simulation(config(dice, dice.random() < 0.75, 75), count=dice.randint(2, 4), cpus=8, gpus=4)
        for _ in range(4):
            disturb(sim, dice)
        sim.advance(1)
        due = Counter()
        booked = [each for number in range(4) for each in book_in_parts(sim, dice, f"r{number}")]
        sizes = {name: one for name, one, _ in booked}
        for name, _, slots in booked:
            for slot in slots:
                due[slot.start, name] += slot.tasks
        jobs = []
        for (start, name), tasks in sorted(due.items()):
            disturb(sim, dice)
            sim.advance(max(start - GRACE - sim.now, 0))
            jobs.append((start, sim.submit(reservation=name, **sizes[name], tasks=tasks, duration=5)))
        sim.advance(100)
        for start, job in jobs:
            assert len(job.runs) >= job.plan.spec.tasks, (seed, job.name)
            assert all(run.start <= start for run in job.runs[: job.plan.spec.tasks]), (seed, job.name, start)
        kept += len(jobs)
    assert kept > SEEDS
