"""A Dask cluster manager: the scheduler runs in this process, and the workers in a Pool."""

import asyncio
import json
import logging
import math
import os
import sys
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Final, Self

import dask
from dask.utils import parse_bytes
from distributed import Scheduler, Security, SpecCluster
from distributed.core import Status
from distributed.utils import NoOpAwaitable

from treadle.client.pool.pool import NotReady, Pool, backend_module, checked_count, chosen_backend, failure_from
from treadle.client.pool.roster import Worker, WorkerEvent, WorkerState
from treadle.client.pool.routes import address_facing
from treadle.model.jobs import MOST_PROGRESS_TEXT
from treadle.model.options import named_values, size_from_options
from treadle.model.resources import CPUS, GPUS, MEMORY

_PROGRAM_VARIABLE: Final = "TREADLE_DASK_WORKER"
_FOR_WORKERS: Final = ("require_encryption", "tls_ca_file", "tls_ciphers", "tls_worker_cert", "tls_worker_key")
_LEAVING_PATIENCE: Final = 10.0
_LIVE: Final = (WorkerState.WAITING, WorkerState.RUNNING)

log = logging.getLogger("treadle.dask")


class TreadleCluster(SpecCluster):  # type: ignore[misc]
    """Sizes are those of one worker. Options that are not named here go to the Pool; docs/pools.md has them all."""

    pool: Pool

    def __init__(
        self,
        n_workers: int = 0,
        *,
        cpus: float = 1,
        memory: str | None = None,
        gpus: float | None = None,
        backend: str | None = None,
        environment: str | os.PathLike[str] | None = None,
        python: str | os.PathLike[str] | None = None,
        host: str | None = None,
        dashboard_address: str | None = None,
        security: Security | bool = True,
        worker_options: Mapping[str, object] | None = None,
        scheduler_options: Mapping[str, object] | None = None,
        name: str = "dask",
        asynchronous: bool = False,
        loop: Any = None,
        silence_logs: int = logging.WARNING,
        **options: Any,
    ) -> None:
        backend = chosen_backend(backend)
        memory = memory or ("2G" if backend == "yarn" else None)  # Treadle's default follows the nodes; YARN has none.
        size = size_from_options({CPUS: cpus, MEMORY: memory, GPUS: gpus})
        if environment is not None:
            options["archives"] = [*options.get("archives", ()), f"{os.fspath(environment)}#environment"]
        python = python or (sys.executable if environment is None else "./environment/bin/python")
        self._command = [python, "-c", f"import os; exec(os.environ.pop('{_PROGRAM_VARIABLE}'))"]
        self._pool_options: dict[str, Any] = {"max_requeues": 30, "retries": 2, **options}
        self._pool_options |= {"backend": backend, "name": name, CPUS: cpus, MEMORY: memory, GPUS: gpus}
        self._worker_options = {
            "nthreads": max(math.ceil(size[CPUS]), 1),
            "memory_limit": size.get(MEMORY, "auto"),
            "resources": {"GPU": size[GPUS]} if size.get(GPUS) else None,
            **(worker_options or {}),
        }
        self._wanted = checked_count("n_workers", n_workers)
        self._failure: str | None = None
        self._has_dashboard = dashboard_address is not None
        if isinstance(security, bool):
            security = Security.temporary() if security else Security()
        scheduler = {
            "host": host or address_facing(backend_module(backend).hosts()),
            "port": 0,
            "protocol": "tls" if security.require_encryption else "tcp",
            "security": security,
            "dashboard": self._has_dashboard,
            "dashboard_address": dashboard_address or "127.0.0.1:0",
            **(scheduler_options or {}),
        }
        super().__init__(
            scheduler={"cls": Scheduler, "options": scheduler},
            worker={"options": self._worker_options},  # Only read, to turn cores and memory into workers.
            security=security,
            asynchronous=asynchronous,
            loop=loop,
            silence_logs=silence_logs,
        )

    def __enter__(self) -> Self:
        super().__enter__()
        return self

    async def __aenter__(self) -> Self:
        await super().__aenter__()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._failure = failure_from(error)
        self.close()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._failure = failure_from(error)
        await self._close()

    @property
    def plan(self) -> set[str]:
        return set(map(_name, self._live()))

    requested = plan

    def scale(self, n: int = 0, memory: str | None = None, cores: int | None = None) -> NoOpAwaitable | None:
        """Workers that go first hand their results to those that stay."""
        if memory is not None:
            n = max(n, math.ceil(parse_bytes(memory) / self._memory_per_worker()))
        if cores is not None:
            n = max(n, math.ceil(cores / self._threads_per_worker()))
        self._wanted = checked_count("The number of workers", n)
        self.loop.add_callback(self._correct_state)
        return NoOpAwaitable() if self.asynchronous else None

    scale_up = scale

    async def scale_down(self, workers: Iterable[str]) -> None:
        """For workers that have been retired."""
        for name in workers:
            self.pool.cancel(int(name.partition(".")[0]))
        self._wanted = len(self._live())

    def _live(self) -> list[Worker]:
        return [worker for worker in self.pool.workers if worker.state in _LIVE] if hasattr(self, "pool") else []

    async def _start(self) -> None:
        await super()._start()
        if not self._has_dashboard and "dashboard" in self.scheduler.services:
            self.scheduler.services.pop("dashboard").stop()  # Dask always opens it, and it asks nobody who they are.
            self.scheduler_info["services"].pop("dashboard", None)

    async def _correct_state_internal(self) -> None:
        async with self._lock:
            self._correct_state_waiting = None
            if self.status is not Status.running:
                return
            if not hasattr(self, "pool"):
                self.pool = await asyncio.to_thread(self._new_pool)
                self.pool.on_change(_warn_of_failure)
                if self._has_dashboard:  # The console links to it.
                    self.pool.set_progress(0, f"Dashboard: {self.dashboard_link}"[:MOST_PROGRESS_TEXT])
            wanted, joined = self._wanted, self.observed
            by_worth = sorted(self._live(), key=lambda worker: (_name(worker) not in joined, worker.index))
            if surplus := by_worth[wanted:]:
                await self.scheduler.retire_workers(names=list(map(_name, surplus)))
                for worker in surplus:
                    self.pool.cancel(worker.index)
            self.pool.scale(wanted)

    def _new_pool(self) -> Pool:
        settings = {
            "scheduler": self.scheduler.contact_address or self.scheduler.address,
            "security": {field: getattr(self.security, field) for field in _FOR_WORKERS},
            "options": self._worker_options,
            "script_folder": os.path.dirname(os.path.abspath(getattr(sys.modules["__main__"], "__file__", "prompt"))),
        }
        env = (
            _nanny_variables()
            | named_values("env", self._pool_options.get("env") or {})
            | {
                _PROGRAM_VARIABLE: Path(__file__).with_name("worker.py").read_text(),
                "TREADLE_DASK_SETTINGS": json.dumps(settings),
            }
        )
        self._pool_options["env"] = env
        return Pool(self._command, 0, **self._pool_options)

    async def _wait_for_workers(self, n_workers: int = 0, timeout: float | None = None) -> None:
        """Dask's own would wait for ever for workers that have failed."""
        await self._correct_state()
        waiting = asyncio.ensure_future(super()._wait_for_workers(n_workers, timeout))
        while not (await asyncio.wait([waiting], timeout=0.1))[0]:
            gone = [worker for worker in self.pool.workers if worker.state is WorkerState.FAILED]
            if len(self._live()) < n_workers <= self._wanted and (self.pool.over or gone):
                waiting.cancel()
                raise NotReady(self.pool.over or f"Dask's worker {gone[-1].index} failed: {gone[-1].reason}")
        waiting.result()

    async def _close(self) -> None:
        if hasattr(self, "pool") and not self.pool.over:
            # Workers that the scheduler still knew would try to hand their results to each other.
            for address in list(self.scheduler.workers):
                await self.scheduler.remove_worker(address, stimulus_id="cluster-closed", expected=True, close=False)
            # They go before the scheduler, which would log a traceback for each that is still connected.
            async with self._lock:
                self.pool.close(self._failure, wait=False)
                deadline = time.monotonic() + _LEAVING_PATIENCE
                while not self.pool.gone and time.monotonic() < deadline:
                    await asyncio.sleep(0.01)  # No thread can be started to wait while Python exits.
        try:
            await super()._close()
        finally:
            if hasattr(self, "pool"):
                self.pool.close(self._failure)


def _nanny_variables() -> dict[str, str]:
    """What Dask's nanny would give a worker. The pool stands in for it."""
    given = {**dask.config.get("distributed.nanny.pre-spawn-environ"), **dask.config.get("distributed.nanny.environ")}
    variables = {name: os.environ.get(name, str(value)) for name, value in given.items() if value is not None}
    # With seeds of their own, workers would disagree on `hash`, and on the order of a set.
    seed = os.environ.get("PYTHONHASHSEED", "")
    variables.setdefault("PYTHONHASHSEED", seed if seed.isdecimal() else "1")
    # What `dask.config.set` has changed, such as types and memory limits, must hold where the work is done.
    settings = {name: value for name, value in dask.config.config.items() if name not in ("scheduler", "shuffle")}
    plain = json.loads(json.dumps(settings, default=lambda _: None))
    return variables | {"DASK_INTERNAL_INHERIT_CONFIG": dask.config.serialize(plain)}


def _name(worker: Worker) -> str:
    """New with each run, since the scheduler may still count the last one."""
    return f"{worker.index}.{worker.requeues}"


def _warn_of_failure(event: WorkerEvent) -> None:
    if event.new is WorkerState.FAILED:
        log.warning("Dask's %s", event)
