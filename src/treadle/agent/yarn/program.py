"""Starts a container, from within its keeper and so as the job's user.

In the job's folder:

local/               LOCAL_DIRS, which outlasts each container
shuffle-key          with which reducers sign their requests for the map output there
files/               copies that go with the job
run-RUN/work         the container's current folder, with the links to its files
run-RUN/logs         LOG_DIRS
run-RUN/tokens, launch.sh, failure
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Final, NoReturn

from treadle.agent.keeper.program import Program
from treadle.agent.keeper.task_files import raw
from treadle.agent.system import SYSTEM
from treadle.agent.yarn.copying import Sources
from treadle.agent.yarn.hdfs import Hdfs
from treadle.agent.yarn.log_folder import LogFolder
from treadle.agent.yarn.script import SHELL_NAME, launch_script
from treadle.agent.yarn.staging import close_run_folder, fork_task, link_files, run_folder
from treadle.model.containers import LOCAL_FOLDER, SHUFFLE_KEY_FILE
from treadle.model.link import Define, Exited, Start, Stream
from treadle.model.log_reading import CUT_SHORT

_BASH: Final = b"/bin/bash"


class RunFolder:
    """What the keeper does for a container while it runs, and when it is gone."""

    def __init__(self, path: Path, write_log: Callable[[Stream, bytes], None], log_bytes: int) -> None:
        self._logs = LogFolder(path / "logs", write_log, log_bytes)
        self._path = path

    def tend(self) -> bool:
        return self._logs.copy_some()

    def close(self, result: Exited) -> None:
        self._logs.copy_rest()
        if self._logs.error and not result.message:
            result.message = f"{CUT_SHORT} on its node: {self._logs.error}."
        close_run_folder(self._path, result)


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

    def sidecar(self, run: int, write_log: Callable[[Stream, bytes], None], log_bytes: int) -> RunFolder:
        return RunFolder(run_folder(self._place, run), write_log, log_bytes)

    def spawn(self, start: Start, mark: int, standard_files: Sequence[int]) -> int:
        folder = run_folder(self._place, start.run)
        env, exports = self._split_environment(start, folder)
        SYSTEM.mark_next_child(mark, env)
        become = partial(self._become_container, folder, env, exports)
        return fork_task(become, folder, standard_files, f"Cannot start the container on {self._node}")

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

    def _become_container(self, folder: Path, env: dict[bytes, bytes], exports: dict[bytes, bytes]) -> NoReturn:
        for path in (folder / "logs", folder.parent / LOCAL_FOLDER):
            path.mkdir(exist_ok=True)
        (folder / "tokens").write_bytes(self._container.credentials)
        if self._container.shuffle_key:
            (folder / SHUFFLE_KEY_FILE).write_bytes(self._container.shuffle_key)
            (folder / SHUFFLE_KEY_FILE).replace(folder.parent / SHUFFLE_KEY_FILE)
        (folder / "launch.sh").write_bytes(launch_script(exports, self._arguments))
        hdfs = Hdfs(self._user, self._place.hdfs_settings, folder / "tokens")
        link_files(self._container.files, folder, folder / "work", self._place, Sources(hdfs))
        with suppress(FileExistsError):
            (folder / "work/tmp").mkdir()  # MapReduce's java.io.tmpdir.
        os.chdir(folder / "work")
        os.umask(self._umask)
        os.execve(_BASH, [_BASH, bytes(folder / "launch.sh")], env)
