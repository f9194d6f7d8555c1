"""The local cluster: a manager and an agent in the background, on one home.

Each holds a lock for as long as it lives, so a dead one is known at once and a reused pid fools nobody.
"""

import fcntl
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, Final, NamedTuple

import msgspec
from msgspec import Struct

from treadle.client.endpoint import local_endpoint
from treadle.client.transport import Transport, Unreachable, route
from treadle.model.api import SECRET_VARIABLES, ShutdownReply, ShutdownRequest, Status, settings_from_json
from treadle.model.errors import Invalid, Refused, TreadleError
from treadle.model.home import Home, await_announcement, find_home, open_private, write_private
from treadle.model.options import SIZE_OPTIONS, canonical_options, size_from_options
from treadle.model.resources import CPUS, MEMORY, Resources, format_resources
from treadle.model.views import NodeInfo

if TYPE_CHECKING:
    from subprocess import Popen

IDLE_STOP: Final = 1800.0
_JOIN_PATIENCE: Final = 60.0


class _Plan(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """How the home's cluster was last started, so that it can be started again in the same way."""

    size: Resources = {}
    listen: str | None = None
    on_demand: bool = False
    stopped: bool = False  # By `down`.
    foreground: bool = False  # By `treadle manager`. Such a store is not ours to run an agent on.


class Started(NamedTuple):
    status: Status
    parts: list[str]  # Of "manager" and "agent", those that were not running.
    on_demand: bool  # It stops when long idle.


class Stopped(NamedTuple):
    was_up: bool
    killed: list[int]
    left: list[int]  # Jobs that will go on when a manager is back.


class LocalCluster:
    def __init__(self, home: Home | str | os.PathLike[str] | None = None, idle_stop: float = IDLE_STOP) -> None:
        self.home = home if isinstance(home, Home) else find_home(home)
        self._idle_stop = idle_stop
        self._plan_file = self.home.path / "local.json"
        self._agent_lock = self.home.path / "agent.lock"

    def up(self, config: str | os.PathLike[str] | None = None, listen: str | None = None, **size: object) -> Started:
        """Returns when a job could start. Takes `cpus`, `memory`, `gpus` and `resource` for this machine's size."""
        amounts = size_from_options(canonical_options(size, SIZE_OPTIONS))
        if 0 in (amounts.get(CPUS), amounts.get(MEMORY)):
            raise Invalid("No job could start without CPUs or memory. Give more, or use `treadle manager` alone.")
        with self._starting():
            old, running = self._read_plan(), self.manager_running()
            if running and (old is None or old.foreground):
                raise Refused(
                    f"`treadle manager` runs in {self.home.path}. Join it with `treadle agent`, "
                    "or set TREADLE_HOME to another folder."
                )
            if old is None or old.stopped or old.foreground:
                old = _Plan()
            plan = _Plan(size=old.size | amounts, listen=listen or old.listen)
            resized = (plan.size, plan.listen) != (old.size, old.listen)
            if running and old.on_demand and (resized or config) and self._idle():
                self._stop(kill_jobs=False)
            elif running:
                started = self._start(old)
                if resized:
                    raise Refused(
                        f"The local cluster is already up with other options, at {started.status.url} with "
                        f"{format_resources(started.status.total)}. Use `treadle node resize`, or `treadle down` first."
                    )
                if config:
                    self._require_settings(Path(config))
                return started
            elif resized:
                self._stop_agent()
            return self._with_size(self._start(plan, config), amounts)

    def _with_size(self, started: Started, amounts: Resources) -> Started:
        """An earlier `node resize` overrides what the agent reports, and must not outweigh these options."""
        if not amounts:
            return started
        from treadle.model.nodes import NodeChanges

        name = self.home.node_name()
        with self._connection() as transport:
            totals = {node.name: node.total for node in transport.call("GET", "/nodes", list[NodeInfo])}
            total = totals.get(name, amounts)
            if not (stale := {key: amount for key, amount in amounts.items() if total.get(key, 0) != amount}):
                return started
            transport.call("PATCH", route("nodes", name), NodeInfo, NodeChanges(total=stale), repeatable=True)
            return started._replace(status=transport.call("GET", "/status", Status))

    def down(self) -> Stopped:
        """Kills every job, and returns when tasks, keepers, agent and manager are gone."""
        if not self.home.lock.exists():
            return Stopped(False, [], [])
        with self._starting():
            plan = self._read_plan()
            if plan is None or plan.foreground:
                running = self.manager_running()
                return Stopped(running, [], self._stop_manager(kill_jobs=False).left if running else [])
            # Only a manager that was killed leaves its socket.
            was_up = self.manager_running() or self.agent_running() or self.home.socket.exists()
            if was_up:
                with suppress(TreadleError):  # The dead are brought back to record the end of their jobs, if they can.
                    self._start(plan)
            self._write_plan(_Plan(stopped=True))
            reply = self._stop(kill_jobs=True)
            return Stopped(was_up, reply.killed, reply.left)

    def revive(self, ongoing: bool = False) -> bool:
        """Starts whatever is not running. False if no manager is to be expected."""
        if not self._ours():
            return False
        with self._starting():
            plan, running = self._read_plan(), self.manager_running()
            if (plan is None and running) or (plan and plan.foreground):
                return running
            if plan and plan.stopped and ongoing:
                raise Unreachable("The local cluster was stopped with `treadle down`.")
            if plan is None or plan.stopped:
                plan = _Plan(on_demand=True)
            if not (running and self.agent_running()):
                self._start(plan)
            return True

    def manager_running(self) -> bool:
        return _held(self.home.lock)

    def agent_running(self) -> bool:
        return _held(self._agent_lock)

    @contextmanager
    def given_to_foreground_manager(self) -> Iterator[None]:
        """From now on, no command starts a local cluster here unasked. Undone if that manager cannot start."""
        with self._starting():
            plan, taken = self._read_plan(), self.manager_running()
            if not taken and plan != _Plan(foreground=True):  # A restart must work on a full disk.
                self._write_plan(_Plan(foreground=True))
        try:
            yield
        except TreadleError:
            if not taken:
                self._write_plan(plan or _Plan(stopped=True))
            raise

    def _connection(self) -> "closing[Transport]":
        return closing(Transport(local_endpoint(self.home)))

    def _ours(self) -> bool:
        try:
            return self.home.lock.stat().st_uid == os.geteuid()
        except OSError:
            return True

    @contextmanager
    def _starting(self) -> Iterator[None]:
        if not self._ours():
            raise Refused(f"The cluster in {self.home.path} is another user's. Set TREADLE_HOME to a folder of yours.")
        try:
            self.home.create()
            (self.home.path / "start.lock").touch(0o600)
        except OSError as problem:
            raise Refused(
                f"Cannot keep a cluster in {self.home.path}: {problem.strerror}. "
                "Set TREADLE_HOME to a folder that you can write to."
            ) from None
        with self.home.starting():
            yield

    def _read_plan(self) -> _Plan | None:
        try:
            return msgspec.json.decode(self._plan_file.read_bytes(), type=_Plan)
        except FileNotFoundError:
            return None
        except msgspec.DecodeError:
            raise Refused(f"{self._plan_file} is damaged. Delete it; it holds only the options of `up`.") from None

    def _write_plan(self, plan: _Plan) -> None:
        write_private(self._plan_file, msgspec.json.encode(plan))

    def _start(self, plan: _Plan, config: str | os.PathLike[str] | None = None) -> Started:
        parts = []
        if not self.manager_running():
            self._start_manager(plan, config)
            self._write_plan(plan)
            parts.append("manager")
        agent = None
        give_up = time.monotonic() + _JOIN_PATIENCE
        with self._connection() as transport:
            while time.monotonic() < give_up:
                if not self.agent_running():
                    if agent:
                        self._abandon("manager" in parts)
                    agent = self._start_agent(plan)
                    parts.append("agent")
                try:
                    status = transport.call("GET", route("status", wait_for_node=0.2), Status)
                except Unreachable:
                    if self.manager_running():
                        time.sleep(0.02)
                        continue
                    if "manager" not in parts:  # It was on its way out, as when it had been idle.
                        return self._start(plan, config)
                    raise Refused(f"The manager stopped while starting: {_last_words(self.home.manager_log)}") from None
                if status.nodes_up and status.agent_pid:
                    return Started(status, parts, plan.on_demand)
                if status.nodes_up:  # Only others' agents so far, so the manager did not hold its answer.
                    time.sleep(0.02)
        raise Refused(f"The agent has not joined after {_JOIN_PATIENCE:.0f}s: {_last_words(self.home.agent_log)}")

    def _abandon(self, with_manager: bool) -> None:
        """The agent died at its start. Its options must not be kept for the next try."""
        if with_manager:
            self._stop_manager(kill_jobs=False)
            self._write_plan(_Plan(stopped=True))
        raise Refused(f"The agent stopped while starting: {_last_words(self.home.agent_log)}")

    def _start_manager(self, plan: _Plan, config: str | os.PathLike[str] | None) -> None:
        # After a crash there is no `config`: the store has the settings, and perhaps newer ones than the file.
        options = ["--config", os.path.abspath(config)] if config else []
        options += ["--listen", plan.listen] if plan.listen else []
        options += ["--idle-stop", str(self._idle_stop)] if plan.on_demand else []
        ours, theirs = os.pipe()
        try:
            self._spawn(["manager", "--local", "--ready-fd", str(theirs), *options], self.home.manager_log, theirs)
        finally:
            os.close(theirs)
        await_announcement(ours, self.home)

    def _start_agent(self, plan: _Plan) -> "Popen[bytes]":
        options = ["--socket", str(self.home.socket), "--work-dir", str(self.home.agent_dir)]
        options += [f"--name={self.home.node_name()}", "--guest"]
        options += [f"--resource={name}={amount}{'B' * (name == MEMORY)}" for name, amount in plan.size.items()]
        options += ["--allow-root"] if os.geteuid() == 0 else []
        # The agent inherits the lock, so it counts as running from its first instant.
        with _locked(self._agent_lock) as lock:
            agent = self._spawn(
                ["agent", "--lock-fd", str(lock.fileno()), *options], self.home.agent_log, lock.fileno()
            )
            lock.truncate(0)
            lock.write(b"%d" % agent.pid)
        return agent

    def _spawn(self, arguments: list[str], log: Path, descriptor: int | None = None) -> "Popen[bytes]":
        import subprocess
        import threading

        unwanted = {"TREADLE_URL", "OLDPWD", "PWD", *SECRET_VARIABLES}
        env = {name: value for name, value in os.environ.items() if name not in unwanted}
        if "PYTHONPATH" in env:
            env["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, env["PYTHONPATH"].split(os.pathsep)))
        with open(log, "ab", opener=open_private) as output:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "treadle", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                cwd="/",
                env=env | {"TREADLE_HOME": str(self.home.path)},
                pass_fds=() if descriptor is None else (descriptor,),
                start_new_session=True,
            )
        threading.Thread(target=process.wait, daemon=True).start()  # A long-lived starter must keep no zombie.
        return process

    def _stop(self, kill_jobs: bool) -> ShutdownReply:
        reply = self._stop_manager(kill_jobs) if self.manager_running() else ShutdownReply([], [])
        if self._spawn(["agent", "--shut-down", "--work-dir", str(self.home.agent_dir)], self.home.agent_log).wait():
            raise Refused(f"Not all of the agent could be stopped: {_last_words(self.home.agent_log)}")
        self._stop_agent()
        return reply

    def _stop_manager(self, kill_jobs: bool) -> ShutdownReply:
        try:
            with self._connection() as transport:
                reply = transport.call("POST", "/shutdown", ShutdownReply, ShutdownRequest(kill_jobs))
        except Refused:  # A standby serves no request.
            if kill_jobs:
                raise
            os.kill(int(self.home.lock.read_text()), signal.SIGTERM)
            reply = ShutdownReply([], [])
        self.home.wait_until_stopped()
        return reply

    def _stop_agent(self) -> None:
        """Its tasks run on."""
        if self.agent_running():
            with suppress(ProcessLookupError):
                os.kill(int(self._agent_lock.read_text()), signal.SIGTERM)
            _locked(self._agent_lock).close()

    def _idle(self) -> bool:
        with self._connection() as transport:
            status = transport.call("GET", "/status", Status)
        return not (status.waiting_jobs or status.running_jobs or status.suspended_jobs)

    def _require_settings(self, config: Path) -> None:
        from treadle.config.load import load_settings

        wanted = load_settings(config)
        with self._connection() as transport:
            if settings_from_json(transport.call("GET", "/config", object)) != wanted:
                raise Refused(
                    f"The local cluster is already up with other settings than those of {config}. "
                    f"Run `treadle config apply {config}` to switch."
                )


def _locked(path: Path) -> BinaryIO:
    lock = open(path, "ab", opener=open_private)  # noqa: SIM115
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


def _held(path: Path) -> bool:
    try:
        with open(path, "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def _last_words(log: Path) -> str:
    with open(log, "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 2000, 0))
        last_line = file.read().decode(errors="replace").strip().rpartition("\n")[2]
    return f"{last_line.removeprefix('treadle: ')} See {log}.".strip()
