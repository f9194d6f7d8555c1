"""Reads staged files from HDFS by its own protocol, so that no JVM is started."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from hdfs_native import Client, FileStatus

from treadle.model.errors import Refused

_DEFAULT_PORT: Final = 8020


class Hdfs:
    """Only for a container's own process, since the library takes its login from the environment."""

    def __init__(self, user: str, settings: dict[str, str], tokens: Path) -> None:
        self.user = user
        self._settings = settings
        self._tokens = tokens
        self._clients: dict[str, Client] = {}

    def status(self, file_system: str, path: str) -> FileStatus:
        with self._explained():
            return self._client(file_system).get_file_info(path)

    def children(self, file_system: str, path: str) -> Iterator[FileStatus]:
        with self._explained():
            yield from self._client(file_system).list_status(path)

    def read(self, file_system: str, path: str) -> Iterator[bytes]:
        with self._explained():
            yield from self._client(file_system).read(path)

    def _client(self, file_system: str) -> Client:
        if file_system not in self._clients:
            os.environ.pop("HADOOP_PROXY_USER", None)
            os.environ.update(HADOOP_USER_NAME=self.user, HADOOP_TOKEN_FILE_LOCATION=str(self._tokens))
            self._clients[file_system] = Client(self._url_of(file_system), self._settings, config_dir=os.devnull)
        return self._clients[file_system]

    def _url_of(self, file_system: str) -> str:
        """The library takes every name without a port for that of a service with several NameNodes."""
        if file_system.endswith("://"):
            file_system = self._settings.get("fs.defaultFS", file_system)
        scheme, _, name = file_system.rstrip("/").partition("://")
        if scheme != "hdfs" or re.search(r":\d+$", name) or f"dfs.ha.namenodes.{name}" in self._settings:
            return file_system
        return "hdfs://" + self._settings.get(f"dfs.namenode.rpc-address.{name}", f"{name}:{_DEFAULT_PORT}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise Refused("HDFS has no such file. Leave it there while the job runs.") from None
        except (OSError, RuntimeError) as error:
            said = re.split(r"\\n|\n", str(error))[0][:500]  # A Java stack trace follows.
            raise Refused(
                f"Reading it as {self.user} failed: {said}. Check the file's permissions, that HDFS is up, "
                "and that the agent's HADOOP_CONF_DIR holds its settings."
            ) from None
