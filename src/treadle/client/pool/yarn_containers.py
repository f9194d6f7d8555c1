"""Starts workers in YARN's containers. Each runs under worker.bash, which connects back to us.

YARN itself does not say when a container's command begins, gives it no port, and leaves it running for ten minutes
after its master's death. That connection does those things.
"""

import asyncio
import hmac
import os
import random
import secrets
import shlex
import threading
from collections.abc import Callable, Coroutine, Mapping
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import cycle, islice
from pathlib import Path
from typing import Any, Final, TypeVar
from urllib.parse import urlsplit

from treadle.client.launch import make_launch
from treadle.client.pool.backend import ERROR_BYTES, Cause, Ended, News, Order, Started
from treadle.client.pool.routes import address_facing
from treadle.client.pool.yarn_site import Site
from treadle.hadoop import messages as pb
from treadle.hadoop import rpc
from treadle.hadoop.client import call_once
from treadle.hadoop.credentials import Credentials
from treadle.hadoop.errors import RpcError
from treadle.model.containers import StagedFile
from treadle.model.errors import Invalid
from treadle.model.escapes import unescape_bytes

T = TypeVar("T")

GRACE: Final = 10.0
_NODE_TIMEOUT: Final = 30.0
_PORTS: Final = range(20_000, 32_768)  # Below those that Linux gives to outgoing connections.
_PORTS_OFFERED: Final = 6
_MARK: Final = "treadle-pool"
# The script travels as a secret among the credentials. YARN would rewrite parts of a command or a variable, and copies
# both into logs that other users can often read.
_COMMAND: Final = (
    f"exec /bin/bash <(LC_ALL=C sed 1,/^{_MARK}/d '$HADOOP_TOKEN_FILE_LOCATION') '<LOG_DIR>'"
    " >'<LOG_DIR>/stdout' 2>'<LOG_DIR>/stderr'"
)


@dataclass
class Trace:
    """What we have seen of one container."""

    listens_at: str = ""
    began: bool = False  # Its command did.
    errors: bytes = b""
    connection: asyncio.StreamWriter | None = None
    life: "asyncio.Task[None]" = field(init=False)


class Containers:
    """Has a thread of its own, which calls `tell` with news, or with None if YARN will soon have some."""

    def __init__(self, order: Order, site: Site, tell: Callable[[News | None], object]) -> None:
        # Hadoop's RPC is not encrypted, so our own environment, which may hold keys, stays here.
        launch = make_launch(order.command, {**order.surroundings, "clean_env": True})
        self._words = [unescape_bytes(word) for word in launch.command]
        self._env = {"PYTHONUNBUFFERED": "1"} | {name: unescape_bytes(value) for name, value in launch.env.items()}
        for name in (name for name in self._env if not (name.isascii() and name.isidentifier())):
            raise Invalid(f"On YARN, a variable's name holds only letters, digits and _. Rename {name!r}.")
        folder = self._env.pop("PWD")
        self._folder = "" if order.archives else folder
        self._path = self._env.pop("PATH", "" if order.surroundings.get("clean_env") else os.environ.get("PATH", ""))
        self._resources = [pb.StringLocalResourceMap(key=each.name, value=_resource(each)) for each in order.archives]
        self._tokens = {token.service.encode(): token for token in site.file_system_tokens()}
        self._script = Path(__file__).with_name("worker.bash").read_text()
        self._ports = cycle(random.sample(_PORTS, len(_PORTS)))
        self._tell = tell
        self._traces: dict[int, Trace] = {}
        self._loop: asyncio.AbstractEventLoop | None = None

    def start(self, container: pb.Container, node_token: pb.Token, variables: Mapping[str, str]) -> None:
        async def begin() -> None:
            trace = self._traces[container.id.id] = Trace()
            trace.life = asyncio.create_task(self._live(container, node_token, variables, trace))

        self._in_thread(begin())

    def warn(self, grant: int) -> None:
        """Sends the worker SIGTERM, unless one comes within a second: Treadle's nodes send it, and Hadoop's do not."""
        self._in_thread(self._warn(grant, delay=1))

    def stop(self, grant: int) -> "Future[None]":
        """Done when the worker is gone, or has had its grace."""
        return self._in_thread(self._stop(grant))

    def forget(self, grant: int, patience: float) -> Trace | None:
        """For a container that has ended. Its last words may still be on their way."""
        return self._in_thread(self._forget(grant, patience)).result()

    def starting(self) -> list[str]:
        """Where we wait for workers that have yet to connect."""
        return [trace.listens_at for trace in list(self._traces.values()) if trace.connection is None]

    def close(self) -> None:
        async def stop_all() -> None:
            await asyncio.gather(*map(self._stop, list(self._traces)))
            await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)

        if loop := self._loop:
            self._in_thread(stop_all()).result()
            loop.call_soon_threadsafe(loop.stop)

    def _in_thread(self, work: Coroutine[Any, Any, T]) -> "Future[T]":
        def serve(loop: asyncio.AbstractEventLoop) -> None:
            with closing(loop):
                loop.run_forever()

        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            threading.Thread(target=serve, args=(self._loop,), daemon=True).start()
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    async def _warn(self, grant: int, delay: int = 0) -> bool:
        trace = self._traces.get(grant)
        if trace is None or trace.connection is None or trace.connection.is_closing():
            return False
        trace.connection.write(b"%d\n" % delay)
        return True

    async def _stop(self, grant: int) -> None:
        await self._forget(grant, GRACE if await self._warn(grant) else 0)

    async def _forget(self, grant: int, patience: float) -> Trace | None:
        if trace := self._traces.get(grant):
            await asyncio.wait([trace.life], timeout=patience)
            trace.life.cancel()
        return self._traces.pop(grant, None)

    async def _live(self, container: pb.Container, token: pb.Token, variables: Mapping[str, str], trace: Trace) -> None:
        grant, node = container.id.id, (container.node_id.host, container.node_id.port)
        secret = secrets.token_hex(16)
        greeted: asyncio.Future[tuple[asyncio.StreamReader, bytes]] = asyncio.Future()

        async def greet(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            with suppress(OSError, ValueError):
                said, _, port = (await asyncio.wait_for(reader.readline(), GRACE)).strip().partition(b" ")
                if hmac.compare_digest(said, secret.encode()) and not greeted.done():
                    trace.connection = writer
                    greeted.set_result((reader, port))
                    return
            writer.close()

        try:
            ours = await asyncio.to_thread(address_facing, node[:1])
            with closing(await asyncio.start_server(greet, ours, 0, limit=1000)) as server:
                trace.listens_at = "{}/{}".format(*server.sockets[0].getsockname())
                request = self._start_request(container, trace.listens_at, secret, variables)
                answer = await call_once(
                    *(node, rpc.CONTAINER_PROTOCOL, "startContainers", request, pb.StartContainersResponse),
                    token=token,
                    timeout=_NODE_TIMEOUT,
                )
                for refusal in answer.failed_requests:
                    raise RpcError(refusal.exception.class_name, refusal.exception.message)
                reader, port = await greeted
        except (OSError, RpcError) as error:
            cause = str(error).partition("\n\tat ")[0] or "it did not answer"
            self._tell(Ended(grant, Cause.LOST, None, f"Starting it through {node[0]}:{node[1]} failed: {cause}"))
        else:
            if port.isdigit():
                trace.began = True
                self._tell(Started(grant, (node[0], int(port))))
            with suppress(OSError):
                while data := await reader.read(ERROR_BYTES):
                    trace.errors = (trace.errors + data)[-ERROR_BYTES:]
            self._tell(None)
        finally:
            if trace.connection:
                trace.connection.close()

    def _start_request(
        self, container: pb.Container, pool: str, secret: str, variables: Mapping[str, str]
    ) -> pb.StartContainersRequest:
        texts = {"pool": pool, "secret": secret, "folder": self._folder, "path": self._path}
        lists = {
            "ports": map(str, islice(self._ports, _PORTS_OFFERED)),
            "variables": map("=".join, {**self._env, **variables, "TREADLE_HOST": container.node_id.host}.items()),
            "words": self._words,
        }
        lines = [
            f"\n{_MARK}\nerror_bytes={ERROR_BYTES}",
            *(f"{name}={shlex.quote(text)}" for name, text in texts.items()),
            *(f"{name}=({shlex.join(words)})" for name, words in lists.items()),
            self._script,
        ]
        context = pb.ContainerLaunchContext(
            command=[_COMMAND],
            local_resources=self._resources,
            tokens=Credentials(self._tokens, {b"script": os.fsencode("\n".join(lines))}).encode(),
        )
        start = pb.StartContainerRequest(container_launch_context=context, container_token=container.container_token)
        return pb.StartContainersRequest(start_container_request=[start])


def _resource(archive: StagedFile) -> pb.LocalResource:
    place = urlsplit(archive.file_system or "file://")
    host, _, port = place.netloc.partition(":")  # `hostname` would lower the case of a name service.
    url = pb.URL(scheme=place.scheme, host=host or None, port=int(port or -1), file=archive.source)
    return pb.LocalResource(resource=url, timestamp=archive.modified_ms, type=pb.ARCHIVE, visibility=pb.PRIVATE)
