"""`treadle logs`, and the copying of a job's output to our own."""

import os
import sys
from collections.abc import Iterable
from typing import Final

import click

from treadle.cli.describe import title
from treadle.cli.output import harmless_output, json_option, print_json_line, say, write_all
from treadle.cli.session import connected
from treadle.client.job import Job
from treadle.model.api import Missing, Output, Stream

_MOST_HELD_BYTES: Final = 1 << 20


@click.command()
@click.argument("job")
@click.option("--follow", "-f", is_flag=True, help="Wait for the start, and go on until the job ends.")
@click.option("--task", type=click.IntRange(min=0), metavar="N", help="Only this task.")
@click.option("--failed", is_flag=True, help="Only the tasks that failed.")
@click.option("--tail", type=click.IntRange(min=0), metavar="N", help="Only the last N lines of each stream.")
@json_option
def logs(job: str, follow: bool, task: int | None, failed: bool, tail: int | None, as_json: bool) -> None:
    """Print what a job wrote, each stream to the same stream here."""
    cluster = connected()
    found = cluster.job(job)
    if follow and found.info.started is None and found.info.waiting_on:
        say(f"{title(found.info)} waits: {found.info.waiting_on.text}")
    pieces = found.output(task, follow=follow, tail=tail, failed=failed)
    if as_json:
        copier: Copier = _JsonCopier()
    else:
        at_terminal = sys.stdout.isatty() or sys.stderr.isatty()
        foreign = at_terminal and found.info.user != cluster.status().user
        copier = Copier(whole_lines=task is None and has_many_tasks(found), foreign=foreign)
    copier.copy(pieces)
    if copier.incomplete:
        raise click.exceptions.Exit(1)
    if copier.empty:
        say(f"{title(found.info)} {_why_empty(found, failed, chosen=failed or task is not None or tail == 0)}.")


def has_many_tasks(job: Job) -> bool:
    return job.info.spec.tasks > 1 or job.info.spec.master is not None


def _why_empty(job: Job, failed: bool, chosen: bool) -> str:
    if job.info.started is None:
        return "never started" if job.info.ended else "has not started. `treadle logs -f` waits for it"
    if path := _output_file(job):
        return f"writes to {path}"
    if failed and not job.info.failed:
        return "has no failed task"
    return ("has no such output" if chosen else "has written nothing") + ("" if job.info.ended else " yet")


def _output_file(job: Job) -> str | None:
    from treadle.model.output_paths import fill_pattern

    launch = None if job.info.spec.master else job.launch()
    if launch is None or not launch.output:
        return None
    return os.path.join(launch.cwd or "", fill_pattern(launch.output, {"job": job.id}))


class Copier:
    """With `whole_lines`, tasks that write at once do not splice each other's lines.

    `foreign` output is another user's, and may not steer our terminal.
    """

    def __init__(self, whole_lines: bool = False, foreign: bool = False) -> None:
        self.empty = True
        self.incomplete = False
        self._whole_lines = whole_lines
        self._foreign = foreign
        self._held: dict[tuple[int, Stream], bytes] = {}

    def copy(self, pieces: Iterable[Output | Missing]) -> None:
        for piece in pieces:
            if isinstance(piece, Missing):
                self.incomplete = True
                say(f"treadle: {piece.message}")
            else:
                self.empty = False
                if piece.cut:
                    self.incomplete = True
                    say(f"treadle: The {piece.stream} of task {piece.task} is cut. To keep all, use --output.")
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


class _JsonCopier(Copier):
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
