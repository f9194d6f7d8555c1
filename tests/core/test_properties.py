"""What preemption, claims and gangs promise, over random clusters and workloads."""

import pytest

from tests.core.dice import EFFORT
from tests.core.workload import Workload

pytestmark = pytest.mark.timeout(300 * EFFORT)


@pytest.fixture(scope="module")
def findings():
    """For each workload, how often each case occurred and which promises were broken."""
    workloads = (Workload(seed).play() for seed in range(40 * EFFORT))
    return [(workload.seen, workload.breaches) for workload in workloads]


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
    assert [breaches[promise] for _, breaches in findings if promise in breaches] == []
    assert sum(seen[promise] for seen, _ in findings) >= 5


@pytest.mark.parametrize("case", ["several victims", "a gang is a victim", "a task waits for a job", "a master ends"])
def test_the_workloads_hold_the_hard_cases(findings, case):
    assert any(seen[case] for seen, _ in findings)
