import re

import pytest

from treadle.sim.page import Played, Side, page
from treadle.sim.recorder import Recorder
from treadle.sim.report import report
from treadle.sim.traces.read import read_workload

JOBS = """
node = [{name = "n", count = 2, cpus = 2}]
job = [
  {name = "big", user = "<b>ann", queue = "a", tasks = 4, duration = 1000},
  {name = "late", user = "bob", queue = "b", at = 70, tasks = 2, duration = 100},
]
"""
SPLIT = 'queue = [{{name = "a", guarantee = "{}%"}}, {{name = "b", guarantee = "{}%"}}]\n'


def played(text):
    scenario, _ = read_workload("s.toml", data=text.encode())
    recorder = Recorder(scenario)
    recorder.run(scenario.until)
    return Played("", recorder, report(recorder))


def test_use_guarantees_and_lost_work_are_those_of_the_runs():
    side = Side(played(SPLIT.format(50, 50) + JOBS), end=1200)  # Ten seconds to a column.
    assert side.used["cpus"]["root.a"] == pytest.approx([4] * 10 + [2] * 10 + [4] * 80 + [2] * 20)
    assert side.used["cpus"]["root.b"] == pytest.approx([0] * 10 + [2] * 10 + [0] * 100)
    assert side.guarantee("root.b", "cpus") == pytest.approx([2] * 120)
    assert side.lost_hours("cpus") == pytest.approx(200 / 3600)
    assert side.waiting()["root.b"] == pytest.approx([0] * 7 + [1] * 3 + [0] * 110)
    assert side.fragmentation("cpus") == 0


def test_fragmentation_is_room_on_partly_used_nodes_while_tasks_wait():
    side = Side(played("node = [{count = 2, cpus = 4}]\njob = [{tasks = 3, cpus = 3, duration = 60}]"), end=120)
    assert side.fragmentation("cpus") == pytest.approx(100 * (2 * 60) / (8 * 120))


def test_what_still_runs_at_the_end_counts_up_to_the_end():
    side = Side(played("until = 70\nnode = [{cpus = 4}]\njob = [{cpus = 2}]"), end=120)
    assert side.use_percent("cpus") == pytest.approx(50)


def test_the_page_does_not_grow_with_jobs_or_queues():
    def size(queues):
        names = ", ".join(f'{{name = "q{n}"}}' for n in range(queues))
        jobs = ", ".join(
            f'{{name = "j{n}-", queue = "q{n}", count = 5, every = 9, duration = 7}}' for n in range(queues)
        )
        return len(page("t", [played(f"queue = [{names}]\nnode = [{{cpus = 8}}]\njob = [{jobs}]")], None))

    assert size(250) < 1.3 * size(25) < 600_000


@pytest.mark.parametrize("text", ["until = 5", "job = [{}]", "node = [{gpus = 1}]\njob = [{gpus = 9}, {duration = 0}]"])
def test_a_simulation_in_which_nothing_happens_has_a_page(text):
    assert "Mean wait" in page("t", [played(text)], None)


def test_two_configurations_say_who_gains_and_who_loses(site):
    site.write("a.toml", SPLIT.format(100, 0))
    site.write("b.toml", SPLIT.format(50, 50))
    command = ("simulate", site.write("jobs.toml", JOBS), "--config", "a.toml", "--config", "b.toml")
    found = site.json(*command, "--report", "out.html")
    assert [(each["name"], each["verdict"], each["mean_turnaround"]) for each in found["users"]] == [
        ("bob", "gains", [1030, 130]),
        ("<b>ann", "loses", [1000, 1200]),
    ]
    assert re.search(r"root\.a +loses .* 0 -> 2\n", site.treadle(*command).stdout)
    html = (site.folder / "out.html").read_text()
    assert "&lt;b&gt;ann" in html and "<b>ann" not in html and not re.search(r"src=|href=|url\(|@import", html)
    assert "overwrite" in site.treadle(*command, "--report", "a.toml", status=1).stderr
