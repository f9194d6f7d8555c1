"""What differs between a job's tasks: arguments, output files and a script's copy. It runs in a keeper, as the user."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from typing import Final

from treadle.model.errors import Refused
from treadle.model.escapes import unescape_bytes
from treadle.model.fill import VALUE_VARIABLE, Template
from treadle.model.link import Define, Exited, Start
from treadle.model.output_paths import fill_pattern, names_each_task

_SHEBANG: Final = re.compile(r"#![ \t]*(\S+)[ \t]*(.*)")
# Opened by name, these would be the keeper's own.
_OWN_STREAMS: Final = {b"/dev/stdout": 1, b"/dev/stderr": 2} | {
    b"%b/fd/%d" % (folder, place): place for folder in (b"/dev", b"/proc/self") for place in (1, 2)
}


def raw(text: str) -> bytes:
    return unescape_bytes(text).encode(errors="surrogateescape")


class ScriptCopy:
    """Lives as long as its task. The interpreter is given its path, so the folder may be mounted noexec."""

    def __init__(self, name: str) -> None:
        given = os.environ.get("TMPDIR", "")  # The agent's, which may be closed to this account, or gone by now.
        self.place = given if os.path.isabs(given) and os.access(given, os.W_OK | os.X_OK) else "/tmp"
        self.path = os.path.join(self.place, f"treadle-{os.urandom(8).hex()}", os.path.basename(name))

    def write(self, text: str) -> None:
        os.mkdir(os.path.dirname(self.path), 0o700)
        with open(raw(self.path), "xb", opener=lambda path, flags: os.open(path, flags, 0o700)) as file:
            file.write(raw(text))

    def tend(self) -> bool:
        return False

    def close(self, result: Exited) -> None:
        with suppress(OSError):
            os.unlink(raw(self.path))
        with suppress(OSError):
            os.rmdir(os.path.dirname(self.path))


class TaskFiles:
    """Its methods raise Refused, and take relative paths from the current folder."""

    def __init__(self, define: Define, node: str) -> None:
        self._launch = launch = define.launch
        self._tasks = define.tasks
        self._node = node
        self._template = Template(launch.command, launch.each) if launch.each or launch.array else None
        self._arguments = [raw(word) for word in launch.command]
        self._copies: dict[int, ScriptCopy] = {}

    def script_copy(self, run: int) -> ScriptCopy | None:
        if self._launch.script is None:
            return None
        return self._copies.setdefault(run, ScriptCopy(self._launch.command[0]))

    def arguments(self, start: Start) -> list[bytes]:
        words = self._arguments
        if self._template:
            words = [raw(word) for word in self._template.fill(start.env.get(VALUE_VARIABLE, ""))]
        if (script := self._launch.script) is None:
            return words
        if (copy := self._copies.pop(start.run, None)) is None:
            raise Refused("A script is for a job's own tasks. Give a command here.")
        try:
            copy.write(script)
        except OSError as error:
            raise Refused(f"Cannot put the script in {copy.place!r} on {self._node}: {error.strerror}.") from None
        line = _SHEBANG.match(script)
        interpreter = filter(None, map(str.strip, line.groups())) if line else ["/bin/sh"]
        return [*map(raw, (*interpreter, copy.path)), *words[1:]]

    def standard_files(self, start: Start, pipes: Sequence[int]) -> AbstractContextManager[Sequence[int]]:
        return self._redirected(start, pipes) if self._launch.output or self._launch.error else nullcontext(pipes)

    @contextmanager
    def _redirected(self, start: Start, pipes: Sequence[int]) -> Iterator[Sequence[int]]:
        output, error = self._launch.output, self._launch.error
        with ExitStack() as closer:
            files = list(pipes)
            if output:
                files[1] = files[2] = self._open(output, start, pipes, closer)
            if error and error != output:
                files[2] = self._open(error, start, pipes, closer)
            yield files

    def _open(self, pattern: str, start: Start, pipes: Sequence[int], closer: ExitStack) -> int:
        fields = {"job": start.job, "task": start.task, "attempt": start.attempt, "node": self._node}
        path = raw(fill_pattern(pattern, fields | {"value": start.env.get(VALUE_VARIABLE, start.task)}))
        fresh = start.attempt == 1 and (self._tasks == 1 or names_each_task(pattern))
        # A named pipe with no reader must not hold up the user's other tasks.
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK | os.O_NOCTTY | (os.O_TRUNC if fresh else 0)
        try:
            if path in _OWN_STREAMS:
                file = os.dup(pipes[_OWN_STREAMS[path]])
            else:
                os.makedirs(os.path.dirname(path) or b".", exist_ok=True)
                file = os.open(path, flags, 0o666)
        except OSError as error:
            raise Refused(
                f"Cannot write the output file on {self._node}: {error.strerror}. "
                f"Check {unescape_bytes(pattern)!r}, or name another with --output."
            ) from None
        closer.callback(os.close, file)
        os.set_blocking(file, True)
        return file
