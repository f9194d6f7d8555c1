"""Makes Hadoop RPC calls over a blocking socket, one at a time."""

import secrets
import socket
from typing import Self

from google.protobuf.message import Message

from treadle.hadoop import messages as pb
from treadle.hadoop.errors import Malformed
from treadle.hadoop.frames import M, parse
from treadle.hadoop.rpc import ClientSide, Reply, Send


class Client:
    def __init__(
        self,
        address: tuple[str, int],
        protocol: str,
        *,
        token: pb.Token | None = None,
        user: str = "",
        real_user: str = "",
        timeout: float = 120.0,
    ) -> None:
        """Logs in with the token, or else as `user`. A refusal is an RpcError, here or from the first call."""
        self._wire = ClientSide(protocol, secrets.token_bytes(16), token=token, user=user, real_user=real_user)
        self._socket = socket.create_connection(address, timeout)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
            self._socket.sendall(self._wire.opening())
            while not self._wire.ready:
                step = self._next_event()
                assert isinstance(step, Send)
                self._socket.sendall(step.data)
        except BaseException:
            self.close()
            raise

    def call(self, method: str, request: Message, response: type[M]) -> M:
        call_id, data = self._wire.call(method, request)
        self._socket.sendall(data)
        reply = self._next_event()
        if not isinstance(reply, Reply) or reply.call_id != call_id:
            raise Malformed(f"The server did not answer {method}, but another call.")
        if reply.error is not None:
            raise reply.error
        return parse(response, reply.response)

    def _next_event(self) -> Send | Reply:
        while (event := self._wire.next_event()) is None:
            if not (data := self._socket.recv(1 << 16)):
                raise ConnectionResetError("The server closed the connection.")
            self._wire.receive(data)
        return event

    def close(self) -> None:
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
