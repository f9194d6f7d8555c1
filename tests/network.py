"""A private network for programs that listen on every address, as HDFS's daemons and MapReduce's master do."""

import ctypes
import os
import socket
import subprocess
from contextlib import contextmanager

_NAMESPACES = {"net": 0x40000000, "uts": 0x04000000}  # CLONE_NEWNET and CLONE_NEWUTS


@contextmanager
def private_network(*addresses):
    """Meanwhile this thread, and all that it starts, has only a loopback device, with 127.0.0.0/8 and `addresses`.

    The host is named `localhost` there, since Hadoop's programs tell each other the address of their host's name.
    It needs root. Enter it before the `Site`.
    """
    libc = ctypes.CDLL(None, use_errno=True)
    outer = {flag: os.open(f"/proc/thread-self/ns/{kind}", os.O_RDONLY) for kind, flag in _NAMESPACES.items()}
    try:
        assert libc.unshare(sum(outer)) == 0, os.strerror(ctypes.get_errno())
        socket.sethostname("localhost")
        commands = ["link set lo up", *(f"address add {address}/32 dev lo" for address in addresses)]
        subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
        yield
    finally:
        for flag, namespace in outer.items():
            assert libc.setns(namespace, flag) == 0, os.strerror(ctypes.get_errno())
            os.close(namespace)
