"""Any sequence of events keeps the invariants, and gives the grants of the naive scheduler.

`CORE_TEST_EFFORT=50 pytest tests/core` tries fifty times as many seeds.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.core.chaos import ACTIONS, Chaos, Crowd, Hasty, play
from tests.core.dice import EFFORT
from tests.core.rig import LIMITS
from treadle.model import events

pytestmark = pytest.mark.timeout(300 * EFFORT)
SEEDS = st.integers(0, 2**32)


class AnyEvents(RuleBasedStateMachine):
    """Each step has its own seed, so that a failure shrinks to the steps that matter."""

    @initialize(seed=SEEDS)
    def start(self, seed):
        self.chaos = Chaos(seed)

    @rule(action=st.sampled_from([name for name, weight in ACTIONS.items() for _ in range(weight)]), seed=SEEDS)
    def act(self, action, seed):
        self.chaos.dice.seed(seed)
        self.chaos.act(action)

    @rule(seed=SEEDS)
    def act_as_the_cluster_likes(self, seed):
        self.chaos.dice.seed(seed)
        self.chaos.act()

    def teardown(self):
        if hasattr(self, "chaos") and sys.exception() is None:
            self.chaos.wind_down()


def test_the_state_machine():
    run_state_machine_as_test(
        AnyEvents,
        settings=settings(
            max_examples=30 * EFFORT,
            stateful_step_count=60,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )


def test_long_stories_reach_every_event_limit_and_kind_of_grant():
    kinds = [kind for kind in vars(events).values() if isinstance(kind, type) and issubclass(kind, events.Event)]
    unplayed = (events.Tick, events.Slept, events.RunListens)
    unplayed += (events.Reserve, events.UpdateReservation, events.DeleteReservation)  # tests/reservations plays these.
    cases = [kind.__name__ for kind in kinds if not kind.__subclasses__() and kind not in unplayed]
    cases += [f"why {kind}" for kind in (*LIMITS, "task_room", "locality", "claim", "preemption", "back_off")]
    cases += [f"grant {how}" for how in ("to a claim", "beside a claim", "on a borrowed node", "to a gang", "to grow")]
    cases += ["grant of a GPU", "claim", "claim moved", "promise", "refused", "restart"]
    for seed in range(300 * EFFORT):
        seen = play(seed).seen
        cases = [case for case in cases if not seen[case]]
        if seed >= 50 * EFFORT and not cases:
            break
    assert cases == []


@pytest.mark.parametrize("seed", range(EFFORT))
def test_a_crowded_cluster(seed):
    assert play(seed, actions=40, kind=Crowd).seen["Submit"] > 24


@pytest.mark.parametrize("seed", range(10 * EFFORT))
def test_a_whole_pass_decides_as_single_steps_do(seed):
    assert play(seed, kind=Hasty).ledger.last_runs == play(seed).ledger.last_runs


def test_effects_do_not_depend_on_the_hash_seed():
    script = f"from tests.core.chaos import play\nfor seed in range({6 * EFFORT}): print(play(seed).ledger.journal)"
    journals = [
        subprocess.run(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": hash_seed},
            capture_output=True,
            check=True,
        ).stdout
        for hash_seed in ("1", "2")
    ]
    assert journals[0].count(b"RunRecord") > 100
    assert journals[0] == journals[1]
