"""The shell script that becomes a container. Applications quote for exactly this: one pass within double quotes."""

import re
from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Final

SHELL_NAME: Final = re.compile(rb"[A-Za-z_]\w*")
_MENTION: Final = re.compile(rb"\$\{?#?([A-Za-z_]\w*)")


def launch_script(variables: dict[bytes, bytes], command: Sequence[bytes]) -> bytes:
    exports = [b'export %b="%b"' % (name, variables[name]) for name in _in_order_of_need(variables)]
    words = b" ".join(b'"%b"' % word for word in command)
    return b"\n".join([b"set -e", b'export JVM_PID="$$"', *exports, b"exec " + words, b""])


def _in_order_of_need(variables: dict[bytes, bytes]) -> list[bytes]:
    needs = {
        name: [other for other in _MENTION.findall(value) if other != name and other in variables]
        for name, value in variables.items()
    }
    while True:
        try:
            return list(TopologicalSorter(needs).static_order())
        except CycleError as cycle:
            needed, name, *_ = cycle.args[1]
            needs[name].remove(needed)
