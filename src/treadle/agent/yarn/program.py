"""Starts a container, from within its keeper and so as the job's user.

The keeper forks, and the child fetches the files and then becomes the command. So a slow copy holds up no other task
and is stopped like any task, and the user need not be able to read where Python is installed.

In the job's folder:

local/               LOCAL_DIRS, which outlasts each container
shuffle-key          with which reducers sign their requests for the map output there
files/               copies that go with the job
run-RUN/work         the container's current folder, with the links to its files
run-RUN/logs         LOG_DIRS
run-RUN/tokens, launch.sh, failure
"""

import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from threading import Thread
from typing import Final, NoReturn

from treadle.agent.keeper.program import ALL_SIGNALS, EXIT_CANNOT_RUN, CannotStart, Program, raw
from treadle.agent.system import SYSTEM
from treadle.agent.yarn.cache import Cache
from treadle.agent.yarn.hdfs import Hdfs
from treadle.agent.yarn.log_folder import LogFolder
from treadle.agent.yarn.removal import remove_tree
from treadle.agent.yarn.script import SHELL_NAME, launch_script
from treadle.model.containers import LOCAL_FOLDER, SHUFFLE_KEY_FILE, check_link_name
from treadle.model.errors import Refused, TreadleError
from treadle.model.link import Define, Exited, Start, Stream

_BASH: Final = b"/bin/bash"
_FAILURE_BYTES_MOST: Final = 2000


class RunFolder:
    """What the keeper does for a container while it runs, and when it is gone."""

    def __init__(self, path: Path, open_log: Callable[[Stream], int], wrote: Callable[[], None]) -> None:
        self._logs = LogFolder(path / "logs", open_log, wrote)
        self._path = path

    def tend(self) -> bool:
        return self._logs.copy_some()

    def close(self, result: Exited) -> None:
        self._logs.copy_rest()
        if self._logs.error and not result.message:
            result.message = f"Its output is cut short on its node: {self._logs.error}."
        failure = self._path / "failure"
        if result.exit_code == EXIT_CANNOT_RUN and os.path.isfile(failure):
            with suppress(OSError), open(failure, "rb") as file:
                result.message, result.launched = file.read(_FAILURE_BYTES_MOST).decode(errors="replace"), False
        with suppress(OSError):
            (self._path / "tokens").unlink()
        with suppress(RuntimeError):  # With no thread to be had, the folder goes with the job's.
            Thread(target=remove_tree, args=(self._path,), daemon=True).start()


class ContainerProgram(Program):
    # If PySpark's workers died before their executor, Spark would count a preemption as a failure of their tasks.
    stops_group_first = True

    def __init__(self, define: Define, node: str, account_env: dict[str, str]) -> None:
        assert define.launch.container and define.place
        super().__init__(define, node, account_env)
        self._container, self._place = define.launch.container, define.place
        self._user = define.user
        self._job_variables = {raw(name) for name in define.launch.env}
        self._defaults = {raw(name): raw(value) for name, value in (account_env | self._place.defaults).items()}

    def sidecar(self, run: int, open_log: Callable[[Stream], int], wrote: Callable[[], None]) -> RunFolder:
        return RunFolder(self._folder_of(run), open_log, wrote)

    def _folder_of(self, run: int) -> Path:
        return Path(self._place.job_folder, f"run-{run}")

    def spawn(self, start: Start, mark: int, standard_files: Sequence[int]) -> int:
        folder = self._folder_of(start.run)
        env, exports = self._split_environment(start, folder)
        SYSTEM.mark_next_child(mark, env)
        # Until the child has dropped the keeper's handlers, a signal to it would be taken for one to the keeper.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, ALL_SIGNALS)
        try:
            if pid := os.fork():
                return pid
            self._become_container(folder, env, exports, standard_files)
        except OSError as error:
            raise CannotStart(f"Cannot start a process on {self._node}: {error.strerror}.") from None
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _split_environment(self, start: Start, folder: Path) -> tuple[dict[bytes, bytes], dict[bytes, bytes]]:
        """The variables that stand as they are, and the job's own, which the shell expands."""
        own = {
            **self._place.variables,
            "USER": self._user,  # MapReduce logs in to HDFS by it, also under a shared account.
            "PWD": str(folder / "work"),
            "LOG_DIRS": str(folder / "logs"),
            "LOCAL_DIRS": f"{self._place.job_folder}/{LOCAL_FOLDER}",
            "LOCAL_USER_DIRS": f"{self._place.job_folder}/{LOCAL_FOLDER}",
            "HADOOP_TOKEN_FILE_LOCATION": str(folder / "tokens"),
        }
        whole = self.environment(start) | {raw(name): raw(value) for name, value in own.items()}
        fixed = {raw(name) for name in own} | {b"CUDA_VISIBLE_DEVICES"}
        exports = {
            name: whole.pop(name)
            for name in list(whole)
            if name in self._job_variables and name not in fixed and SHELL_NAME.fullmatch(name)
        }
        return whole | self._defaults, exports

    def _become_container(
        self, folder: Path, env: dict[bytes, bytes], exports: dict[bytes, bytes], standard_files: Sequence[int]
    ) -> NoReturn:
        try:
            _leave_keeper(standard_files)
            os.umask(0o077)
            for path in (folder / "work", folder / "logs", folder.parent / LOCAL_FOLDER):
                path.mkdir(parents=True, exist_ok=True)
            (folder / "tokens").write_bytes(self._container.credentials)
            if self._container.shuffle_key:
                (folder / SHUFFLE_KEY_FILE).write_bytes(self._container.shuffle_key)
                (folder / SHUFFLE_KEY_FILE).replace(folder.parent / SHUFFLE_KEY_FILE)
            (folder / "launch.sh").write_bytes(launch_script(exports, self._arguments))
            self._link_files(folder)
            with suppress(FileExistsError):
                (folder / "work/tmp").mkdir()  # MapReduce's java.io.tmpdir.
            os.chdir(folder / "work")
            os.umask(self._umask)
            os.execve(_BASH, [_BASH, bytes(folder / "launch.sh")], env)
        except Exception as error:
            cause = str(error) if isinstance(error, TreadleError) else f"{error}."
            message = os.fsencode(f"Cannot start the container on {self._node}: {cause}")
            os.write(2, message + b"\n")
            (folder / "failure").write_bytes(message)
        finally:
            os._exit(EXIT_CANNOT_RUN)

    def _link_files(self, folder: Path) -> None:
        files, work = self._container.files, folder / "work"
        for staged in files:  # All folders first, so that no link is made through another.
            check_link_name(staged.name)
            (work / staged.name).parent.mkdir(parents=True, exist_ok=True)
        hdfs = Hdfs(self._user, self._place.hdfs_settings, folder / "tokens")
        shared = Cache(Path(self._place.cache_folder), self._place.cache_bytes, hdfs)
        own = Cache(folder.parent / "files", self._place.cache_bytes, hdfs)
        try:
            for staged in files:
                try:
                    (work / staged.name).symlink_to((own if staged.job_only else shared).fetch(staged, folder))
                except (FileNotFoundError, PermissionError) as error:
                    advice = "Keep a job's files where its user can read them on every node."
                    raise Refused(f"cannot fetch {staged.source}: {error.strerror}. {advice}") from None
                except (OSError, TreadleError) as error:
                    source = staged.file_system + staged.source
                    raise Refused(f"cannot fetch {source} as {staged.name!r}. {error}") from None
        finally:
            shared.trim()
            own.trim()


def _leave_keeper(standard_files: Sequence[int]) -> None:
    os.setsid()
    signal.set_wakeup_fd(-1)
    for number in ALL_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    for number, file in enumerate(standard_files):
        os.dup2(file, number)
    os.closerange(len(standard_files), os.sysconf("SC_OPEN_MAX"))
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
