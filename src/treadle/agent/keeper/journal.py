"""A keeper's record of the runs that it started and of how they ended, for the keeper that comes after it.

Nothing is synced: only a reboot loses what was written, and a reboot ends every run anyway. Each line is a JSON list
of run ids (started) and Exited messages. A keeper may not create or rename files in the work folder, so it has two,
and sheds old lines by writing what still matters to one and emptying the other. The order of lines means nothing.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Final, TypeAlias

from msgspec import DecodeError, json

from treadle.model.link import Exited

Runs: TypeAlias = dict[int, Exited | None]
"""None while the run has not ended."""

_GROWTH_BYTES_MOST: Final = 128 * 1024
_decode_line: Final = json.Decoder(list[int | Exited]).decode


def replay(contents: Iterable[bytes]) -> Runs:
    runs: Runs = {}
    for line in b"\n".join(contents).split(b"\n"):
        with suppress(DecodeError):  # A write that was cut short was never acted on.
            for entry in _decode_line(line):
                if isinstance(entry, int):
                    runs.setdefault(entry, None)
                else:
                    runs[entry.run] = entry
    return runs


class Journal:
    def __init__(self, files: tuple[int, int]) -> None:
        """Both are open for reading and appending."""
        self._current, self._spare = files
        self._grown_bytes = 0

    def read(self) -> Runs:
        return replay(os.pread(file, os.fstat(file).st_size, 0) for file in (self._current, self._spare))

    def append(self, entries: Sequence[int | Exited]) -> None:
        self._grown_bytes += _write_line(self._current, entries)

    @property
    def overgrown(self) -> bool:
        return self._grown_bytes > _GROWTH_BYTES_MOST

    def rewrite(self, runs: Runs) -> None:
        if runs:
            _write_line(self._spare, [exited or run for run, exited in runs.items()])
        else:
            os.ftruncate(self._spare, 0)
        os.ftruncate(self._current, 0)
        self._current, self._spare = self._spare, self._current
        self._grown_bytes = 0


def _write_line(file: int, entries: Sequence[int | Exited]) -> int:
    line = b"\n" + json.encode(entries)
    write_all(file, line)
    return len(line)


def write_all(file: int, data: bytes) -> None:
    while data:
        data = data[os.write(file, data) :]
