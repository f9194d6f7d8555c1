"""Copies a job's output to our own."""

import sys
from collections.abc import Iterable, Mapping
from typing import Final

from treadle.cli.output import complain, harmless_output, print_json_line, say, write_all
from treadle.client.job import Job
from treadle.model.api import Missing, Output, Stream

_MOST_HELD_BYTES: Final = 1 << 20


def has_many_tasks(job: Job) -> bool:
    return job.info.spec.tasks > 1 or job.info.spec.master is not None


class Copier:
    """With `whole_lines`, tasks that write at once do not splice each other's lines.

    `foreign` output is another user's, and may not steer our terminal.
    With `names`, standard error says which task's follows, by its index unless it has a name there.
    """

    def __init__(
        self, whole_lines: bool = False, foreign: bool = False, names: Mapping[int, str] | None = None
    ) -> None:
        self.empty = True
        self.incomplete = False
        self._whole_lines = whole_lines
        self._foreign = foreign
        self._names = names
        self._run: int | None = None
        self._held: dict[tuple[int, Stream], bytes] = {}

    def copy(self, pieces: Iterable[Output | Missing]) -> None:
        for piece in pieces:
            if isinstance(piece, Missing):
                self.incomplete = True
                complain(piece.message)
            else:
                self.empty = False
                if piece.cut:
                    self.incomplete = True
                    complain(f"The {piece.stream} of task {piece.task} is cut. To keep all, use --output.")
                if self._names is not None and piece.run != self._run:
                    self._run = piece.run
                    say(f"==> task {self._names.get(piece.task, piece.task)}, attempt {piece.attempt} <==")
                self._take(piece)
        for (_, stream), data in self._held.items():
            self._write(stream, data)

    def _take(self, piece: Output) -> None:
        data = self._held.pop((piece.run, piece.stream), b"") + piece.data
        end = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 if self._whole_lines else len(data)
        if 0 < len(data) - end < _MOST_HELD_BYTES:
            data, self._held[piece.run, piece.stream] = data[:end], data[end:]
        self._write(piece.stream, data)

    def _write(self, stream: Stream, data: bytes) -> None:
        file = sys.stdout if stream == "stdout" else sys.stderr
        write_all(file.fileno(), harmless_output(data) if self._foreign and file.isatty() else data)


class JsonCopier(Copier):
    def __init__(self) -> None:
        from codecs import IncrementalDecoder, getincrementaldecoder
        from collections import defaultdict

        super().__init__()
        self._decoders: dict[object, IncrementalDecoder] = defaultdict(
            lambda: getincrementaldecoder("utf-8")("replace")
        )

    def _take(self, piece: Output) -> None:
        text = self._decoders[piece.run, piece.stream].decode(piece.data)
        print_json_line({"task": piece.task, "attempt": piece.attempt, "stream": piece.stream, "text": text})
