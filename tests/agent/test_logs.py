import asyncio
import os
from contextlib import closing

import pytest

from treadle.agent import handover
from treadle.agent.folder import WorkFolder
from treadle.agent.logs import Logs
from treadle.model.link import OUTPUT_WINDOW_BYTES, Collect, Credit, LogWanted, OldJobs, Output, OutputEnd, Read, Stream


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


def test_only_old_jobs_are_offered_for_deletion_and_a_live_run_is_not_collected(folder, monkeypatch):
    monkeypatch.setattr(handover, "is_short_of_room", lambda _: False)
    serve(folder, b"text")
    jobs = folder.path / "logs" / str(os.geteuid())
    (jobs / "2").mkdir()
    os.utime(jobs / "2", (0, 0))
    giver = handover.Handover(folder.logs, lambda user: os.geteuid(), is_live=lambda run: run == 2)
    assert asyncio.run(giver.old_jobs()) == [OldJobs([2])]
    folder.logs.delete_jobs([2])
    assert [path.name for path in jobs.iterdir()] == ["1"]

    wanted = [LogWanted(run, job, "ann", dict.fromkeys(Stream, 0)) for run, job in [(1, 1), (2, 1), (3, 1), (4, 2)]]
    written, silent, gone = giver.collect(Collect(0, wanted)).parts
    assert (written.pieces, silent.pieces, silent.error) == ([(Stream.STDOUT, 0, b"text")], [], None)
    assert "work folder was replaced" in gone.error and (jobs / "1/1.out").exists()
