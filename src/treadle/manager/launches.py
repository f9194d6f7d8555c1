"""What each run executes: checked on the way in, stored once, and looked up when an agent is told to start it."""

from functools import lru_cache
from typing import Final

from msgspec import msgpack, structs

from treadle.core.entities import Run
from treadle.model.api import SECRET_VARIABLES, unescape_bytes
from treadle.model.errors import Invalid
from treadle.model.jobs import MASTER_TASK, Launch
from treadle.store.history import JOB_LAUNCH, History

_CACHED: Final = 256


def checked_launch(launch: Launch) -> Launch:
    """Without the variables that hold the submitter's tokens."""
    if not launch.command or not launch.command[0]:
        raise Invalid("The command is empty. Name a program to run.")
    for what, texts in (
        ("The command", launch.command),
        ("A variable", (*launch.env, *launch.env.values())),
        ("The folder", (launch.cwd or "",)),
    ):
        if "\0" in unescape_bytes(" ".join(texts)):
            raise Invalid(f"{what} holds a NUL character, which no program can be given. Take it out.")
    for name in launch.env:
        if not name or "=" in name:
            raise Invalid(f"{name[:100]!r} cannot be a variable's name. A name is not empty, and holds no '='.")
    if launch.cwd and not launch.cwd.startswith("/"):
        raise Invalid(f"The folder {launch.cwd[:200]!r} is relative. Give its whole path.")
    try:
        msgpack.encode(launch)  # One that cannot be sent would cut its node's link each time that the agent joins.
    except OverflowError:
        raise Invalid("A number in the launch does not fit in 64 bits. Give a smaller one.") from None
    if SECRET_VARIABLES.isdisjoint(launch.env):
        return launch
    return structs.replace(
        launch, env={name: text for name, text in launch.env.items() if name not in SECRET_VARIABLES}
    )


class Launches:
    def __init__(self, history: History) -> None:
        self._stored = lru_cache(_CACHED)(history.launch)

    def of(self, run: Run) -> Launch:
        own = run.job.spec.master is not None and run.task != MASTER_TASK
        launch = self._stored(run.job.id, run.id if own else JOB_LAUNCH)
        assert launch is not None, f"Run {run.id} of job {run.job.id} has no launch."
        return launch

    def takes_input(self, job: int) -> bool:
        launch = self._stored(job, JOB_LAUNCH)
        return launch is not None and launch.stdin

    def forget(self) -> None:
        """After a failed commit, the same ids may be given to other work."""
        self._stored.cache_clear()
