import json
import os
import signal

import pytest

from bench import __main__ as runner
from bench.result import Row, result


def test_a_ratio_above_one_means_ahead_whichever_way_the_unit_runs():
    assert result("time", [1, 2, 30], "ms", peer=8)["ratio"] == 4
    assert result("rate", 8, "tasks/s", peer=[1, 2, 30], higher_is_better=True)["ratio"] == 4


def test_a_row_that_dies_loses_no_result_and_fails_the_command(monkeypatch, tmp_path, capsys):
    def dies():
        yield result("before", 1, "ms", peer=1, target=2)
        os._exit(3)

    rows = {"dies": Row("dies", dies, False), "next": Row("next", lambda: [result("after", 1, "ms")], False)}
    monkeypatch.setattr(runner, "ROWS", rows)
    monkeypatch.setattr(runner, "import_rows", list)
    monkeypatch.setattr(runner, "RESULTS", tmp_path / "bench.json")
    with pytest.raises(SystemExit, match=r"above: dies\."):
        runner.main([])
    assert [each["case"] for each in json.loads(runner.RESULTS.read_text())] == ["before", "after"]
    printed = capsys.readouterr().out
    assert "2x MISSED" in printed
    assert "Targets met: dies 0 of 1." in printed


def test_a_row_that_hangs_is_interrupted_and_counts_as_failed(monkeypatch):
    monkeypatch.setattr(runner, "ROWS", {"hangs": Row("hangs", signal.pause, False)})
    monkeypatch.setattr(runner, "MOST_SILENT_SECONDS", 0.05)
    monkeypatch.setattr(runner, "SECONDS_TO_TIDY", 1)
    assert not runner.run("hangs", keep=print)
