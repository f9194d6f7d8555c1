"""`treadle setup`: the manager and the agent as services, and what a machine's users need to reach them."""

import os
import pwd
import shlex
import shutil
import socket
import stat
import subprocess
import sys
import sysconfig
from contextlib import closing
from pathlib import Path
from typing import Final

import click

from treadle.cli import daemons, units
from treadle.cli.completion import completion_script
from treadle.cli.options import as_usage_error
from treadle.cli.output import say, say_notes
from treadle.client.cluster import connect
from treadle.client.endpoint import MANAGER_HOME, SITE_FILE, find_endpoint
from treadle.client.transport import Transport, Unreachable
from treadle.config.files import read_bytes
from treadle.hadoop.installation import hadoop_folders
from treadle.model.api import STORE_VARIABLE, Unauthorized, VouchRequest
from treadle.model.disks import network_file_system
from treadle.model.errors import Invalid, Refused
from treadle.model.home import UNIX_SCHEME, Home, write_private
from treadle.model.tokens import parse_token

_UNITS: Final = Path("/etc/systemd/system")
_CONFIG: Final = units.ETC / "treadle.toml"
_HADOOP_FOLDER: Final = units.ETC / "hadoop"  # A link, since `yarn rmadmin` reads Hadoop's own files again.
_USER_SOCKET: Final = Path("/run/treadle/agent.sock")
_WORK_DIR: Final = Path("/var/lib/treadle-agent")
_COMMAND: Final = Path("/usr/local/bin/treadle")
_COMPLETION: Final = Path("/usr/local/share/bash-completion/completions/treadle")


@click.group()
def setup() -> None:
    """Install the manager or an agent as a systemd service. Run it as root."""


@setup.command()
@click.option(
    "--config",
    type=click.Path(path_type=Path),
    help=f"A treadle.toml, which is copied to {_CONFIG}; or Hadoop's folder, which is read where it is.",
)
@click.option("--store", metavar="URL", envvar=STORE_VARIABLE, help="postgresql://..., shared with standbys.")
@click.option("--listen", metavar="ADDRESS", default="0.0.0.0:7420", help="For the agents. Default: 0.0.0.0:7420.")
@click.option("--account", metavar="NAME", default="treadle", help="It runs as this user, who is made if need be.")
def manager(config: Path | None, store: str | None, listen: str, account: str) -> None:
    """Make this machine a cluster's manager. Running it again keeps all jobs."""
    from treadle.manager.listen import parse_address

    with as_usage_error():
        parse_address(listen)
    settings = _checked_settings(config) if config else None
    _check_machine()
    home = Home(MANAGER_HOME)
    if kind := network_file_system(home.path):
        raise Refused(f"{home.path} is on {kind}, where the store would be damaged. Mount a local disk there.")
    owner = _service_account(account)
    if home.path.exists() and any(home.path.iterdir()) and home.path.stat().st_uid != owner.pw_uid:
        raise Refused(f"{home.path} is {home.path.owner()}'s. Give --account {home.path.owner()}, or chown -R it.")
    home.create()
    os.chown(home.path, owner.pw_uid, owner.pw_gid)
    if settings is not None:
        if _CONFIG.exists() and _CONFIG.read_bytes() != settings:
            say(f"The earlier settings are kept in {_CONFIG.replace(_CONFIG.with_suffix('.toml.old'))}.")
        _write(_CONFIG, settings)
    if config:
        _HADOOP_FOLDER.unlink(missing_ok=True)
    if config and config.is_dir():
        units.ETC.mkdir(exist_ok=True)
        _HADOOP_FOLDER.symlink_to(config.absolute())
    if store:
        _write_variables(units.STORE_FILE, {STORE_VARIABLE: store})
    in_force = _HADOOP_FOLDER.readlink() if _HADOOP_FOLDER.is_symlink() else _CONFIG if _CONFIG.exists() else None
    options = ["--listen", listen, *(["--config", str(in_force)] if in_force else [])]
    _welcome_users(home.socket)
    by_hand = ["runuser", "-u", account, "--", "env", f"TREADLE_HOME={home.path}", *units.command("manager", options)]
    if _install("manager", units.manager_unit(account, options), units.STORE_FILE, by_hand):
        with connect(home.socket_url) as cluster:
            cluster.transport.expects_manager = True
            try:
                say(f"The manager serves at {cluster.status().url}.")
            except Unreachable:
                raise Refused("The manager did not come up. See why with: journalctl -u treadle-manager") from None
            except Refused:  # Only a standby turns root away.
                say("The manager stands by, since another leads.")
                return
    say("Next, run `treadle token create --agent` here, and `treadle setup agent --join TOKEN` on each node.")


@setup.command(context_settings={"ignore_unknown_options": True})
@click.option("--join", metavar="TOKEN", envvar="TREADLE_JOIN", required=True, help="Or - to read it from the input.")
@click.argument("options", nargs=-1, type=click.UNPROCESSED, metavar="[OPTIONS OF `treadle agent`]")
def agent(join: str, options: tuple[str, ...]) -> None:
    """Make this machine a node. Its users then need no tokens."""
    context = click.get_current_context()
    values = daemons.agent.make_context("agent", list(options), parent=context.parent).params
    if values["socket"] or values["shut_down"] or values["shared_account"]:
        raise click.UsageError("--socket, --shut-down and --shared-account are not for a service that runs as root.")
    for path in values.values():
        if isinstance(path, Path) and not path.is_absolute():
            raise click.UsageError(f"A service has no current folder. Write {path} as {path.absolute()}.")
    token = parse_token(sys.stdin.read(10_000) if join == "-" else join).text()
    _check_machine()
    _check_token(token)
    defaults = {"work_dir": _WORK_DIR, "user_socket": _USER_SOCKET}
    added = [f"--{name.replace('_', '-')}={path}" for name, path in defaults.items() if values[name] is None]
    java = {name: os.environ[name] for name in ("JAVA_HOME",) if name in os.environ}
    _write_variables(units.JOIN_FILE, {"TREADLE_JOIN": token} | java | hadoop_folders())
    has_manager = (_UNITS / "treadle-manager.service").exists()
    _welcome_users(Home(MANAGER_HOME).socket if has_manager else values["user_socket"] or _USER_SOCKET)
    in_scope = _systemd_runs() and Path("/sys/fs/cgroup/cgroup.controllers").exists()
    by_hand = units.command("agent", [*added, *options])
    if _install("agent", units.agent_unit([*added, *options], in_scope), units.JOIN_FILE, by_hand):
        say(f"`treadle nodes` will show {values['name'] or socket.gethostname()}; if not: journalctl -t treadle-agent")


def _checked_settings(config: Path) -> bytes | None:
    """What to copy: nothing of a folder."""
    from treadle.config.load import load

    if config.suffix.lower() != ".toml" and not config.is_dir():
        fix = f"Make one with: treadle config convert {config} > treadle.toml"
        raise Invalid(f"setup takes Hadoop's whole folder, or a .toml file. {fix}")
    say_notes(load(config).notes)
    return None if config.is_dir() else read_bytes(config)


def _check_machine() -> None:
    from treadle.agent.folder import others_can_change

    if os.geteuid() != 0:
        raise Refused("Only root can install a service. Run this with sudo; for your own use, `treadle up` is enough.")
    for needed in (Path(sys.executable), Path(sys.executable).resolve(), Path(__file__)):
        for part in (needed, *needed.parents):
            found = part.stat()
            if not found.st_mode & (stat.S_IXOTH if part.is_dir() else stat.S_IROTH):
                problem = "is closed to other users, who need it"
            elif found.st_uid != 0:
                problem = "is not root's, and its owner could run code as root through the service"
            elif others_can_change(found) and not (part.is_dir() and found.st_mode & stat.S_ISVTX):
                problem = "can be changed by other users, who could run code as root through the service"
            else:
                continue
            raise Refused(f"{part} {problem}. As root, install Treadle in /opt/treadle, with the system's Python.")
    os.umask(0o022)


def _check_token(token: str) -> None:
    with closing(Transport(find_endpoint(token=token)._replace(source="the token"))) as transport:
        try:
            transport.call("POST", "/vouch", type(None), VouchRequest("nobody"))
        except Unauthorized as refusal:
            raise Refused(f"{refusal} An agent's needs --agent.") from None


def _service_account(name: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(name)
    except KeyError:
        no_login = ["--no-create-home", "--home-dir", str(MANAGER_HOME), "--shell", "/usr/sbin/nologin"]
        _run("useradd", "--system", "--user-group", *no_login, "--", name)
        return pwd.getpwnam(name)


def _welcome_users(socket_path: Path) -> None:
    import tomli_w

    _write(SITE_FILE, tomli_w.dumps({"url": f"{UNIX_SCHEME}{socket_path}"}).encode())
    _write(_COMPLETION, completion_script("bash").encode())
    ours = Path(sysconfig.get_path("scripts")) / "treadle"
    if ours.exists() and not os.path.lexists(_COMMAND):
        _COMMAND.parent.mkdir(parents=True, exist_ok=True)
        _COMMAND.symlink_to(ours)


def _install(part: str, unit: str, variables: Path, by_hand: list[str]) -> bool:
    """True if it was started too. Otherwise it says how to do that by hand."""
    name = f"treadle-{part}.service"
    _write(_UNITS / name, unit.encode())
    if shutil.which("systemctl"):
        _run("systemctl", "enable", "--quiet", name)
    if not _systemd_runs():
        say(f"Wrote {_UNITS / name}. systemd is not running, so nothing was started. This does it, as root:")
        loading = f"set -a; . {variables}; " if variables.exists() else ""
        say(f"  ({loading}exec {shlex.join(by_hand)})")
        return False
    _run("systemctl", "daemon-reload")
    _run("systemctl", "restart", name)
    say(f"Started {name}. It also starts at boot.")
    return True


def _systemd_runs() -> bool:
    return Path("/run/systemd/system").is_dir()  # The test that sd_booted(3) makes.


def _write(path: Path, content: bytes, mode: int = 0o644) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_private(path, content)
    path.chmod(mode)


def _write_variables(path: Path, variables: dict[str, str]) -> None:
    _write(path, "".join(f"{name}={shlex.quote(value)}\n" for name, value in variables.items()).encode(), 0o600)


def _run(*command: str) -> None:
    if subprocess.run(command, stdout=sys.stderr).returncode:
        raise Refused(f"`{' '.join(command)}` failed. Mend what it names above, and run setup again.")
