import os
from contextlib import closing

import pytest

from treadle.agent.folder import WorkFolder
from treadle.agent.logs import Logs
from treadle.model.link import OUTPUT_WINDOW_BYTES, Credit, Output, OutputEnd, Read, Stream


@pytest.fixture
def folder(tmp_path):
    with closing(WorkFolder(tmp_path)) as folder:
        yield folder


def serve(folder, text):
    job = folder.path / "logs" / str(os.geteuid()) / "1"
    job.mkdir(parents=True)
    (job / "1.out").write_bytes(text)
    return Logs(folder, lambda user: os.geteuid(), is_live=lambda run: False, watch=lambda run, watched: None)


def read(logs, channel, *, job=1, offset=0, tail=None):
    logs.from_manager(Read(channel, 1, job, "ann", {Stream.STDOUT: offset, Stream.STDERR: 0}, tail, False))
    return drain(logs)


def drain(logs):
    messages = []
    while logs.busy:
        messages += logs.pump()
    return b"".join(message.data for message in messages if isinstance(message, Output)), messages[-1]


@pytest.mark.parametrize(
    "text", [b"", b"\n", b"a", b"a\n\nb\nc\n", b"a\nb\nc", b"a\n" + b"b" * 300_000 + b"\nc\n"], ids=len
)
def test_tails_and_offsets(folder, text):
    logs, lines = serve(folder, text), text.splitlines(keepends=True)
    for tail in range(6):
        assert read(logs, tail, tail=tail) == (b"".join(lines[max(0, len(lines) - tail) :]), OutputEnd(tail, 1))
    assert read(logs, 9, offset=2)[0] == text[2:]


def test_a_reader_without_credit_holds_up_nobody(folder):
    text = b"0123456\n" * OUTPUT_WINDOW_BYTES
    logs = serve(folder, text)
    got, last = read(logs, 1)
    assert len(got) == OUTPUT_WINDOW_BYTES
    assert read(logs, 2, tail=1) == (b"0123456\n", OutputEnd(2, 1))
    while not isinstance(last, OutputEnd):
        logs.from_manager(Credit(1, OUTPUT_WINDOW_BYTES))
        more, last = drain(logs)
        got += more
    assert got == text


def test_output_that_is_gone_is_not_shown_as_empty(folder):
    assert "work folder was replaced" in read(serve(folder, b""), 1, job=2)[1].error
