"""Where YARN's managers are and how to log in, as HADOOP_CONF_DIR and the environment say."""

import os
import pwd
import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit

from google.protobuf.message import Message

from treadle.config.yarn.findings import Findings
from treadle.config.yarn.markup import read_xml
from treadle.config.yarn.properties import Properties
from treadle.hadoop import errors, rpc
from treadle.hadoop import messages as pb
from treadle.hadoop.client import Address, FailoverClient
from treadle.hadoop.credentials import decode_credentials
from treadle.hadoop.errors import RpcError
from treadle.hadoop.frames import M
from treadle.hadoop.tokens import DELEGATION
from treadle.model.errors import Forbidden, Invalid, TreadleError

CLIENT_PORT: Final = ("address", 8032)
MASTER_PORT: Final = ("scheduler.address", 8030)
FIRST_PATIENCE: Final = 10.0
"""Seconds to look for an active server at the start, when the address may be to blame."""

_MANAGER: Final = "yarn.resourcemanager."
_KERBEROS: Final = (
    "This cluster demands Kerberos, which Treadle does not speak. Fetch a delegation token with Hadoop's own tools, "
    "and name its file in HADOOP_TOKEN_FILE_LOCATION."
)


class NoManager(TreadleError):
    """None of the configured servers answers."""


class Site:
    def __init__(self) -> None:
        if not (named := os.environ.get("HADOOP_CONF_DIR") or os.environ.get("YARN_CONF_DIR")):
            raise Invalid("The back end `yarn` needs HADOOP_CONF_DIR. Set it to the folder of your yarn-site.xml.")
        self.folder = Path(named).absolute()
        if not (self.folder / "yarn-site.xml").is_file():
            raise Invalid(
                f"HADOOP_CONF_DIR names {self.folder}, which holds no yarn-site.xml. Name the folder that does."
            )
        findings = Findings()
        self._keys = Properties(self.folder, findings)
        for name in ("core-site.xml", "yarn-site.xml"):
            if (path := self.folder / name).is_file():
                self._keys.load(path, read_xml(path))
        findings.raise_any(str(self.folder))
        self._user = os.environ.get("HADOOP_USER_NAME") or pwd.getpwuid(os.getuid()).pw_name
        files = _listed(os.environ.get("HADOOP_TOKEN_FILE_LOCATION", ""), self._keys.text("hadoop.token.files"))
        self.token_files = [os.path.abspath(path) for path in files]
        self._tokens = [token for path in self.token_files for token in _tokens_in(path)]

    def managers(self, port: tuple[str, int]) -> list[Address]:
        key, default_port = port
        suffixes = [""]
        if self._keys.flag(_MANAGER + "ha.enabled"):
            suffixes = [f".{name}" for name in _listed(self._keys.text(_MANAGER + "ha.rm-ids"))]
            if not suffixes:
                raise Invalid(f"{self.folder}/yarn-site.xml turns HA on. List its managers in {_MANAGER}ha.rm-ids.")
        found = []
        for suffix in suffixes:
            host = self._keys.text(f"{_MANAGER}hostname{suffix}", "" if suffix else "localhost")
            found.append(self._address(_MANAGER + key + suffix, default_port, host and f"{host}:{default_port}"))
        return found

    def client(self) -> FailoverClient:
        addresses = self.managers(CLIENT_PORT)
        services = _spellings(addresses)
        fitting = (each for each in self._tokens if services & set(each.service.split(",")))
        token = next((each for each in fitting if each.kind == DELEGATION.name), None)
        if token is None and self._keys.text("hadoop.security.authentication").lower() == "kerberos":
            raise Forbidden(_KERBEROS)
        user = "" if token else self._user
        return FailoverClient(addresses, rpc.CLIENT_PROTOCOL, token=token, user=user, patience=FIRST_PATIENCE)

    def call(self, client: FailoverClient, method: str, request: Message, response: type[M]) -> M:
        try:
            return client.call(method, request, response)
        except ConnectionError as causes:
            raise NoManager(f"No server answers ({causes}). Check the addresses in {self.folder}.") from None
        except RpcError as refusal:
            if refusal.java_class == errors.ACCESS_DENIED and "SIMPLE authentication is not enabled" in str(refusal):
                raise Forbidden(_KERBEROS) from None
            raise RpcError(refusal.java_class, str(refusal).partition("\n\tat ")[0]) from None  # Less Java's stack.

    def file_system_tokens(self) -> list[pb.Token]:
        return [token for token in self._tokens if token.kind == "HDFS_DELEGATION_TOKEN"]

    def _address(self, key: str, default_port: int, default: str) -> Address:
        text = self._keys.text(key, default)
        with suppress(ValueError):
            url = urlsplit(text if "://" in text else f"//{text}")
            if url.hostname and "${" not in text:
                return "localhost" if url.hostname == "0.0.0.0" else url.hostname, url.port or default_port
        raise Invalid(f"In {self.folder}, {key} is {repr(text) if text else 'missing'}. Set it to HOST:PORT.")


def _listed(*texts: str) -> list[str]:
    return [word.strip() for text in texts for word in re.split(r"[,\n]", text) if word.strip()]


def _tokens_in(path: str) -> list[pb.Token]:
    try:
        return list(decode_credentials(Path(path).read_bytes()).tokens.values())
    except (OSError, Invalid) as error:
        cause = f"{error.strerror}. Fetch the token again." if isinstance(error, OSError) else error
        raise Invalid(f"Cannot read Hadoop's tokens from {path}: {cause}") from None


def _spellings(addresses: list[Address]) -> set[str]:
    """A token names its service by host or in numbers."""
    found = {f"{host}:{port}" for host, port in addresses}
    for host, port in addresses:
        with suppress(OSError):
            found |= {f"{entry[4][0]}:{port}" for entry in socket.getaddrinfo(host, port)}
    return found
