"""Spares a process that passes large messages most of its page faults."""


def keep_freed_memory() -> None:
    """Once glibc has freed a block of 4 MiB, it keeps up to twice that for the next ones; see mallopt(3).

    Until then it gives each message's buffers back to the kernel. This block is never touched, and so costs nothing.
    """
    bytes(4 << 20)
