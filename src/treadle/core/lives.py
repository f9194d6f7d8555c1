"""The lives of jobs, runs and nodes. A pair that is not in a table cannot happen."""

from collections.abc import Mapping
from enum import StrEnum
from typing import Final

from treadle.model.jobs import JobState, Outcome, RunState
from treadle.model.nodes import NodeState


class Trigger(StrEnum):
    START = "start"
    REQUEUE = "requeue"
    SUSPEND = "suspend"
    REST = "rest"
    RESUME = "resume"
    STOP = "stop"
    END = "end"
    SUCCEED = "succeed"
    FAIL = "fail"
    KILL = "kill"
    JOIN = "join"
    DISCONNECT = "disconnect"
    LOSE = "lose"


# Every grant tests these, and looking a member up on its enum costs more than all else in the test.
JOB_RUNNING: Final = JobState.RUNNING
JOB_SUSPENDED: Final = JobState.SUSPENDED
RUN_GRANTED: Final = RunState.GRANTED
RUN_RUNNING: Final = RunState.RUNNING
SUCCESS: Final = Outcome.SUCCEEDED

JOB_LIFE: Final[Mapping[tuple[JobState, Trigger], JobState]] = {
    (JobState.WAITING, Trigger.START): JobState.RUNNING,
    (JobState.WAITING, Trigger.SUCCEED): JobState.SUCCEEDED,  # An unmanaged master that needed no task.
    (JobState.WAITING, Trigger.FAIL): JobState.FAILED,
    (JobState.WAITING, Trigger.KILL): JobState.KILLED,
    (JobState.RUNNING, Trigger.REQUEUE): JobState.WAITING,
    (JobState.RUNNING, Trigger.SUSPEND): JobState.SUSPENDED,
    (JobState.RUNNING, Trigger.SUCCEED): JobState.SUCCEEDED,
    (JobState.RUNNING, Trigger.FAIL): JobState.FAILED,
    (JobState.RUNNING, Trigger.KILL): JobState.KILLED,
    (JobState.SUSPENDED, Trigger.RESUME): JobState.RUNNING,
    (JobState.SUSPENDED, Trigger.REQUEUE): JobState.WAITING,
    (JobState.SUSPENDED, Trigger.SUCCEED): JobState.SUCCEEDED,  # Its last task had exited before the signal came.
    (JobState.SUSPENDED, Trigger.FAIL): JobState.FAILED,
    (JobState.SUSPENDED, Trigger.KILL): JobState.KILLED,
}

RUN_LIFE: Final[Mapping[tuple[RunState, Trigger], RunState]] = {
    (RunState.GRANTED, Trigger.START): RunState.RUNNING,
    (RunState.GRANTED, Trigger.END): RunState.ENDED,
    (RunState.RUNNING, Trigger.REST): RunState.RESTING,
    (RunState.RUNNING, Trigger.SUSPEND): RunState.SUSPENDED,
    (RunState.RUNNING, Trigger.STOP): RunState.STOPPING,
    (RunState.RUNNING, Trigger.END): RunState.ENDED,
    (RunState.RESTING, Trigger.RESUME): RunState.RUNNING,
    (RunState.RESTING, Trigger.SUSPEND): RunState.SUSPENDED,
    (RunState.RESTING, Trigger.STOP): RunState.STOPPING,
    (RunState.RESTING, Trigger.END): RunState.ENDED,
    (RunState.SUSPENDED, Trigger.RESUME): RunState.RUNNING,
    (RunState.SUSPENDED, Trigger.STOP): RunState.STOPPING,
    (RunState.SUSPENDED, Trigger.END): RunState.ENDED,
    (RunState.STOPPING, Trigger.END): RunState.ENDED,
}

NODE_LIFE: Final[Mapping[tuple[NodeState, Trigger], NodeState]] = {
    (NodeState.UP, Trigger.JOIN): NodeState.UP,
    (NodeState.UP, Trigger.DISCONNECT): NodeState.AWAY,
    (NodeState.UP, Trigger.LOSE): NodeState.DOWN,
    (NodeState.AWAY, Trigger.JOIN): NodeState.UP,
    (NodeState.AWAY, Trigger.DISCONNECT): NodeState.AWAY,
    (NodeState.AWAY, Trigger.LOSE): NodeState.DOWN,
    (NodeState.DOWN, Trigger.JOIN): NodeState.UP,
    (NodeState.DOWN, Trigger.DISCONNECT): NodeState.DOWN,
    (NodeState.DOWN, Trigger.LOSE): NodeState.DOWN,
}
