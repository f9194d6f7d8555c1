"""No reader's work or memory grows faster than its file. Calls and bytes are counted, so nothing is timed."""

import cProfile
import re
import tracemalloc
from contextlib import suppress

import pytest

from bench import reader_inputs, readers
from treadle.config import problems
from treadle.config.load import load
from treadle.model.errors import Invalid
from treadle.sim.traces.read import read_workload

TIMES = 5
CROSSED = re.compile("errors|^capacity_users|properties|stages|queues")  # Two lists that could multiply.
CASES = {
    verb + shape: (prepare, shape)
    for verb, prepare, _, shapes in readers.cases()
    for shape in shapes.split()
    if not verb.startswith("preview")
}


def calls_and_bytes(prepare, shape, count, folder):
    work = prepare(readers.write(shape, count, folder))
    tracemalloc.start()
    try:
        with cProfile.Profile() as profile, suppress(*[Invalid] if shape.endswith("errors") else []):
            work()
        return sum(entry.callcount for entry in profile.getstats()), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "case", [pytest.param(case, marks=() if CROSSED.search(case) else pytest.mark.slow) for case in CASES]
)
def test_work_and_memory_grow_with_the_file(case, tmp_path, monkeypatch):
    monkeypatch.setattr(problems, "MOST_SEARCHED", 10)
    monkeypatch.setattr("treadle.config.files.MOST_FILE_BYTES", 1 << 19)  # A read sets aside this much.
    monkeypatch.setattr("treadle.sim.traces.files.MOST_BYTES", 1 << 18)
    few = 90 if case in ("capacity_users", "sacct_and_queues") else 30
    small, large = (calls_and_bytes(*CASES[case], count, tmp_path) for count in (few, TIMES * few))
    assert large[0] < 1.2 * TIMES * small[0]
    assert large[1] < 1.2 * TIMES * small[1]


@pytest.mark.parametrize("shape", ["toml_wide", "capacity_wide", "fair_wide"])
def test_too_many_queues_are_refused_before_any_is_made(shape, tmp_path, monkeypatch):
    monkeypatch.setattr("treadle.config.validate.MOST_QUEUES", 100)
    with cProfile.Profile() as profile, pytest.raises(Invalid, match="more than 100 queues"):
        load(readers.write(shape, 101, tmp_path))
    made_per_queue = {"read_fields", "descend", "_add", "_add_children"}
    walked = [entry for entry in profile.getstats() if getattr(entry.code, "co_name", "") in made_per_queue]
    assert [entry.code for entry in walked if entry.callcount > 1 and "properties" not in entry.code.co_filename] == []


def test_a_trace_past_a_limit_is_refused_unread(tmp_path):
    (path := tmp_path / "log.swf").write_text(reader_inputs.swf(1)["log.swf"] + "\n" * 2_000_001)
    with pytest.raises(Invalid, match="more than 2,000,000 lines"):
        read_workload(str(path))
    with open(path, "r+b") as file:
        file.truncate(1 << 40)
    with pytest.raises(Invalid, match="limit of 1G"):
        read_workload(str(path))
