"""Reads staged files from HDFS by its own protocol, so that no JVM is started."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from hdfs_native import Client, FileStatus

from treadle.model.errors import Refused

_DEFAULT_PORT: Final = 8020


class Hdfs:
    """Only for a container's own process, since the library takes its login from the environment."""

    def __init__(self, user: str, variables: dict[str, str]) -> None:
        self.user = user
        self._variables = variables | {"HADOOP_USER_NAME": user}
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
            os.environ.update(self._variables)
            self._clients[file_system] = Client(None if file_system.endswith("://") else file_system)
        return self._clients[file_system]

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except FileNotFoundError:
            raise Refused("HDFS has no such file. Leave it there while the job runs.") from None
        except (OSError, RuntimeError) as error:
            said = re.split(r"\\n|\n", str(error))[0][:500]  # A Java stack trace follows.
            raise Refused(
                f"HDFS said to {self.user}: {said}. Check the file's permissions, that HDFS is up, and that the "
                "agent's HADOOP_CONF_DIR holds its settings."
            ) from None
