"""Starts a manager: `serve`, or `python -m treadle.manager.main` with the arguments from `ManagerOptions.command`."""

import json
import sys
from pathlib import Path
from typing import NamedTuple

from treadle.model.errors import TreadleError


class ManagerOptions(NamedTuple):
    home: Path
    config: Path | None = None
    listen: str | None = None  # HOST, HOST:PORT or :PORT. Default: loopback, on the last port used or a free one.
    local: bool = False  # Part of a local cluster: the agents on its Unix socket stop when it is shut down.
    idle_stop: float | None = None  # Shut down after this many seconds with no live job and no request.
    ready_fd: int | None = None  # A pipe for `treadle.model.home.await_announcement`.
    probes: str | None = None  # An address that serves /healthz and /readyz alone, in plain HTTP, also on a standby.

    def command(self) -> list[str]:
        """Runs a manager with these options. Pass `ready_fd` on to the process."""
        return [sys.executable, "-P", "-m", "treadle.manager.main", json.dumps(self._asdict(), default=str)]


def serve(options: ManagerOptions, store_url: str | None = None) -> None:
    """Returns after SIGTERM, SIGINT or a shutdown. Raises TreadleError if it cannot start.

    The URL is not among the options, since those become a command line and it may hold a password.
    """
    from treadle.manager.startup import run

    run(options, store_url)


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    given.update(home=Path(given["home"]), config=given["config"] and Path(given["config"]))
    try:
        serve(ManagerOptions(**given))
    except TreadleError as error:
        sys.exit(str(error))
