"""Starts a job's command, as one of its tasks."""

import errno
import os
import re
from collections.abc import Callable, Sequence
from typing import Final, Protocol

from treadle.agent.keeper.protocol import EXIT_CANNOT_RUN
from treadle.agent.keeper.spawn import spawn
from treadle.agent.keeper.task_files import TaskFiles, raw
from treadle.agent.system import SYSTEM
from treadle.model.errors import Refused
from treadle.model.jobs import Launch
from treadle.model.link import Define, Exited, Start, Stream

EXIT_NOT_FOUND: Final = 127


class CannotStart(Exception):
    def __init__(self, message: str, exit_code: int = EXIT_CANNOT_RUN, node_at_fault: bool = False) -> None:
        self.node_at_fault = node_at_fault
        self.message = message
        self.exit_code = exit_code


class Sidecar(Protocol):
    """What a task needs from its keeper beside its pipes."""

    def tend(self) -> bool:
        """Called a few times a second. True: call again at once."""

    def close(self, result: Exited) -> None:
        """Its tree is gone. May add to the result."""


class Program:
    """All that a job's tasks share, worked out once."""

    stops_group_first = False

    def __init__(self, define: Define, node: str, account_env: dict[str, str]) -> None:
        launch = define.launch
        self.has_input = bool(launch.stdin)
        self.window = launch.pty
        self._is_container = launch.container is not None
        self._umask = launch.umask
        self._node = node
        self._arguments = [raw(argument) for argument in launch.command]
        self._files = TaskFiles(define, node)
        self._folder = raw(launch.cwd or account_env["HOME"])
        self._folder_is_optional = not launch.cwd
        self._executable: bytes | None = None
        env = {
            **account_env,
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "PYTHONUNBUFFERED": "1",
            **launch.env,
            "TREADLE_JOB_ID": str(define.job),
            "TREADLE_TASK_COUNT": str(define.tasks),
            "TREADLE_NODE": node,
        }
        self._env = {raw(name): raw(value) for name, value in env.items()}
        if b"PWD" in self._env and launch.cwd:
            self._env[b"PWD"] = self._folder

    def environment(self, start: Start) -> dict[bytes, bytes]:
        env = {
            **self._env,
            b"TREADLE_RUN_ID": b"%d" % start.run,
            b"TREADLE_TASK_INDEX": b"%d" % start.task,
            b"TREADLE_ATTEMPT": b"%d" % start.attempt,
            b"CUDA_VISIBLE_DEVICES": start.gpus.encode(),
        }
        if b"OMP_NUM_THREADS" not in env:  # The second tells a job that it submits that the first is only a default.
            env[b"OMP_NUM_THREADS"] = env[b"TREADLE_THREADS"] = b"%d" % max(1, start.cpus)
        for name, value in start.env.items():
            env[name.encode()] = raw(value)
        return env

    def spawn(self, start: Start, mark: int, standard_files: Sequence[int]) -> int:
        """The new process leads its own session. Leaves the keeper in the job's folder: posix_spawn cannot set one."""
        env = self.environment(start)
        own_umask = os.umask(self._umask)
        try:
            self._enter_folder(start)
            program, self._arguments = self._arguments[:1], self._files.arguments(start)
            if self._arguments[:1] != program:
                self._executable = None
            self._executable = self._executable or self._find_executable()
            with self._files.standard_files(start, standard_files) as files:
                SYSTEM.mark_next_child(mark, env)
                return spawn(self._executable, self._arguments, env, self._with_terminal(files))
        except Refused as refusal:
            raise CannotStart(str(refusal)) from None
        except ValueError as error:
            raise CannotStart(f"The command, its folder or its environment is malformed: {error}.") from None
        except OSError as error:
            raise self._explain(error) from None
        finally:
            os.umask(own_umask)

    def _with_terminal(self, standard_files: Sequence[int]) -> Sequence[int | bytes]:
        """A session's leader that opens a terminal gets its signals and its job control."""
        if not self.window:
            return standard_files
        return [os.fsencode(os.ttyname(file)) if os.isatty(file) else file for file in standard_files]

    def visitor(self, start: Start, pid: int, launch: Launch) -> "Program":
        """Another command, with the folder and the environment that this run began with."""
        visitor = Program(Define(start.job, "", 1, launch), self._node, {"HOME": "/"})
        env, visitor._folder = self.environment(start), self._folder_of(start)
        if self._is_container:  # A shell has worked out its variables.
            try:
                env, visitor._folder = SYSTEM.surroundings(pid)
            except OSError as error:
                raise CannotStart(f"Cannot read the container's environment: {error.strerror}.") from None
        visitor._env = {b"PATH": b"/usr/bin:/bin"} | env | {raw(name): raw(text) for name, text in launch.env.items()}
        visitor._umask = self._umask
        return visitor

    def sidecar(self, run: int, write_log: Callable[[Stream, bytes], None], log_bytes: int) -> Sidecar | None:
        return self._files.script_copy(run)

    def _folder_of(self, start: Start) -> bytes:
        return self._folder

    def _enter_folder(self, start: Start) -> None:
        try:
            os.chdir(self._folder_of(start))
        except OSError as error:
            if not self._folder_is_optional:
                raise CannotStart(
                    f"Cannot enter the folder {_shown(self._folder)} on {self._node}: {error.strerror}. "
                    "Name one that can be entered there with --cwd, or send what the task needs with --file."
                ) from None
            os.chdir("/")

    def _find_executable(self) -> bytes:
        name = self._arguments[0] if self._arguments else b""
        if b"/" in name:
            return name
        paths = (os.path.join(folder or b".", name) for folder in self._env[b"PATH"].split(b":"))
        files = [path for path in paths if os.path.isfile(path)]
        if not files:
            raise self._not_found(name)
        return next((path for path in files if os.access(path, os.X_OK)), files[0])

    def _not_found(self, name: bytes) -> CannotStart:
        advice = "Check its name, or give its path."
        if os.path.isfile(name):
            advice = f"For the file in this folder, write {_shown(b'./' + name)}."
        elif (first := re.match(rb"[^\s=]*[\s=]", name)) is not None:
            # Every user sees why a job failed, and the rest of a line of shell may be a secret.
            name, advice = first[0] + b"...", "If that is a line of shell, use sh -c '...'."
        reason = f"command not found ({os.strerror(errno.ENOENT)})"
        return CannotStart(f"Cannot run {_shown(name)} on {self._node}: {reason}. {advice}", EXIT_NOT_FOUND)

    def _explain(self, error: OSError) -> CannotStart:
        path, self._executable = self._executable or b"", None
        advice = ""
        if error.errno in (errno.ENOENT, errno.ENAMETOOLONG) and not os.path.exists(path):
            return self._not_found(path)
        if error.errno == errno.ENOENT:
            advice = " The file is there, but its interpreter is not: check its #! line, also for a Windows line end."
        elif error.errno == errno.ENOEXEC:
            advice = " If it is a script, begin it with a #! line."
        elif error.errno == errno.EACCES and os.path.isfile(path):
            advice = " Make it executable with chmod +x."
        return CannotStart(
            f"Cannot run {_shown(path)} on {self._node}: {error.strerror}.{advice}",
            EXIT_NOT_FOUND if error.errno == errno.ENOENT else EXIT_CANNOT_RUN,
        )


def _shown(path: bytes) -> str:
    return repr(path.decode(errors="replace"))
