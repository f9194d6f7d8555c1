"""How a manager is started."""

from pathlib import Path
from typing import NamedTuple


class ManagerOptions(NamedTuple):
    home: Path
    config: Path | None = None
    listen: str | None = None  # HOST, HOST:PORT or :PORT. Default: loopback, on the last port used or a free one.
    local: bool = False  # Part of a local cluster: the agents on its Unix socket stop when it is shut down.
    idle_stop: float | None = None  # Shut down after this many seconds with no live job and no request.
    ready_fd: int | None = None  # A pipe for `treadle.model.home.await_announcement`.
    probes: str | None = None  # An address that serves /healthz and /readyz alone, in plain HTTP, also on a standby.


def serve(options: ManagerOptions, store_url: str | None = None) -> None:
    """Returns after SIGTERM, SIGINT or a shutdown. Raises TreadleError if it cannot start.

    The URL is not among the options, since those become a command line and it may hold a password.
    """
    from treadle.manager.startup import run

    run(options, store_url)
