"""posix_spawn, called in the C library: a Python built for old systems, as conda's is, cannot ask for setsid."""

import ctypes
import os
import sys
import weakref
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Final

_SETSIGDEF: Final = 0x04
_SETSIGMASK: Final = 0x08
_SETSID: Final = 0x400 if sys.platform == "darwin" else 0x80
_Opaque: Final = ctypes.c_uint64 * 128  # Larger than any library's attributes, file actions or set of signals.

_libc: Final = ctypes.CDLL(None)


def _check(code: int) -> None:
    if code:
        raise OSError(code, os.strerror(code))


def _fresh_session() -> ctypes.Array[ctypes.c_uint64]:
    attributes, signals = _Opaque(), _Opaque()
    _check(_libc.posix_spawnattr_init(attributes))
    _libc.sigemptyset(signals)
    _check(_libc.posix_spawnattr_setsigmask(attributes, signals))
    _libc.sigfillset(signals)
    _check(_libc.posix_spawnattr_setsigdefault(attributes, signals))
    _check(_libc.posix_spawnattr_setflags(attributes, ctypes.c_short(_SETSIGDEF | _SETSIGMASK | _SETSID)))
    return attributes


_FRESH_SESSION: Final = _fresh_session()


def _strings(texts: Sequence[bytes]) -> ctypes.Array[ctypes.c_char_p]:
    if b"\0" in b"".join(texts):
        raise ValueError("embedded null byte")
    array = (ctypes.c_char_p * (len(texts) + 1))()
    array[:-1] = [*texts]
    return array


class _FileActions:
    def __init__(self, files: Sequence[int | bytes]) -> None:
        self.handle = _Opaque()
        _check(_libc.posix_spawn_file_actions_init(self.handle))
        weakref.finalize(self, _libc.posix_spawn_file_actions_destroy, self.handle)
        for place, file in enumerate(files):
            if isinstance(file, int):
                _check(_libc.posix_spawn_file_actions_adddup2(self.handle, file, place))
            else:
                _check(_libc.posix_spawn_file_actions_addopen(self.handle, place, file, os.O_RDWR, 0))


# The same few numbers come up again and again, and glibc checks each with a system call.
_file_actions: Final = lru_cache(maxsize=256)(_FileActions)


def spawn(path: bytes, arguments: Sequence[bytes], env: Mapping[bytes, bytes], files: Sequence[int | bytes]) -> int:
    """Starts a session's leader, with no signal blocked or ignored. Each standard file is a descriptor or a path."""
    if b"" in env or b"=" in b"".join(env):
        raise ValueError("illegal environment variable name")
    argv, envp = _strings(arguments), _strings(list(map(b"=".join, env.items())))
    pid, actions = ctypes.c_int(), _file_actions(tuple(files))
    _check(_libc.posix_spawn(ctypes.byref(pid), path, actions.handle, _FRESH_SESSION, argv, envp))
    return pid.value
