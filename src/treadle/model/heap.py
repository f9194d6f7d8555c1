"""How a process takes memory from the kernel."""

import sys
from typing import Final

_PR_SET_THP_DISABLE: Final = 41


def keep_freed_memory() -> None:
    """Once glibc has freed a block of 4 MiB, it keeps up to twice that for the next ones; see mallopt(3).

    Until then it gives each message's buffers back to the kernel. This block is never touched, and so costs nothing.
    """
    bytes(4 << 20)


def shun_huge_pages() -> None:
    """For a server of many TLS connections: uvloop gives each a buffer of 256 KiB, of which it touches little.

    Where the kernel backs all memory with huge pages, the rest would be resident too. Children inherit the setting.
    """
    if sys.platform == "linux":
        from ctypes import CDLL, c_ulong

        CDLL(None).prctl(_PR_SET_THP_DISABLE, *map(c_ulong, (1, 0, 0, 0)))
