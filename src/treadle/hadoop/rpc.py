"""Both ends of a Hadoop RPC v9 connection, as bytes in and events out. Sockets are in `server` and `client`.

The client opens with seven bytes. If they ask for SASL, two round trips follow. Then comes one frame that names the
user, and then calls, whose replies may come in any order.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Final, NamedTuple

from google.protobuf.message import Message

from treadle.hadoop import errors, sasl
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import Malformed, RpcError
from treadle.hadoop.frames import FrameReader, pack, parse

CLIENT_PROTOCOL: Final = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
MASTER_PROTOCOL: Final = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
CONTAINER_PROTOCOL: Final = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"
TRACKER_PROTOCOL: Final = "org.apache.hadoop.yarn.server.api.ResourceTrackerPB"
ADMIN_PROTOCOL: Final = "org.apache.hadoop.yarn.server.api.ResourceManagerAdministrationProtocolPB"
HA_PROTOCOL: Final = "org.apache.hadoop.ha.HAServiceProtocol"

MOST_LOGIN_FRAME_BYTES: Final = 16 * 1024
MOST_CALL_BYTES: Final = 16 * 1024 * 1024
MOST_REPLY_BYTES: Final = 128 * 1024 * 1024

_VERSION: Final = 9
_GREETING: Final = b"hrpc" + bytes([_VERSION])
_NO_SASL, _WITH_SASL = 0x00, 0xDF
_SASL_CALL, _CONTEXT_CALL, _PING_CALL, _NO_CALL = -33, -3, -4, -2
_TOKEN: Final = pb.SaslAuth(method="TOKEN", mechanism="DIGEST-MD5", protocol="", server_id=sasl.REALM)
_SIMPLE: Final = pb.SaslAuth(method="SIMPLE", mechanism="")
_DETAILS: Final = {errors.NO_SUCH_METHOD: pb.ERROR_NO_SUCH_METHOD, errors.NO_SUCH_PROTOCOL: pb.ERROR_NO_SUCH_PROTOCOL}
_FATAL_DETAILS: Final = {
    errors.RPC_FAILED: pb.FATAL_INVALID_RPC_HEADER,
    errors.VERSION_MISMATCH: pb.FATAL_VERSION_MISMATCH,
}


class Send(NamedTuple):
    data: bytes


class Login(NamedTuple):
    """Only the token is proven. The names are the client's claim."""

    token_identifier: bytes | None
    user: str
    real_user: str  # Not empty: this user logged in, and wants to act as `user`.


class Call(NamedTuple):
    header: pb.RpcRequestHeader
    protocol: str
    method: str
    request: bytes


class Reply(NamedTuple):
    call_id: int
    response: bytes
    error: RpcError | None


class _Awaiting(Enum):
    GREETING = auto()
    NEGOTIATION = auto()
    PROOF = auto()
    CONTEXT = auto()
    CALLS = auto()


class ServerSide:
    def __init__(self, password_of: Callable[[bytes], bytes], nonce: bytes) -> None:
        """`password_of` takes a token's identifier, and raises RpcError for one that is not valid."""
        self._password_of = password_of
        self._nonce = nonce
        self._frames = FrameReader(MOST_LOGIN_FRAME_BYTES)
        self._awaiting = _Awaiting.GREETING
        self._identifier: bytes | None = None
        self._header = pb.RpcRequestHeader(call_id=_NO_CALL)
        self._named, self._names = b"", ("", "")
        self.receive, self.has_unread = self._frames.receive, self._frames.has_unread

    def next_event(self) -> Send | Login | Call | None:
        """None: more bytes are needed. After an RpcError, send `fatal` and close."""
        if self._awaiting is _Awaiting.GREETING and not self._greeted():
            return None
        while parts := self._frames.next_frame():
            self._header = header = parse(pb.RpcRequestHeader, parts[0])
            shape = (min(header.call_id, 0), len(parts))
            if shape == (0, 3) and self._awaiting is _Awaiting.CALLS and header.rpc_kind == pb.RPC_PROTOCOL_BUFFER:
                if parts[1] != self._named:  # A connection mostly repeats one method.
                    named = parse(pb.RequestHeader, parts[1])
                    self._named, self._names = parts[1], (named.declaring_class_protocol_name, named.method_name)
                return Call(header, *self._names, parts[2])
            if shape == (_CONTEXT_CALL, 2) and self._awaiting is _Awaiting.CONTEXT:
                names = parse(pb.IpcConnectionContext, parts[1]).user_info
                self._awaiting, self._frames.most_bytes = _Awaiting.CALLS, MOST_CALL_BYTES
                return Login(self._identifier, names.effective_user, names.real_user)
            if shape == (_SASL_CALL, 2):
                if answer := self._sasl(parse(pb.RpcSasl, parts[1])):
                    return Send(pack(_reply_header(header, pb.RPC_SUCCESS), answer))
            elif shape != (_PING_CALL, 1):
                raise Malformed(f"A frame with call id {header.call_id} and {len(parts)} messages is out of place.")
        return None

    def _greeted(self) -> bool:
        if (greeting := self._frames.take(7)) is None:
            return False
        if not greeting.startswith(_GREETING):
            raise RpcError(errors.VERSION_MISMATCH, f"This port speaks version {_VERSION} of Hadoop's RPC.")
        if greeting[6] not in (_NO_SASL, _WITH_SASL):
            raise Malformed(f"There is no way of logging in numbered {greeting[6]}.")
        self._awaiting = _Awaiting.NEGOTIATION if greeting[6] == _WITH_SASL else _Awaiting.CONTEXT
        return True

    def _sasl(self, said: pb.RpcSasl) -> pb.RpcSasl | None:
        if self._awaiting is _Awaiting.NEGOTIATION and said.state == pb.SASL_NEGOTIATE:
            self._awaiting = _Awaiting.PROOF
            # SIMPLE is offered even where it will be refused: a client with no offer to take retries in silence.
            offer = pb.RpcSasl(state=pb.SASL_NEGOTIATE, auths=[_TOKEN, _SIMPLE])
            offer.auths[0].challenge = sasl.challenge(self._nonce)
            return offer
        if self._awaiting is not _Awaiting.PROOF or said.state != pb.SASL_INITIATE or len(said.auths) != 1:
            raise Malformed("A SASL message is out of place.")
        if said.auths[0].method not in (_TOKEN.method, _SIMPLE.method):
            raise RpcError(errors.ACCESS_DENIED, "Treadle takes tokens and SIMPLE logins. Kerberos is not supported.")
        self._awaiting = _Awaiting.CONTEXT
        if said.auths[0].method == _SIMPLE.method:
            return None
        self._identifier, proof = sasl.verify(said.token, self._nonce, self._password_of)
        return pb.RpcSasl(state=pb.SASL_SUCCESS, token=proof)

    def fatal(self, error: RpcError) -> bytes:
        return _failure(self._header, pb.RPC_FATAL, error, _FATAL_DETAILS.get(error.java_class, pb.FATAL_UNAUTHORIZED))


def reply(call: Call, response: Message | bytes) -> bytes:
    return pack(_reply_header(call.header, pb.RPC_SUCCESS), response)


def refusal(call: Call, error: RpcError) -> bytes:
    """The connection lives on."""
    return _failure(call.header, pb.RPC_ERROR, error, _DETAILS.get(error.java_class, pb.ERROR_APPLICATION))


def _reply_header(to: pb.RpcRequestHeader, status: pb.RpcStatus) -> pb.RpcResponseHeader:
    return pb.RpcResponseHeader(
        call_id=to.call_id & 0xFFFFFFFF,  # Signed in requests, and unsigned in replies.
        status=status,
        server_ipc_version_num=_VERSION,
        client_id=to.client_id[:16],
        retry_count=to.retry_count,
    )


def _failure(to: pb.RpcRequestHeader, status: pb.RpcStatus, error: RpcError, detail: pb.RpcErrorCode) -> bytes:
    header = _reply_header(to, status)
    header.exception_class_name, header.error_msg, header.error_detail = error.java_class, str(error), detail
    return pack(header)


class ClientSide:
    """Send `opening`, then follow the events. Calls may be sent once it is `ready`."""

    def __init__(
        self, protocol: str, client_id: bytes, *, token: pb.Token | None = None, user: str = "", real_user: str = ""
    ) -> None:
        """`client_id` is 16 random bytes."""
        self.ready = token is None
        self._protocol = protocol
        self._client_id = client_id
        self._token = token
        self._names = pb.UserInformation(effective_user=user or None, real_user=real_user or None)
        self._frames = FrameReader(MOST_REPLY_BYTES)
        self._proof: bytes | None = None
        self._next_call = 0
        self.receive = self._frames.receive

    def opening(self) -> bytes:
        if self._token is None:
            return _GREETING + bytes([0, _NO_SASL]) + self._context()
        return _GREETING + bytes([0, _WITH_SASL]) + pack(self._header(_SASL_CALL), pb.RpcSasl(state=pb.SASL_NEGOTIATE))

    def call(self, method: str, request: Message) -> tuple[int, bytes]:
        """The id that its Reply will have, and the bytes to send."""
        call_id, self._next_call = self._next_call, (self._next_call + 1) & 0x7FFFFFFF
        named = pb.RequestHeader(
            method_name=method, declaring_class_protocol_name=self._protocol, client_protocol_version=1
        )
        return call_id, pack(self._header(call_id), named, request)

    def next_event(self) -> Send | Reply | None:
        """None: more bytes are needed. After an RpcError, close."""
        if (parts := self._frames.next_frame()) is None:
            return None
        header = parse(pb.RpcResponseHeader, parts[0])
        if header.status != pb.RPC_SUCCESS:
            error = RpcError(header.exception_class_name, header.error_msg)
            if header.status == pb.RPC_FATAL or not self.ready:
                raise error
            return Reply(header.call_id, b"", error)
        if len(parts) != 2:
            raise Malformed(f"A reply holds two messages, not {len(parts)}.")
        return Reply(header.call_id, parts[1], None) if self.ready else Send(self._sasl(parse(pb.RpcSasl, parts[1])))

    def _sasl(self, said: pb.RpcSasl) -> bytes:
        assert self._token is not None
        offer = next((auth for auth in said.auths if auth.method == _TOKEN.method), None)
        if said.state == pb.SASL_NEGOTIATE and offer is not None and self._proof is None:
            response, self._proof = sasl.respond(
                offer.challenge, self._token.identifier, self._token.password, self._client_id.hex().encode()
            )
            return pack(self._header(_SASL_CALL), pb.RpcSasl(state=pb.SASL_INITIATE, token=response, auths=[_TOKEN]))
        if said.state != pb.SASL_SUCCESS or said.token != self._proof:
            raise RpcError(errors.SASL_FAILED, "The server takes no tokens, or did not prove that it knows ours.")
        self.ready = True
        return self._context()

    def _context(self) -> bytes:
        return pack(
            self._header(_CONTEXT_CALL), pb.IpcConnectionContext(user_info=self._names, protocol=self._protocol)
        )

    def _header(self, call_id: int) -> pb.RpcRequestHeader:
        return pb.RpcRequestHeader(
            rpc_kind=pb.RPC_PROTOCOL_BUFFER,
            rpc_op=pb.RPC_FINAL_PACKET,
            call_id=call_id,
            client_id=self._client_id,
            retry_count=-1 if call_id < 0 else 0,
        )
