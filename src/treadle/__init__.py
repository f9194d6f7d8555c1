"""Treadle, a cluster resource manager. Start with `treadle.connect()`; docs/python.md is the guide."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from treadle.client.cluster import Cluster, connect
    from treadle.client.job import Job
    from treadle.client.local import LocalCluster
    from treadle.client.master import Master
    from treadle.client.transport import Unreachable
    from treadle.model.errors import Forbidden, Invalid, NotFound, Refused, TreadleError
    from treadle.model.jobs import JobState

__all__ = [
    "Cluster",
    "Forbidden",
    "Invalid",
    "Job",
    "JobState",
    "LocalCluster",
    "Master",
    "NotFound",
    "Refused",
    "TreadleError",
    "Unreachable",
    "connect",
]

# Every process of Treadle imports this file, so a name's module is loaded only when the name is used.
_MODULES = {
    "Cluster": "client.cluster",
    "connect": "client.cluster",
    "Job": "client.job",
    "LocalCluster": "client.local",
    "Master": "client.master",
    "Unreachable": "client.transport",
    "JobState": "model.jobs",
    **dict.fromkeys(["Forbidden", "Invalid", "NotFound", "Refused", "TreadleError"], "model.errors"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'treadle' has no attribute {name!r}")
        return getattr(import_module(f"treadle.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted([*globals(), *__all__])
