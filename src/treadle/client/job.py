"""A handle on one job."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Any, Final

import msgspec
from msgspec import structs

from treadle.client.transport import route
from treadle.model.api import (
    MOST_INPUT_BYTES,
    MOST_PAGE,
    End,
    Input,
    InputReply,
    JobChange,
    KillRequest,
    MasterToken,
    Missing,
    Output,
    RunPage,
    Stream,
    Why,
)
from treadle.model.errors import Refused, TreadleError
from treadle.model.escapes import unescape_bytes
from treadle.model.jobs import EXIT_TREADLE_FAILED, JobState, Launch, Note, RunRecord
from treadle.model.views import JobInfo

if TYPE_CHECKING:
    from subprocess import CompletedProcess

    from treadle.client.cluster import Cluster
    from treadle.client.launch import Command
    from treadle.client.master import Master
    from treadle.model.tasks import TaskRun

_ROWS_AT_ONCE: Final = MOST_PAGE // 5


def exit_status(info: JobInfo) -> int:
    """What a shell should see of an ended job: 0 only for success."""
    return 0 if info.state is JobState.SUCCEEDED else info.exit_code or EXIT_TREADLE_FAILED


class Job:
    """`info` is the job as last seen. `state` and `exit_code` look again, until it has ended."""

    def __init__(self, cluster: "Cluster", info: JobInfo) -> None:
        self.id = info.id
        self.info = info
        self._cluster = cluster
        self._transport = cluster.transport
        self._input_sent = 0

    def __repr__(self) -> str:
        return f"<Job {self.id} {self.info.name!r} {self.info.state}>"

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def state(self) -> JobState:
        return (self.info if self.info.ended else self.refresh()).state

    @property
    def exit_code(self) -> int | None:
        return (self.info if self.info.ended else self.refresh()).exit_code

    def refresh(self, *, ongoing: bool = False) -> JobInfo:
        """With `ongoing`, it is as patient as a wait, and does not start a local cluster that was stopped."""
        self.info = self._transport.call("GET", route("jobs", self.id), JobInfo, ongoing=ongoing)
        return self.info

    def wait(self, timeout: float | None = None, on_progress: Callable[[JobInfo], None] | None = None) -> int:
        """The exit status, once the job has ended. See `Cluster.wait`."""
        report = (lambda infos: on_progress(infos[0])) if on_progress else None
        self._cluster.wait([self], timeout, report)
        return exit_status(self.info)

    def why(self, estimate: bool = True) -> Why:
        return self._transport.call("GET", route("jobs", self.id, "why", estimate=None if estimate else "false"), Why)

    def timeline(self) -> list[Note]:
        return self._transport.call("GET", route("jobs", self.id, "timeline"), list[Note])

    def launch(self) -> Launch:
        """The command, environment and folder."""
        sent = self._transport.call("GET", route("jobs", self.id, "launch"), Launch)
        return structs.replace(
            sent,
            command=tuple(map(unescape_bytes, sent.command)),
            env={unescape_bytes(name): unescape_bytes(value) for name, value in sent.env.items()},
            cwd=sent.cwd and unescape_bytes(sent.cwd),
        )

    def runs(self, task: int | None = None, *, ongoing: bool = False) -> list[RunRecord]:
        """Every try of every task, or of one, in the order of their starts."""
        path = partial(route, "jobs", self.id, "runs", task=task, limit=_ROWS_AT_ONCE)
        pages = self._transport.pages(lambda mark: path(after=mark), RunPage, ongoing=ongoing)
        return [run for page in pages for run in page.runs]

    def tasks(self, state: str | None = None, limit: int | None = None) -> list["TaskRun"]:
        """The runs, each with its task's value. With `state`, only the tasks whose last run is in that state."""
        from treadle.model.tasks import TaskPage, TaskRun

        path = partial(route, "jobs", self.id, "tasks", state=state, limit=_ROWS_AT_ONCE)
        pages = self._transport.pages(lambda mark: path(after=mark), TaskPage)
        found = islice((task for page in pages for task in page.tasks), limit)
        return [TaskRun(task.run, task.value and unescape_bytes(task.value)) for task in found]

    def logs(
        self, task: int | None = None, *, stream: Stream | None = None, tail: int | None = None, failed: bool = False
    ) -> str:
        """What has been written so far, as text: both streams, unless one is named. `output` gives the bytes."""
        pieces = []
        for piece in self.output(task, stream=stream, tail=tail, failed=failed):
            if isinstance(piece, Missing):
                raise Refused(piece.message)
            pieces.append(piece.data)
        return b"".join(pieces).decode(errors="replace")

    def output(
        self,
        task: int | None = None,
        *,
        follow: bool = False,
        stream: Stream | None = None,
        tail: int | None = None,
        failed: bool = False,
        grouped: bool = False,
    ) -> Iterator[Output | Missing]:
        """Each byte once. With `follow`, it waits for the start and goes on until the job ends.

        Runs that write at once are mixed, unless `grouped`.
        """
        seen: dict[tuple[int, Stream], int] = {}
        missing: set[int] = set()
        grows = follow and not self.info.ended

        def ask() -> tuple[str, None]:
            # After a cut, a follower goes on from `seen`: by then, the last lines may begin beyond that point.
            lines = None if grows and seen else tail
            query = {"task": task, "stream": stream, "tail": lines, "failed": failed, "follow": follow}
            return route("jobs", self.id, "logs", **query, grouped=grouped), None

        with self._lending(follow and self._transport.endpoint.in_task):
            for frame in self._transport.stream("GET", ask):
                if isinstance(frame, End):
                    self.info = frame.jobs[0]
                elif isinstance(frame, Missing) and frame.run not in missing:
                    missing.add(frame.run)
                    yield frame
                elif isinstance(frame, Output):
                    known = max(seen.setdefault((frame.run, frame.stream), frame.offset) - frame.offset, 0)
                    if known < len(frame.data):
                        seen[frame.run, frame.stream] = frame.offset + len(frame.data)
                        yield structs.replace(frame, offset=frame.offset + known, data=frame.data[known:])

    def send_input(self, data: bytes | str = b"", eof: bool = False, offset: int | None = None) -> bool:
        """Feeds the first task of a job submitted with `stdin=True`, once it runs. False: it takes no more.

        The bytes follow those last sent through this handle, unless `offset` gives their place in the whole input.
        """
        data = data.encode() if isinstance(data, str) else data  # The manager would take text for base64.
        self._input_sent = self._input_sent if offset is None else offset
        path = route("jobs", self.id, "stdin")
        for start in range(0, max(len(data), 1), MOST_INPUT_BYTES):
            piece = data[start : start + MOST_INPUT_BYTES]
            body = Input(data=piece, eof=eof and start + len(piece) == len(data), offset=self._input_sent)
            if not self._transport.call(
                "POST", path, InputReply, body, repeatable=True, ongoing=True, timeout=None
            ).open:
                return False
            self._input_sent += len(piece)
        return True

    def exec(
        self,
        command: "Command",
        task: int | None = None,
        *,
        env: dict[str, str] | None = None,
        input: bytes | str = b"",
    ) -> "CompletedProcess[str]":
        """Runs a command inside a live task, and returns when that command has ended."""
        from treadle.client.visit import run_inside

        return run_inside(
            self._transport, self.id, command, task, env, input.encode() if isinstance(input, str) else input
        )

    def kill(self, grace: float | None = None) -> JobInfo:
        """Its tasks get SIGTERM, and are killed `grace` seconds later. Returns at once."""
        return self._act("kill", KillRequest(grace=grace))

    def retry(self, /, **options: object) -> JobInfo:
        """Runs again the tasks that did not succeed, with these options of `submit` changed."""
        return self._act("retry", self._change(options))

    def update(self, /, **options: object) -> JobInfo:
        return self._act("update", self._change(options))

    def hold(self) -> JobInfo:
        return self._act("hold")

    def release(self) -> JobInfo:
        return self._act("release")

    def suspend(self) -> JobInfo:
        return self._act("suspend")

    def resume(self) -> JobInfo:
        return self._act("resume")

    def master(self) -> "Master":
        """Makes this program the master of a job that was submitted with `master={"unmanaged": True}`."""
        from treadle.client.master import Master

        granted = self._transport.call("POST", route("jobs", self.id, "master-token"), MasterToken, repeatable=True)
        return Master(self._cluster.transport_with(granted.token))

    def _act(self, action: str, body: object = None) -> JobInfo:
        self.info = self._transport.call("POST", route("jobs", self.id, action), JobInfo, body)
        return self.info

    def _change(self, options: dict[str, object]) -> JobChange:
        old = self.refresh().spec
        new = self._cluster.make_spec(options, old)
        changed: dict[str, Any] = {
            name: value for name, value in structs.asdict(new).items() if value != getattr(old, name)
        }
        return JobChange(spec=msgspec.to_builtins(changed))

    @contextmanager
    def _lending(self, wanted: bool) -> Iterator[None]:
        """A task that follows a job waits for it, and must give up its slot as in `wait`."""
        if not wanted:
            yield
            return

        def wait() -> None:
            with suppress(TreadleError):  # The follower meets the same error, and reports it.
                self._cluster.wait([self.id])

        waiter = threading.Thread(target=wait, daemon=True)
        waiter.start()
        yield
        waiter.join()
