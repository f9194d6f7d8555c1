"""The node's port for YARN. Hadoop's masters check no server, so no stranger may take it while the agent is down."""

import logging
import socket
import sys
from errno import ECONNREFUSED
from typing import Final

from treadle.agent.folder import WorkFolder
from treadle.model.errors import Invalid, Refused

_BACKLOG: Final = 1024
_LOOPBACK: Final = "127.0.0.1"
_CAN_HOLD: Final = sys.platform == "linux"

log = logging.getLogger(__name__)


def hold(listener: socket.socket) -> socket.socket | None:
    """For keepers to inherit. It takes no calls, but while it is open, only sockets of our user get the port."""
    if not _CAN_HOLD:
        return None
    holder = socket.socket(listener.family)
    if listener.family == socket.AF_INET6:
        holder.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 1)  # As the listener is.
    for each in (listener, holder):
        each.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    holder.bind(listener.getsockname())
    return holder


def _bind(host: str, port: int, last_port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=_BACKLOG)
    except OSError:
        if not (_CAN_HOLD and port and port == last_port):
            raise
        with socket.socket(family) as probe:
            probe.settimeout(1)
            if probe.connect_ex((host, port)) != ECONNREFUSED:  # Two listeners would each get some of the calls.
                raise
    return socket.create_server((host, port), family=family, backlog=_BACKLOG, reuse_port=True)


def listen(folder: WorkFolder, address: str | None) -> socket.socket:
    """On the last agent's port if it can be had, since masters know the node by it."""
    host, named_port = _parse(address) if address else (_LOOPBACK, 0)
    identity = folder.identity
    try:
        try:
            listener = _bind(host, named_port or identity.rpc_port, identity.rpc_port)
        except OSError:
            if named_port or not identity.rpc_port:
                raise
            listener = _bind(host, 0, 0)
            log.warning("Port %d is taken, so YARN applications that are running lose this node.", identity.rpc_port)
    except OSError as error:
        raise Refused(f"Cannot listen on {address or host}: {error.strerror}. Check --hadoop-listen.") from None
    listener.setblocking(False)
    if identity.rpc_port != listener.getsockname()[1]:
        identity.rpc_port = listener.getsockname()[1]
        folder.save_identity()
    return listener


def _parse(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":") if ":" in address.rpartition("]")[2] else (address, "", "0")
    if not host or not port.isdecimal() or int(port) > 65535 or (":" in host and not host.startswith("[")):
        raise Invalid(f"--hadoop-listen takes HOST or HOST:PORT, such as 0.0.0.0 or [::]:8041, not {address!r}.")
    return host.strip("[]"), int(port)
