"""Starts a task that has `--file` or `--archive`. They lie in a folder of its own, run-RUN/work in the job's."""

import os
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Final, NoReturn

from treadle.agent.keeper.program import CannotStart, Program, Sidecar
from treadle.agent.system import SYSTEM
from treadle.agent.yarn.copying import Sources
from treadle.agent.yarn.hdfs import Hdfs
from treadle.agent.yarn.staging import close_run_folder, fork_task, link_files, run_folder
from treadle.model.api import RUN_TOKEN_VARIABLE
from treadle.model.containers import UPLOAD_TIME, StagedFile
from treadle.model.errors import Refused
from treadle.model.link import Define, Exited, Start, Stream

_FOLDERS_SEARCHED_MOST: Final = 1000


class ProgramWithFiles(Program):
    def __init__(self, define: Define, node: str, account_env: dict[str, str]) -> None:
        assert define.place
        super().__init__(define, node, account_env)
        self._define, self._place = define, define.place

    def environment(self, start: Start) -> dict[bytes, bytes]:
        work = bytes(run_folder(self._place, start.run) / "work")
        return super().environment(start) | {b"TREADLE_FILES": work, b"PWD": self._folder_of(start)}

    def _folder_of(self, start: Start) -> bytes:
        return self._folder if self._define.launch.cwd else bytes(run_folder(self._place, start.run) / "work")

    def sidecar(self, run: int, write_log: Callable[[Stream, bytes], None]) -> Sidecar:
        kept = Path(self._place.left_folder, f"job-{self._define.job}-run-{run}")
        folder, script = run_folder(self._place, run), super().sidecar(run, write_log)
        return _OwnFolder(folder, self._define.launch.files, kept, self._node, write_log, script)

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
        link_files(self._define.launch.files, folder, self._place, Sources(hdfs, start.env.get(RUN_TOKEN_VARIABLE, "")))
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
    """What the task has written there may be its only result, so that outlasts it."""

    def __init__(
        self,
        folder: Path,
        files: Sequence[StagedFile],
        kept: Path,
        node: str,
        write_log: Callable[[Stream, bytes], None],
        script: Sidecar | None,
    ) -> None:
        self._folder = folder
        self._files = files
        self._kept = kept
        self._node = node
        self._write_log = write_log
        self._script = script

    def tend(self) -> bool:
        return False

    def close(self, result: Exited) -> None:
        work = self._folder / "work"
        if self._script:
            self._script.close(result)
        for staged in self._files:
            with suppress(OSError):
                found = (work / staged.name).lstat()
                unchanged = stat.S_ISREG(found.st_mode) and found.st_nlink > 1 and found.st_mtime == UPLOAD_TIME
                if unchanged or stat.S_ISLNK(found.st_mode):
                    (work / staged.name).unlink()
        if _holds_files(work):
            try:
                work.rename(self._kept)
                note = f"The files that this task wrote stay until you delete them, in {self._node}:{self._kept}"
            except OSError as error:
                note = f"The files that this task wrote in its folder could not be kept: {error.strerror}."
            with suppress(OSError):
                self._write_log(Stream.STDERR, os.fsencode(f"treadle: {note}\n"))
        close_run_folder(self._folder, result)


def _holds_files(work: Path) -> bool:
    for count, (_, folders, names) in enumerate(os.walk(work)):
        if names or count > _FOLDERS_SEARCHED_MOST:
            return True
        folders[:] = [name for name in folders if name != "__pycache__"]
    return False
