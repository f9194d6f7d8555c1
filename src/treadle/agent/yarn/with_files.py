"""Starts a task that has `--file` or `--archive`. They lie in a folder of its own, left-UID/job-JOB-run-RUN.

What the task writes there may be its only result. So that folder is outside the job's from the start, and outlasts
even a crash of the keeper or the machine.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Final, NoReturn

from treadle.agent.keeper.program import CannotStart, Program, Sidecar
from treadle.agent.removal import remove_tree
from treadle.agent.system import SYSTEM
from treadle.agent.yarn.copying import Sources
from treadle.agent.yarn.hdfs import Hdfs
from treadle.agent.yarn.links import BYTECODE
from treadle.agent.yarn.staging import close_run_folder, fork_task, link_files, run_folder, unlink_files
from treadle.model.api import RUN_TOKEN_VARIABLE
from treadle.model.containers import StagedFile
from treadle.model.errors import Refused
from treadle.model.link import Define, Exited, Start, Stream

_FOLDERS_SEARCHED_MOST: Final = 1000


class ProgramWithFiles(Program):
    def __init__(self, define: Define, node: str, account_env: dict[str, str]) -> None:
        assert define.place
        super().__init__(define, node, account_env)
        self._define, self._place = define, define.place

    def environment(self, start: Start) -> dict[bytes, bytes]:
        work = bytes(self._work(start.run))
        return super().environment(start) | {b"TREADLE_FILES": work, b"PWD": self._folder_of(start)}

    def _folder_of(self, start: Start) -> bytes:
        return self._folder if self._define.launch.cwd else bytes(self._work(start.run))

    def _work(self, run: int) -> Path:
        return Path(self._place.left_folder, f"job-{self._define.job}-run-{run}")

    def sidecar(self, run: int, write_log: Callable[[Stream, bytes], None], log_bytes: int) -> Sidecar:
        folder, script = run_folder(self._place, run), super().sidecar(run, write_log, log_bytes)
        return _OwnFolder(folder, self._define.launch.files, self._work(run), self._node, write_log, script)

    def spawn(self, start: Start, mark: int, standard_files: Sequence[int]) -> int:
        folder, env = run_folder(self._place, start.run), self.environment(start)
        try:
            self._arguments = self._files.arguments(start)
        except Refused as refusal:
            raise CannotStart(str(refusal)) from None
        SYSTEM.mark_next_child(mark, env)
        become = partial(self._become_task, start, folder, env)
        return fork_task(become, folder, standard_files, f"Cannot start the task on {self._node}")

    def _become_task(self, start: Start, folder: Path, env: dict[bytes, bytes]) -> NoReturn:
        (folder / "tokens").touch()
        hdfs = Hdfs(self._define.user, self._place.hdfs_settings, folder / "tokens")
        sources = Sources(hdfs, start.env.get(RUN_TOKEN_VARIABLE, ""))
        link_files(self._define.launch.files, folder, self._work(start.run), self._place, sources)
        os.umask(self._umask)
        self._enter_folder(start)
        self._executable = self._find_executable()
        if self.window:  # A session's leader that opens a terminal gets its signals and its job control.
            os.close(os.open(os.ttyname(1), os.O_RDWR))
        with self._files.standard_files(start, range(3)) as files:
            for number, file in enumerate(files):
                os.dup2(file, number)
        try:
            os.execve(self._executable, self._arguments, env)
        except OSError as error:
            raise self._explain(error) from None


class _OwnFolder:
    """Goes with its task only if that has written nothing in it."""

    def __init__(
        self,
        folder: Path,
        files: Sequence[StagedFile],
        work: Path,
        node: str,
        write_log: Callable[[Stream, bytes], None],
        script: Sidecar | None,
    ) -> None:
        self._folder = folder
        self._files = files
        self._work = work
        self._node = node
        self._write_log = write_log
        self._script = script

    def tend(self) -> bool:
        return False

    def close(self, result: Exited) -> None:
        work = self._work
        if self._script:
            self._script.close(result)
        unlink_files(self._files, self._folder, work)
        if _holds_files(work):
            note = f"The files that this task wrote stay until you delete them, in {self._node}:{work}"
            with suppress(OSError):
                self._write_log(Stream.STDERR, os.fsencode(f"treadle: {note}\n"))
        else:
            remove_tree(work)
        close_run_folder(self._folder, result)


def _holds_files(work: Path) -> bool:
    """Or may: a folder that cannot be read counts."""
    errors: list[OSError] = []
    for count, (_, folders, names) in enumerate(os.walk(work, onerror=errors.append)):
        if names or count > _FOLDERS_SEARCHED_MOST:
            return True
        folders[:] = [name for name in folders if name != BYTECODE]
    return any(not isinstance(error, FileNotFoundError) for error in errors)
