"""A handle for a job's master: the program that asks for tasks as it goes."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Self

from treadle.client.launch import LAUNCH_OPTIONS, Command, make_launch
from treadle.client.transport import ANSWER_TIMEOUT, Transport, route
from treadle.model.api import Cursor, FinishRequest, MasterNews, MasterPoll, ResizeRequest
from treadle.model.errors import Invalid, TreadleError
from treadle.model.jobs import MOST_PROGRESS_TEXT, AskSpec, JobProgress, JobState, Launch, RunRecord
from treadle.model.options import SIZE_OPTIONS, canonical_options, size_from_options
from treadle.model.views import JobInfo


class Master:
    """`ask`, `release`, `avoid` and `set_progress` take effect with the next `poll`, which must come within the lease.

    Leaving a `with` block finishes the job: as failed, if an exception is the cause.
    """

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self._cursor = Cursor()
        self._asks: dict[object, AskSpec] = {}
        self._releases: list[int] = []
        self._avoid: tuple[str, ...] | None = None
        self._progress: JobProgress | None = None
        self._finished = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        clean = is_clean_exit(error)
        try:
            if not self._finished:
                self.finish(succeeded=clean, message=None if clean else repr(error)[:1000])
        finally:
            self.transport.close()

    def ask(
        self,
        count: int,
        *,
        priority: int | None = None,
        request_id: int = 0,
        nodes: Mapping[str, int] | None = None,
        racks: Mapping[str, int] | None = None,
        strict: bool = False,
        partition: str | None = None,
        gang: bool = False,
        **size: object,
    ) -> None:
        """Wants `count` tasks beyond the grants seen. It replaces the ask of the same priority, request id and size."""
        amounts = size_from_options(canonical_options(size, SIZE_OPTIONS))
        self._asks[priority, request_id, frozenset(amounts.items())] = AskSpec(
            count=count,
            size=amounts,
            priority=priority,
            request_id=request_id,
            nodes=dict(nodes or {}),
            racks=dict(racks or {}),
            strict=strict,
            partition=partition,
            gang=gang,
        )

    def release(self, run: RunRecord | int) -> None:
        """Gives a grant back, or stops what was started in it."""
        self._releases.append(_run_id(run))

    def avoid(self, places: str | Sequence[str]) -> None:
        """The nodes and racks on which no more grants are wanted."""
        self._avoid = (places,) if isinstance(places, str) else tuple(places)

    def set_progress(self, percent: float, message: str = "") -> None:
        """For `treadle ls`. Every user can see the percentage."""
        self._progress = checked_progress(percent, message)

    def poll(self, wait: float = 0.0) -> MasterNews:
        """What has happened since the last poll. If nothing has, it waits for up to `wait` seconds."""
        asks = tuple(self._asks.values())
        body = MasterPoll(self._cursor, asks, tuple(self._releases), self._avoid, wait, self._progress)
        # Cleared first, or one ask that is refused would be refused again with every poll.
        self._asks, self._releases, self._avoid = {}, [], None
        try:
            news = self.transport.call(
                "POST", "/master/poll", MasterNews, body, repeatable=True, ongoing=True, timeout=wait + ANSWER_TIMEOUT
            )
        except TreadleError:
            if body.asks:  # A refused ask takes the whole poll with it, so the rest goes with the next.
                self._releases += body.release
                self._avoid = body.avoid if self._avoid is None else self._avoid
            raise
        self._cursor = news.cursor
        return news

    def start(self, grant: RunRecord | int, command: Command | Launch, **options: object) -> RunRecord:
        """Runs a command in a grant. The options are `env`, `clean_env`, `cwd`, `files` and `archives`."""
        given = canonical_options(options, LAUNCH_OPTIONS)
        launch = command if isinstance(command, Launch) else make_launch(command, given)
        if launch.files:
            from treadle.client.uploading import with_uploads

            launch = with_uploads(self.transport, launch)
        path = route("master", "runs", _run_id(grant), "start")
        return self.transport.call("POST", path, RunRecord, launch, repeatable=True, ongoing=True)

    def resize(self, run: RunRecord | int, **size: object) -> RunRecord:
        """What shrinks does so at once. What grows waits for room, and then comes in a poll's `changed`."""
        body = ResizeRequest(size_from_options(canonical_options(size, SIZE_OPTIONS)))
        path = route("master", "runs", _run_id(run), "resize")
        return self.transport.call("POST", path, RunRecord, body, repeatable=True, ongoing=True)

    def finish(self, succeeded: bool = True, message: str | None = None) -> JobInfo:
        """Ends the job, and stops the tasks that still run."""
        self._finished = True
        body = FinishRequest(JobState.SUCCEEDED if succeeded else JobState.FAILED, message)
        return self.transport.call("POST", "/master/finish", JobInfo, body, ongoing=True)


def is_clean_exit(error: BaseException | None) -> bool:
    return error is None or (isinstance(error, SystemExit) and not error.code)


def checked_progress(percent: float, message: str) -> JobProgress:
    if isinstance(percent, bool) or not isinstance(percent, Real) or not 0 <= float(percent) <= 100:
        raise Invalid(f"percent must be a number from 0 to 100, not {percent!r}.")
    line = " ".join(str(message).split()).encode(errors="replace").decode()
    return JobProgress(float(percent), line[:MOST_PROGRESS_TEXT])


def _run_id(run: RunRecord | int) -> int:
    return run.id if isinstance(run, RunRecord) else run
