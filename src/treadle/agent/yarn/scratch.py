"""Where containers and tasks with files work. Unlike the work folder, their users must be able to reach it by path.

job-JOB      belongs to the job's account, and goes when the job has ended
cache-UID    that account's copies of staged files
left-UID     the folders of that account's tasks with files. Only its user deletes what they have written
trash-*      is being deleted
"""

import logging
import os
import re
import secrets
import shutil
import stat
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from threading import Thread
from typing import Final

from treadle.agent.folder import WorkFolder
from treadle.agent.options import AgentOptions
from treadle.agent.removal import remove_tree
from treadle.hadoop.installation import hadoop_folders
from treadle.model.cleaners import kept_meanwhile
from treadle.model.containers import Place
from treadle.model.errors import Invalid, Refused

_PLAIN_PATH: Final = re.compile(r"[\w./+-]+")  # Applications put these paths in shell commands and lists, unquoted.
_PASSED_ON: Final = ("JAVA_HOME", "PATH", "LANG", "TZ", "CLASSPATH_PREPEND_DISTCACHE", "MALLOC_ARENA_MAX")
_HDFS_CLIENT_KEYS: Final = (
    *("fs.defaultFS", "fs.viewfs.", "dfs.nameservices", "dfs.ha.namenodes.", "dfs.namenode.rpc-address", "dfs.client."),
    *("dfs.data.transfer.", "hadoop.security.authentication", "hadoop.security.key.provider.path"),
)

log = logging.getLogger(__name__)


class Scratch:
    def __init__(self, folder: WorkFolder, options: AgentOptions) -> None:
        chosen = options.scratch_dir
        if chosen and not _PLAIN_PATH.fullmatch(str(chosen)):
            raise Invalid(f"--scratch-dir may hold only letters, digits and . / _ + -, unlike {str(chosen)!r}.")
        self._cache_bytes = options.cache_size
        self._for_others = (chosen or Path("/var/tmp")) / f"treadle-{folder.identity.folder}"
        self._for_own_account = self._for_others
        if not chosen and _PLAIN_PATH.fullmatch(str(folder.path)):
            self._for_own_account = folder.path / "scratch"
        self._jobs: dict[int, Path] = {}
        self._locks = ExitStack()
        for base in {self._for_own_account, self._for_others}:
            if _is_ours(base):
                self._locks.enter_context(kept_meanwhile(base))
                self._jobs |= {int(path.name.removeprefix("job-")): path for path in base.glob("job-*")}
                for path in base.glob("trash-*"):
                    _remove_soon(path)

    @property
    def jobs(self) -> list[int]:
        return list(self._jobs)

    def folder_of(self, job: int) -> Path | None:
        return self._jobs.get(job)

    def place(self, job: int, uid: int, variables: dict[str, str]) -> Place:
        base = self._for_own_account if uid == os.geteuid() else self._for_others
        job_folder, cache_folder, left_folder = base / f"job-{job}", base / f"cache-{uid}", base / f"left-{uid}"
        try:
            with suppress(FileExistsError):
                base.mkdir(0o700)
                self._locks.enter_context(kept_meanwhile(base))
            if not _is_ours(base):
                raise Refused(
                    f"{base} is another user's. Have an operator delete it, or set the agent's --scratch-dir."
                )
            base.chmod(0o711)
            for path in (job_folder, cache_folder, left_folder):
                path.mkdir(0o700, exist_ok=True)
                os.chown(path, uid, -1)
        except OSError as error:
            raise Refused(f"The agent cannot use {base}: {error.strerror}. Set its --scratch-dir.") from None
        self._jobs[job] = job_folder
        return Place(
            str(job_folder),
            str(cache_folder),
            self._cache_bytes,
            variables,
            self._defaults,
            self._hdfs_settings,
            str(left_folder),
        )

    def release(self, job: int) -> None:
        if path := self._jobs.pop(job, None):
            try:
                # Renamed first, since a job that is retried has the same id.
                _remove_soon(path.rename(path.with_name(f"trash-{secrets.token_hex(8)}")))
            except OSError as error:
                log.warning("Cannot delete %s: %s.", path, error.strerror)

    def clear(self) -> None:
        """Once nothing runs here any more. What tasks have left stays."""
        for base in filter(_is_ours, {self._for_own_account, self._for_others}):
            for path in (*base.iterdir(), base):
                if path != base and not path.name.startswith("left-"):
                    remove_tree(path)
                with suppress(OSError):
                    path.rmdir()

    @cached_property
    def _defaults(self) -> dict[str, str]:
        found = {"JAVA_HOME": str(Path(java).resolve().parents[1])} if (java := shutil.which("java")) else {}
        found["MALLOC_ARENA_MAX"] = "4"  # As under YARN. Jobs' sizes do not allow for glibc's eight arenas to a CPU.
        return found | hadoop_folders() | {name: os.environ[name] for name in _PASSED_ON if name in os.environ}

    @cached_property
    def _hdfs_settings(self) -> dict[str, str]:
        """Read here, since the library that fetches from HDFS knows neither ${variables} nor XInclude."""
        if "HADOOP_CONF_DIR" not in self._defaults:
            return {}
        from treadle.config.yarn.site_files import read_site_files

        try:
            keys = read_site_files(Path(self._defaults["HADOOP_CONF_DIR"]), "core-site.xml", "hdfs-site.xml")
        except (OSError, Invalid) as error:
            log.warning("Files are fetched from HDFS without its settings: %s", error)
            return {}
        return {key: keys.text(key) for key in keys.entries if key.startswith(_HDFS_CLIENT_KEYS)}


def _is_ours(base: Path) -> bool:
    with suppress(OSError):
        found = base.lstat()
        return stat.S_ISDIR(found.st_mode) and found.st_uid == os.geteuid()
    return False


def _remove_soon(path: Path) -> None:
    Thread(target=remove_tree, args=(path,), daemon=True).start()
