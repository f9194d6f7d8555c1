"""What preemption, claims and gangs promise, over random clusters and workloads."""

import pytest

from tests.core.dice import EFFORT
from tests.core.workload import Findings, Workload

pytestmark = pytest.mark.timeout(120 * EFFORT)


@pytest.fixture(scope="module")
def findings():
    found = Findings()
    for seed in range(40 * EFFORT):
        Workload(seed, found).play()
    return found


@pytest.mark.parametrize(
    "promise",
    [
        "a kill is followed by a start",
        "victims are enough",
        "victims are fair game",
        "no victim could be spared",
        "a guarantee is never lost",
        "a guarantee is reclaimed",
        "preemption stops",
        "gangs are whole",
        "backfill delays no claim",
        "every job that fits starts",
        "idle room has a reason",
    ],
)
def test_property(findings, promise):
    assert findings.breaches.get(promise, []) == []
    assert findings.cases[promise] >= 5


@pytest.mark.parametrize("case", ["several victims", "a gang is a victim", "a task waits for a job", "a master ends"])
def test_the_workloads_hold_the_hard_cases(findings, case):
    assert findings.cases[case] > 0
