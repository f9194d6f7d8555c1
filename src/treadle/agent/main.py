"""The agent's entry points.

`serve` runs an agent in the foreground. SIGTERM or SIGINT ends the agent alone: its tasks go on under their keepers,
and the next agent on the same work folder takes them over. `shut_down` ends the agent, the keepers and the tasks.
"""

import os
import signal
import socket
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Final
from urllib.parse import quote

import uvloop
from msgspec import structs

from treadle.agent.accounts import Accounts
from treadle.agent.cgroups import find_hierarchy, sweep
from treadle.agent.credential import with_own_secret
from treadle.agent.daemon import Agent
from treadle.agent.dial import Dialer
from treadle.agent.folder import FolderInUse, WorkFolder
from treadle.agent.keeper.protocol import Quit, frame
from treadle.agent.keepers import start_keeper
from treadle.agent.machine import describe_node
from treadle.agent.options import AgentOptions
from treadle.agent.yarn.scratch import Scratch
from treadle.model.errors import Refused
from treadle.model.heap import keep_freed_memory
from treadle.model.logs import set_up_logging

__all__ = ["AgentOptions", "serve", "shut_down"]

_AGENT_EXIT_WAIT: Final = 5.0
_KILL_WAIT: Final = 30.0


def serve(options: AgentOptions) -> None:
    """Returns after SIGTERM or SIGINT. Call it on the main thread of a process of its own.

    Raises TreadleError for wrong options, a work folder or name in use, and a refused token. A manager that cannot be
    reached is no error: the agent keeps trying.
    """
    set_up_logging()
    keep_freed_memory()
    name = options.name or socket.gethostname()
    Dialer(options)  # A wrong token is refused before any folder is made.
    accounts = Accounts(shared_account=options.shared_account, allow_root=options.allow_root)
    spec = describe_node(options, name, accounts)
    path = (options.work_dir or _default_work_dir(name)).absolute()
    try:
        folder = WorkFolder(path)
        folder.take_name(name)
        if options.join:
            options = structs.replace(options, join=with_own_secret(options.join, path, name))
        dialer = Dialer(options)
        dialer.keep_notes_in(path)
    except OSError as error:
        raise Refused(f"Cannot use the work folder {path}: {error.strerror}. Name another with --work-dir.") from None
    # The lock goes only with the process, so whoever waits for it knows that the agent is gone.
    uvloop.run(Agent(folder, spec, accounts, dialer, options).run())


def _default_work_dir(name: str) -> Path:
    from platformdirs import user_state_path

    return user_state_path("treadle") / "nodes" / f"node-{quote(name, safe='')}"


def shut_down(work_dir: Path, grace: float = 5.0) -> None:
    """Ends whatever runs from this work folder, and returns when all of it is gone. Tasks get SIGTERM and the grace."""
    if not (work_dir / "lock").exists():
        return
    with closing(_take_from_agent(work_dir)) as folder:
        keepers = [start_keeper(folder, uid) for uid in folder.accounts()]
        for connection, _ in keepers:
            connection.settimeout(grace + _KILL_WAIT)
            with suppress(ConnectionError):  # An idle one leaves by itself when its agent does.
                connection.sendall(frame([Quit(grace)]))
        for connection, process in keepers:
            try:
                with connection, suppress(ConnectionError):
                    while connection.recv(65536):
                        pass
            except TimeoutError:
                raise Refused(f"Some tasks of {work_dir} cannot be killed. Look for them with ps.") from None
            if process:
                process.wait()
        sweep(find_hierarchy(take=False), patience=1.0)
        Scratch(folder, AgentOptions()).clear()


def _take_from_agent(work_dir: Path) -> WorkFolder:
    kill_at = time.monotonic() + _AGENT_EXIT_WAIT
    told: tuple[int, int] | None = None
    while True:
        try:
            return WorkFolder(work_dir)
        except FolderInUse as refusal:
            if time.monotonic() > kill_at + _AGENT_EXIT_WAIT:
                raise
            number = signal.SIGKILL if time.monotonic() > kill_at else signal.SIGTERM
            if refusal.pid and told != (refusal.pid, number):
                told = refusal.pid, number
                with suppress(ProcessLookupError):
                    os.kill(*told)
        time.sleep(0.005)
