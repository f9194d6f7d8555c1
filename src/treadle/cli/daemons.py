"""`treadle manager` and `treadle agent`: the two parts, in the foreground."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import click

from treadle.cli.options import as_usage_error, given, size_options
from treadle.cli.output import say
from treadle.model.api import STORE_VARIABLE
from treadle.model.home import find_home
from treadle.model.nodes import DEFAULT_PARTITION, DEFAULT_RACK
from treadle.model.options import duration_option, size_from_options, text_pairs
from treadle.model.resources import CPUS, GPUS, MEMORY
from treadle.model.units import parse_size

_PATH = click.Path(path_type=Path, readable=False)
_PROGRAM = click.Path(path_type=Path, exists=True, dir_okay=False, executable=True)


@click.command()
@click.option("--config", type=_PATH, help="Queues and settings. Default: those last used, or one queue.")
@click.option("--listen", metavar="ADDRESS", help="HOST:PORT. Default: loopback. Any other address gets TLS.")
@click.option("--store", metavar="URL", help="postgresql://..., shared with standbys; or set TREADLE_STORE.")
@click.option("--probes", metavar="ADDRESS", help="HOST:PORT for /healthz and /readyz, which a standby serves too.")
@click.option("--local", is_flag=True, hidden=True)
@click.option("--idle-stop", type=float, hidden=True)
@click.option("--ready-fd", type=int, hidden=True)
def manager(
    config: Path | None,
    listen: str | None,
    store: str | None,
    probes: str | None,
    local: bool,
    idle_stop: float | None,
    ready_fd: int | None,
) -> None:
    """Run a shared cluster's manager, with its state in TREADLE_HOME."""
    from treadle.manager.main import ManagerOptions, serve

    if store is not None:  # Start again without it, since every user can read a command line.
        words = [word for word in sys.orig_argv[1:] if word not in ("--store", store, f"--store={store}")]
        os.execve(sys.executable, [sys.executable, *words], os.environ | {STORE_VARIABLE: store})
    store = os.environ.pop(STORE_VARIABLE, None)
    home = find_home()
    claim: AbstractContextManager[None] = nullcontext()
    if not local:
        from treadle.client.local import LocalCluster

        claim = LocalCluster(home).given_to_foreground_manager()
    with claim:
        serve(
            ManagerOptions(home.path, config and config.absolute(), listen, local, idle_stop, ready_fd, probes), store
        )


@click.command()
@click.option("--join", metavar="TOKEN", envvar="TREADLE_JOIN", help="An agent token; or set TREADLE_JOIN.")
@click.option("--socket", type=_PATH, help="Instead of a token: manager.sock of a manager on this machine.")
@click.option("--user-socket", type=_PATH, help="A socket on which this machine's users need no token.")
@click.option("--name", metavar="NAME", help="Default: the host's name.")
@size_options("this node")
@click.option("--rack", metavar="NAME", default=DEFAULT_RACK, help="For --prefer, --only and --avoid.")
@click.option("--partition", metavar="NAME", default=DEFAULT_PARTITION, help="The set of nodes that it belongs to.")
@click.option("--attribute", metavar="KEY=VALUE", multiple=True, help="For --require.")
@click.option("--host", metavar="ADDRESS", help="Where other nodes reach this one.")
@click.option("--work-dir", type=_PATH, help="For tasks' output and the agent's records.")
@click.option("--shared-account", is_flag=True, help="Run every user's tasks under this account.")
@click.option("--allow-root", is_flag=True, help="Run root's jobs too.")
@click.option("--guest", is_flag=True, help="Give way to the machine's other uses, as a local cluster does.")
@click.option("--min-free-memory", metavar="SIZE", help="Start nothing while less is available.")
@click.option("--min-free-disk", metavar="SIZE", default="100M", help="The same for its disks. Default: 100M.")
@click.option(
    "--health-script", type=_PROGRAM, help="Start nothing while this fails, or prints a line with ERROR first."
)
@click.option("--health-interval", metavar="DURATION", default="1m", help="How often that runs. Default: 1m.")
@click.option("--no-cgroups", is_flag=True, help="Watch tasks' memory instead of making cgroups.")
@click.option("--hadoop-listen", metavar="ADDRESS", help="HOST[:PORT] for YARN masters' calls. Default: loopback.")
@click.option("--scratch-dir", type=_PATH, help="Where staged files and shuffle data lie.")
@click.option("--cache-size", metavar="SIZE", default="10G", help="Of each user's staged files. Default: 10G.")
@click.option("--log-size", metavar="SIZE", default="1G", help="A longer output loses its middle. Default: 1G.")
@click.option("--shut-down", is_flag=True, help="Instead, end the agent and all the tasks of --work-dir.")
@click.option("--lock-fd", type=int, hidden=True)
def agent(shut_down: bool, lock_fd: int | None, attribute: tuple[str, ...], **values: Any) -> None:
    """Offer this machine to a cluster. Its tasks outlive this command."""
    from treadle.agent import main

    if shut_down:
        if values["work_dir"] is None:
            raise click.UsageError("--shut-down needs the agent's --work-dir.")
        main.shut_down(values["work_dir"].absolute())
        say(f"Nothing runs from {values['work_dir']} any more.")
        return
    if (values["join"] is None) == (values["socket"] is None):
        raise click.UsageError("Give --join TOKEN. An administrator makes one with `treadle token create --agent`.")
    if values["user_socket"] and values["socket"]:
        raise click.UsageError("--user-socket needs --join. On the manager's machine, users have its own socket.")
    with as_usage_error():
        size = size_from_options(given({name: values.pop(name) for name in (CPUS, MEMORY, GPUS, "resource")}))
        attributes = text_pairs("--attribute", attribute)
        values["cache_size"] = parse_size(values["cache_size"])
        values["min_free_disk"] = parse_size(values["min_free_disk"])
        values["health_interval"] = duration_option("--health-interval", values["health_interval"])
        values["log_size"] = parse_size(values["log_size"])
        values["min_free_memory"] = parse_size(values["min_free_memory"]) if values["min_free_memory"] else None
    if size.get(GPUS, 0) % 1:
        raise click.UsageError(f"A node has whole GPUs, not {size[GPUS]}.")
    if lock_fd is not None:
        os.set_inheritable(lock_fd, False)  # A keeper that held it would make a dead agent look alive.
    os.environ.pop("TREADLE_JOIN", None)
    named: dict[str, Any] = {name: size.pop(name, None) for name in (CPUS, MEMORY, GPUS)}
    paths = {
        name: path.absolute()
        for name in ("socket", "user_socket", "work_dir", "scratch_dir", "health_script")
        if (path := values[name])
    }
    main.serve(main.AgentOptions(**values | paths | named, resources=size, attributes=attributes))
