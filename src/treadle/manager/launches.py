"""What each run executes: checked on the way in, stored once, and looked up when an agent is told to start it."""

import re
from functools import lru_cache
from typing import Final
from weakref import WeakValueDictionary

from msgspec import msgpack, structs

from treadle.core.entities import Run
from treadle.model.api import MOST_REQUEST_BYTES, SECRET_VARIABLES, SubmitRequest, TooLarge
from treadle.model.arrays import Array
from treadle.model.containers import check_names
from treadle.model.errors import Invalid
from treadle.model.escapes import unescape_bytes
from treadle.model.fill import VALUE_VARIABLE, Template
from treadle.model.jobs import MASTER_TASK, Launch
from treadle.model.output_paths import check_own_files, check_pattern
from treadle.model.resources import CPUS
from treadle.model.uploads import ARCHIVE_ENDINGS, DIGEST_PATTERN, MOST_FILES
from treadle.store.history import JOB_LAUNCH
from treadle.store.store import Store
from treadle.store.values import PAGE

_CACHED: Final = 256
_MOST_VALUE_BYTES: Final = 100 << 10  # Linux takes 128 KiB in one argument or variable.


def checked_job_launch(request: SubmitRequest) -> Launch | None:
    launch, values, spec = request.launch, request.values, request.spec
    if not values and not (launch and launch.array):
        return launch and checked_launch(launch)
    if launch is None or launch.container or spec.master or (values and launch.array):
        raise Invalid("Values and arrays are for a plain command with no master. Give one of the two.")
    array = Array(launch.array) if launch.array else None
    count = array.count if array else len(values)
    if count != spec.tasks:
        raise Invalid(f"There are {count} values for {spec.tasks} tasks. Give as many of each.")
    if "\0" in unescape_bytes(" ".join(values)):
        raise Invalid("A value holds a NUL character, which no program can be given. Take it out.")
    for value in values:
        if len(value) > _MOST_VALUE_BYTES // 4 and len(value.encode()) > _MOST_VALUE_BYTES:
            raise TooLarge(f"{value[:60]!r}... is over 100 KiB, too long for an argument. Put it in a file.")
    plain = checked_launch(structs.replace(launch, array=None))
    Template(launch.command, appends=True).check(values)
    for pattern in filter(None, (launch.output, launch.error)):
        check_own_files(pattern, values, array)
    return structs.replace(plain, array=launch.array, each=bool(values))


def checked_launch(launch: Launch) -> Launch:
    """Without the variables that hold the submitter's tokens."""
    if launch.array or launch.each:
        raise Invalid("This launch has no values. Submit `values`, or `array`, with a job that has no master.")
    if not launch.command or not launch.command[0]:
        raise Invalid("The command is empty. Name a program to run.")
    for what, texts in (
        ("The command", launch.command),
        ("A variable", (*launch.env, *launch.env.values())),
        ("The folder", (launch.cwd or "",)),
        ("The output's path", (launch.output or "", launch.error or "")),
    ):
        if "\0" in unescape_bytes(" ".join(texts)):
            raise Invalid(f"{what} holds a NUL character, which no program can be given. Take it out.")
    for name in launch.env:
        if not name or "=" in name:
            raise Invalid(f"{name[:100]!r} cannot be a variable's name. A name is not empty, and holds no '='.")
    if launch.cwd and not launch.cwd.startswith("/"):
        raise Invalid(f"The folder {launch.cwd[:200]!r} is relative. Give its whole path.")
    for pattern in filter(None, (launch.output, launch.error)):
        check_pattern(pattern)
    _check_files(launch)
    try:  # One that cannot be sent would cut its node's link each time that the agent joins.
        size = len(msgpack.encode(launch))
    except OverflowError:
        raise Invalid("A number in the launch does not fit in 64 bits. Give a smaller one.") from None
    if size > MOST_REQUEST_BYTES:
        raise TooLarge("The command, script and environment are over 4 MiB together. Put large data in a file.")
    if SECRET_VARIABLES.isdisjoint(launch.env):
        return launch
    return structs.replace(
        launch, env={name: text for name, text in launch.env.items() if name not in SECRET_VARIABLES}
    )


def _check_files(launch: Launch) -> None:
    if launch.container and (launch.files or any(file.digest for file in launch.container.files)):
        raise Invalid("A container takes no uploads. Give `files` or `container`.")
    if len(launch.files) > MOST_FILES:
        raise TooLarge(f"A task may have {MOST_FILES} files, not {len(launch.files)}. Send a folder or an archive.")
    check_names(launch.files)
    for file in launch.files:
        source = file.source or file.name
        if not (re.fullmatch(DIGEST_PATTERN, file.digest) if file.digest else source.startswith("/")) or "\0" in source:
            raise Invalid(f"The file {file.name[:200]!r} needs an upload's `digest`, or a whole path as its `source`.")
        if file.unpack and not source.lower().endswith(ARCHIVE_ENDINGS):
            raise Invalid(f"The `source` of {file.name[:200]!r} must end in one of {' '.join(ARCHIVE_ENDINGS)}.")


class Launches:
    def __init__(self, store: Store) -> None:
        self._history = store.history
        self._in_use: WeakValueDictionary[tuple[int, int], Launch] = WeakValueDictionary()
        self._stored = lru_cache(_CACHED)(self._find)
        self._page = lru_cache(_CACHED)(store.values.page)
        self._array = lru_cache(_CACHED)(Array)

    def _find(self, job: int, run: int) -> Launch | None:
        """The links keep a job's launch for each of its nodes, and those must not each have a copy."""
        if (launch := self._in_use.get((job, run))) is None and (launch := self._history.launch(job, run)):
            self._in_use[job, run] = launch
        return launch

    def of(self, run: Run) -> Launch:
        own = run.job.spec.master is not None and run.task != MASTER_TASK
        launch = self._stored(run.job.id, run.id if own else JOB_LAUNCH)
        assert launch is not None, f"Run {run.id} of job {run.job.id} has no launch."
        return launch

    def value(self, job: int, task: int) -> str | None:
        launch = self._stored(job, JOB_LAUNCH)
        if launch and launch.array:
            return self._array(launch.array).value(task)
        return self._page(job, task // PAGE)[task % PAGE] if launch and launch.each else None

    def variables(self, run: Run) -> dict[str, str]:
        """These travel with the run's Start, so a node learns the values of its own tasks only."""
        launch, job = self.of(run), run.job.id
        value = self.value(job, run.task) if launch.each or launch.array else None
        found = {} if value is None else {VALUE_VARIABLE: value}
        if launch.slurm:
            name = str(job)
            if launch.array or (run.job.spec.tasks > 1 and not run.job.spec.one_per_node):
                number = int(value) if launch.array and value else run.task
                name = f"{job}_{number}"  # Scripts name scratch folders by it, so each task needs its own.
                found |= {"SLURM_ARRAY_JOB_ID": str(job), "SLURM_ARRAY_TASK_ID": str(number)}
                found["SLURM_ARRAY_TASK_COUNT"] = str(run.job.spec.tasks)
            found |= dict.fromkeys(("SLURM_JOB_ID", "SLURM_JOBID"), name)
            found |= dict.fromkeys(("SLURMD_NODENAME", "SLURM_JOB_NODELIST", "SLURM_NODELIST"), run.node.name)
            found["SLURM_JOB_NAME"] = run.job.spec.name
            found["SLURM_CPUS_ON_NODE"] = str(max(int(run.size.get(CPUS, 1)), 1))
        return found

    def takes_input(self, job: int) -> bool:
        launch = self._stored(job, JOB_LAUNCH)
        return launch is not None and bool(launch.stdin)

    def forget(self) -> None:
        """After a failed commit, the same ids may be given to other work."""
        self._in_use.clear()
        self._stored.cache_clear()
        self._page.cache_clear()
