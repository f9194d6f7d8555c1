"""A master that was told to stop has a grace, in which its tasks go on."""

import pytest

from treadle.model.events import Caller, FailAttempt, Rest, Tick, Wake


@pytest.mark.parametrize("cause", ["time limit", "failed attempt"])
def test_a_resting_task_still_wakes(cluster, cause):
    sim = cluster(cpus=2)
    sim.submit(master={"cpus": 1}, duration=1000, time_limit=60)
    core = sim.core
    (task,) = (run for run in core.runs.values() if run is not run.job.master_run)
    job, owner = task.job, Caller(task.job.user)
    core.apply(Rest(0, owner, job.id, task.id))
    core.apply(Wake(0, owner, job.id, task.id))
    core.apply(Tick(60) if cause == "time limit" else FailAttempt(0, owner, job.id, job.attempt))
    core.schedule()
    assert (job.master_run.state, task.state) == ("stopping", "running")
