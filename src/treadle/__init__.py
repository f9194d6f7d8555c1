"""Treadle, a cluster resource manager. Start with `treadle.connect()`; docs/python.md is the guide."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from treadle.client.asynchronous import AsyncCluster, AsyncJob, connect_async
    from treadle.client.cluster import Cluster, connect
    from treadle.client.executor import Executor
    from treadle.client.executor_worker import TaskFailed
    from treadle.client.job import Job
    from treadle.client.local import LocalCluster
    from treadle.client.master import Master
    from treadle.client.pool.pool import NotReady, Pool
    from treadle.client.pool.roster import Worker, WorkerEvent, WorkerState
    from treadle.client.transport import Unreachable
    from treadle.model.errors import Forbidden, Invalid, NotFound, Refused, TreadleError
    from treadle.model.jobs import JobState

__all__ = [
    "AsyncCluster",
    "AsyncJob",
    "Cluster",
    "Executor",
    "Forbidden",
    "Invalid",
    "Job",
    "JobState",
    "LocalCluster",
    "Master",
    "NotFound",
    "NotReady",
    "Pool",
    "Refused",
    "TaskFailed",
    "TreadleError",
    "Unreachable",
    "Worker",
    "WorkerEvent",
    "WorkerState",
    "connect",
    "connect_async",
]

# Every process of Treadle imports this file, so a name's module is loaded only when the name is used.
_MODULES = {
    "Cluster": "client.cluster",
    "connect": "client.cluster",
    "Job": "client.job",
    "LocalCluster": "client.local",
    "Master": "client.master",
    "Unreachable": "client.transport",
    "Executor": "client.executor",
    "TaskFailed": "client.executor_worker",
    "JobState": "model.jobs",
    **dict.fromkeys(["AsyncCluster", "AsyncJob", "connect_async"], "client.asynchronous"),
    **dict.fromkeys(["NotReady", "Pool"], "client.pool.pool"),
    **dict.fromkeys(["Worker", "WorkerEvent", "WorkerState"], "client.pool.roster"),
    **dict.fromkeys(["Forbidden", "Invalid", "NotFound", "Refused", "TreadleError"], "model.errors"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'treadle' has no attribute {name!r}")
        return getattr(import_module(f"treadle.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted(__all__)
