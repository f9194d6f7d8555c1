"""A command that runs inside a live task."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from threading import Thread
from typing import TYPE_CHECKING

from treadle.client.launch import Command, make_launch
from treadle.client.transport import Transport, route
from treadle.model.api import MOST_INPUT_BYTES, ExecRequest, Input, InputReply, Output, Visiting
from treadle.model.errors import Refused, TreadleError
from treadle.model.jobs import EXIT_TREADLE_FAILED

if TYPE_CHECKING:
    from subprocess import CompletedProcess


class Visit:
    """Starts the command. It ends early if `output` is dropped before its end."""

    def __init__(
        self,
        transport: Transport,
        job: int,
        command: Command,
        task: int | None = None,
        env: Mapping[str, str] | None = None,
        *,
        stdin: bool = False,
        pty: bool = False,
    ) -> None:
        launch = make_launch(command, {"clean_env": True, "cwd": "/", "env": env or {}, "pty": pty})
        variables = {name: value for name, value in launch.env.items() if name != "PWD"}
        requests = [ExecRequest(launch.command, task, variables, stdin, launch.pty)]

        def ask() -> tuple[str, ExecRequest]:
            if not requests:  # Asking again would run it twice.
                raise Refused("The connection to the manager was cut, which ends the command.")
            return route("jobs", job, "exec"), requests.pop()

        self.exit_code = EXIT_TREADLE_FAILED
        self.message: str | None = None  # Why it could not be started.
        self._transport = transport
        self._frames = transport.stream("POST", ask)
        first = next(self._frames)
        assert isinstance(first, Visiting)
        self._input_path = route("jobs", job, "exec", first.id, "stdin")

    def output(self) -> Iterator[Output]:
        for frame in self._frames:
            if isinstance(frame, Output):
                yield frame
            elif isinstance(frame, Visiting) and frame.exit_code is not None:
                self.exit_code, self.message = frame.exit_code, frame.message

    def send(self, piece: Input) -> bool:
        """False: it takes no more."""
        return self._transport.call("POST", self._input_path, InputReply, piece, ongoing=True, timeout=None).open


def run_inside(
    transport: Transport, job: int, command: Command, task: int | None, env: Mapping[str, str] | None, data: bytes
) -> "CompletedProcess[str]":
    from subprocess import CompletedProcess

    visit = Visit(transport, job, command, task, env, stdin=bool(data))

    def feed() -> None:
        with suppress(TreadleError):  # The reader meets the same.
            for start in range(0, len(data), MOST_INPUT_BYTES):
                if not visit.send(Input(data[start : start + MOST_INPUT_BYTES], start + MOST_INPUT_BYTES >= len(data))):
                    return

    Thread(target=feed, daemon=True).start()
    streams = {"stdout": bytearray(), "stderr": bytearray()}
    for piece in visit.output():
        streams[piece.stream] += piece.data
    stdout, stderr = (text.decode(errors="replace") for text in streams.values())
    return CompletedProcess(
        command if isinstance(command, str) else list(map(str, command)),
        visit.exit_code,
        stdout,
        stderr + (visit.message or ""),
    )
