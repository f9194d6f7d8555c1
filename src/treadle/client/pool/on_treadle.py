"""A pool as the unmanaged master of a Treadle job. As a program, it is what the pool's watchdog runs."""

import os
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Final
from urllib.parse import urlsplit

from msgspec import structs

from treadle.client.cluster import connect
from treadle.client.job import Job
from treadle.client.launch import make_launch
from treadle.client.master import Master
from treadle.client.pool.backend import ERROR_BYTES, Address, Cause, Ended, Granted, Killed, News, Order, Ring, Started
from treadle.client.transport import Transport
from treadle.client.uploading import with_uploads
from treadle.client.watchdog import Watchdog
from treadle.model.api import SubmitRequest
from treadle.model.errors import Forbidden, NotFound, Refused, TreadleError
from treadle.model.jobs import JobProgress, JobState, MasterSpec, Outcome, RunRecord
from treadle.model.views import JobInfo

LEASE: Final = 120.0
_ERROR_LINES: Final = 20


def hosts() -> list[str]:
    with connect() as cluster:
        manager = urlsplit(cluster.status().url)
        # Only a manager that serves TLS can have nodes elsewhere. Its own name may stand for loopback here.
        return [manager.hostname or "", *(node.name for node in cluster.nodes())] if manager.scheme == "https" else []


class Backend:
    pause = 20.0

    def __init__(self, order: Order, ring: Ring) -> None:
        self._launch = make_launch(order.command, {**order.surroundings, "port": True})
        self._cluster = connect()
        if order.archives:
            launch = structs.replace(self._launch, cwd=None, files=order.archives)
            self._launch = with_uploads(self._cluster.transport, launch)
        spec = structs.replace(order.job, master=MasterSpec(unmanaged=True, lease=LEASE))
        # With the launch, the manager keeps the archives however long the first worker waits.
        request = SubmitRequest(spec, self._launch if order.archives else None, key=os.urandom(16).hex())
        self._job = Job(self._cluster, self._cluster.transport.call("POST", "/jobs", JobInfo, request, repeatable=True))
        self.id = str(self._job.id)
        self._master = self._job.master()
        endpoint = self._master.transport.endpoint
        assert endpoint.token
        login = {"TREADLE_URL": endpoint.url, "TREADLE_TOKEN": endpoint.token.text()}
        self._watchdog = Watchdog([sys.executable, "-Pm", __name__], os.environ | login)
        self._watchdog.watch([self.id])
        self._asked = 0
        self._released: set[int] = set()
        threading.Thread(target=_ring_on_news, args=(Transport(endpoint), ring), daemon=True).start()

    def exchange(self, wanted: int, release: Sequence[int], progress: JobProgress | None) -> list[News]:
        if wanted or self._asked:
            self._master.ask(wanted)
        self._asked = wanted
        for grant in release:
            self._master.release(grant)
        self._released.update(release)
        if progress:
            self._master.set_progress(progress.percent, progress.message)
        try:
            news = self._master.poll()
        except (Refused, Forbidden) as refusal:
            raise self._explained(refusal) from None
        begun = [*news.changed, *news.stopping, *news.ended]
        return [
            *(Granted(run.id, run.node) for run in news.granted),
            *(Started(run.id, _host_and_port(run.address)) for run in begun if run.address),
            *(self._ending(run) for run in news.ended),
        ]

    def start(self, grant: int, variables: Mapping[str, str]) -> None:
        try:
            with suppress(NotFound, Refused):  # The grant or the job is over, as the next poll will tell.
                self._master.start(grant, structs.replace(self._launch, env=self._launch.env | dict(variables)))
        except Forbidden as refusal:  # Its token ends with the job.
            raise self._explained(refusal) from None

    def why(self) -> str:
        refusal = self._job.refresh().waiting_on
        return refusal.text if refusal else ""

    def finish(self, failure: str | None) -> None:
        try:
            if not self._job.info.reason:  # Or else it was ended for us, maybe with the whole cluster.
                with suppress(Refused, Forbidden):  # It has ended this very moment.
                    self._master.finish(failure is None, failure)
                self._job.wait()
            self._watchdog.dismiss()
        finally:
            self._master.transport.close()
            self._cluster.close()

    def _explained(self, refusal: TreadleError) -> TreadleError:
        with suppress(TreadleError):
            info = self._job.refresh(ongoing=True)
            if info.reason:
                kind = Refused if info.state is JobState.FAILED else Killed
                return kind(f"The pool's job, {self.id}, is over. {info.reason}")
        return refusal

    def _ending(self, run: RunRecord) -> Ended:
        detail, released = run.message or "", run.id in self._released
        self._released.discard(run.id)
        if run.outcome is Outcome.PREEMPTED:
            return Ended(run.id, Cause.PREEMPTED, run.exit_code, detail)
        if run.outcome not in (Outcome.SUCCEEDED, Outcome.FAILED):
            return Ended(run.id, Cause.LOST, run.exit_code, detail)
        if run.outcome is Outcome.FAILED and run.address is None and detail:
            return Ended(run.id, Cause.NOT_STARTED, run.exit_code, detail)
        if run.outcome is Outcome.FAILED and not released:
            with suppress(TreadleError):
                detail += "\n" + self._job.logs(run.task, stream="stderr", tail=_ERROR_LINES)[-ERROR_BYTES:]
        return Ended(run.id, Cause.EXITED, run.exit_code, detail)


def _host_and_port(address: str) -> Address:
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


def _ring_on_news(transport: Transport, ring: Ring) -> None:
    """With a cursor of its own, so that the pool's thread is never stuck in a long poll."""
    master = Master(transport)
    with suppress(TreadleError):
        while True:
            master.poll(wait=LEASE)
            ring()
    transport.close()
    ring()


if __name__ == "__main__":
    Master(connect().transport).finish(False, "Its program ended without closing the pool.")
