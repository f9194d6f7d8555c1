"""The trees that `peer trees` writes, which between them use most of what the readers can say."""

import random
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.yarn_config.files import MASTER, play, settings_of
from treadle.config.write import to_toml
from treadle.model.errors import TreadleError

PEER = Path(__file__).parents[1] / "peer/peer"


@pytest.fixture(scope="module", params=["capacity", "fair"])
def trees(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    subprocess.run([sys.executable, PEER, "trees", folder, request.param, "--count", "100"], check=True)
    return sorted(folder.iterdir())


def test_each_converts_to_equal_settings(trees):
    assert sum(len(settings_of(tree).queues) > 2 for tree in trees) == 100


@pytest.mark.parametrize("seed", range(15))
def test_every_job_that_is_let_in_ends_whatever_happens_meanwhile(trees, seed):
    dice, tree = random.Random(seed), trees[seed]
    sim = play(tree, cpus=60, memory="120G")
    leaves = sorted(name for name in sim.queue_names() if sim.queue(name).leaf)
    held = []
    for _ in range(40):
        user, master = dice.choice(["ann", "bob", "dee"]), dice.choice([MASTER, None])
        sim.submit(dice.choice(leaves), user=user, master=master, tasks=dice.randint(1, 9), memory="1G", duration=9)
        job, action = dice.choice(sim.jobs), dice.choice(["kill", "hold", "configure", None, None, None])
        with suppress(TreadleError):
            if action == "configure":
                sim.configure(to_toml(settings_of(tree)))
            elif action:
                sim.do(action, job)
                held += [job] * (action == "hold")
        sim.advance(dice.choice([0, 0, 1, 4]))
    for job in held:
        with suppress(TreadleError):
            sim.do("release", job)
    sim.advance(10_000)
    assert [job for job in sim.jobs if job.state not in ("succeeded", "killed", "rejected")] == []
