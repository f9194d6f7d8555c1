"""Reading scenarios, and how the simulator plays them."""

from pathlib import Path

import pytest

from treadle.config.files import parse_toml
from treadle.config.read import settings_from
from treadle.model.errors import Invalid
from treadle.sim.player import Player
from treadle.sim.read import scenario_from
from treadle.sim.report import report

PROJECT = Path(__file__).parents[2]
ONE_CPU = 'node = [{name = "n", cpus = 1}]\n'


def read(text, settings=None, **keys):
    return scenario_from(parse_toml(text.encode(), "test"), settings, **keys)


def play(text, **keys):
    scenario = read(text, **keys)
    player = Player(scenario, check=True)
    player.run(scenario.until)
    return report(player)


def spans(job):
    return [(run.start, run.end, run.outcome) for run in job.runs]


def test_counts_number_their_nodes_and_jobs():
    scenario = read(
        'node = [{name = "n", count = 2, cpus = 1}, {cpus = 1}]\n'
        'job = [{name = "j", count = 3, at = "1m", every = 5}, {count = 1}, {after = "j", at = 99}]'
    )
    assert [node.spec.name for node in scenario.nodes] == ["n1", "n2", "node2"]
    assert [(job.spec.name, job.at) for job in scenario.jobs[:4]] == [("j1", 60), ("j2", 65), ("j3", 70), ("job2-1", 0)]
    assert scenario.jobs[4].after == ("j1", "j2", "j3")


def test_a_given_configuration_replaces_the_queues_but_not_stated_scheduler_keys():
    given = settings_from({"queue": [{"name": "b"}], "scheduler": {"spread": True, "grace": "1s"}})
    settings = read('queue = [{name = "a"}]\n[scheduler]\ngrace = 7', given).settings
    assert (settings.queues, settings.scheduler.spread, settings.scheduler.grace) == (given.queues, True, 7)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[[jobs]]", ["Did you mean 'job'"]),
        ("[job]", ["[[job]]"]),
        ("until = -1", ["until", "negative"]),
        ('job = [{name = "j", duraton = 1}]', ["job[j].duraton", "Did you mean 'duration'"]),
        ("job = [{at = nan}]", ["job[1].at"]),
        ("job = [{duration = -5}]", ["duration", "negative"]),
        ("job = [{tasks = 3, duration = [1, 2]}]", ["2 values", "tasks is 3"]),
        ("job = [{memory = 4}]", ["4G"]),
        ("job = [{every = 4}]", ["count"]),
        ("job = [{count = 1500000}, {count = 1500000}]", ["counts", "more than 2,000,000 jobs"]),
        ("job = [{ask = [{tasks = 1}]}]", ["master"]),
        ('job = [{name = "first"}, {after = "frist"}]', ["Did you mean 'first'"]),
        ('job = [{after = "b"}, {name = "b"}]', ["not submitted before"]),
        ('job = [{name = "a"}, {name = "a"}, {after = "a"}]', ["Several jobs"]),
        ('node = [{name = "n"}]', ["nothing to offer"]),
        ("node = [{gpus = 0.5}]", ["whole number of GPUs"]),
        ('node = [{name = "n", count = 1, cpus = 1}, {name = "n1", cpus = 1}]', ["2 nodes have this name"]),
        (ONE_CPU + 'event = [{do = "drian", node = "n"}]', ["Did you mean 'drain'"]),
        (ONE_CPU + 'event = [{do = "drain", node = "m"}]', ["event[1].node", "no node named 'm'"]),
        (ONE_CPU + 'event = [{do = "drain"}]', ['node = "..."']),
        (ONE_CPU + 'event = [{do = "resize", node = "n"}]', ["changes nothing"]),
        (ONE_CPU + 'event = [{do = "drain", node = "n", cpus = 1}]', ["event[1].cpus", "Unknown key"]),
        ('event = [{do = "config", path = "absent.toml"}]', ["no file absent.toml"]),
    ],
)
def test_a_wrong_scenario_is_refused_with_key_cause_and_fix(text, words):
    with pytest.raises(Invalid) as caught:
        read(text)
    assert [word for word in words if word not in str(caught.value)] == [], caught.value
    assert "errors:" not in str(caught.value)


def test_all_errors_come_at_once():
    with pytest.raises(Invalid, match="3 errors"):
        read('queue = [{name = "a", weight = -1}]\nnode = [{cpus = "x"}]\njob = [{at = -1}]')


def test_the_summary():
    summary = play(ONE_CPU + "job = [{at = 5, duration = 20}, {at = 5, duration = 5}, {cpus = 2}]").summary
    assert (summary.jobs, summary.finished, summary.makespan, summary.mean_wait) == (3, 2, 25, 10)
    assert summary.mean_bounded_slowdown == (1 + 2.5) / 2


def test_until_leaves_runs_open_and_says_what_waits():
    result = play("until = 10\n" + ONE_CPU + "job = [{duration = 10}, {duration = 50}, {}, {at = 11}]")
    assert [spans(job) for job in result.jobs] == [[(0, 10, "succeeded")], [(10, None, None)], [], []]
    assert [bool(job.waiting_on) for job in result.jobs] == [False, False, True, True]


def test_waiting_on_names_the_setting():
    result = play('until = 1\nqueue = [{name = "default", max_running_jobs = 1}]\n' + ONE_CPU + "job = [{}, {}]")
    assert "max_running_jobs of queue root.default" in result.jobs[1].waiting_on


def test_all_of_one_instant_is_applied_before_the_pass():
    result = play(
        'node = [{name = "n", cpus = 1}, {name = "m", cpus = 1, at = 10}]\n'
        'event = [{at = 10, do = "drain", node = "m"}]\n'
        "job = [{duration = 10}, {at = 5, duration = 1}, {at = 10, priority = 1, duration = 1}]"
    )
    assert [(job.started, job.runs[0].node) for job in result.jobs] == [(0, "n"), (11, "n"), (10, "n")]


def test_a_task_may_last_exactly_its_time_limit():
    result = play(ONE_CPU + "job = [{duration = 10, time_limit = 10}, {duration = 11, time_limit = 10}]")
    assert [spans(job) for job in result.jobs] == [[(0, 10, "succeeded")], [(10, 20, "timed_out")]]


def test_a_killed_task_ends_at_once():
    result = play(ONE_CPU + 'job = [{name = "j"}, {duration = 1}]\nevent = [{at = 7, do = "kill", job = "j"}]')
    assert [spans(job) for job in result.jobs] == [[(0, 7, "killed")], [(7, 8, "succeeded")]]


def test_only_listed_resources_are_counted_and_only_named_ones_taken():
    assert (
        len(play('node = [{memory = "4G"}]\njob = [{tasks = 9, cpus = 8, gpus = 1, memory = "1G"}]').jobs[0].runs) == 4
    )
    result = play('node = [{cpus = 2, memory = "4G"}]\njob = [{}, {memory = "4G"}]')
    assert [job.state for job in result.jobs] == ["running", "running"]


def test_a_master_outlives_its_lease_and_asks_on_time():
    asks = 'ask = [{tasks = 2, duration = [10, "2h"]}, {at = "3h", cpus = 3, duration = 5}]'
    [job] = play(f"node = [{{cpus = 4}}]\njob = [{{master = {{cpus = 1}}, {asks}}}]").jobs
    assert [(run.task, run.start, run.end) for run in job.runs] == [
        ("master", 0, 10805),
        (0, 0, 10),
        (1, 0, 7200),
        (2, 10800, 10805),
    ]
    assert job.state == "succeeded"


def test_a_master_fails_with_its_task_or_its_refused_ask():
    master = "master = {cpus = 1}"
    result = play(
        f"node = [{{cpus = 4}}]\njob = [{{{master}, duration = 1, exit_code = 1}}, {{{master}, ask = [{{cpus = 9}}]}}]"
    )
    assert [job.state for job in result.jobs] == ["failed", "failed"]
    assert "4 CPUs" in result.jobs[1].reason


def test_a_refused_event_is_reported_and_changes_nothing(tmp_path):
    (tmp_path / "wrong.toml").write_text('queue = [{name = "c", guarantee = -1}]')
    (tmp_path / "right.toml").write_text('queue = [{name = "c"}]')
    result = play(
        ONE_CPU
        + """job = [{name = "j", at = 1, duration = 1}, {at = 3, queue = "c", duration = 1}]
        event = [
            {at = 0, do = "config", path = "wrong.toml"},
            {at = 0, do = "kill", job = "j"},
            {at = 3, do = "config", path = "right.toml"},
        ]""",
        folder=tmp_path,
    )
    wrong, early, right = (event.refused for event in result.events)
    assert "root.c" in wrong and "not been submitted" in early and right is None
    assert [(job.queue, job.state) for job in result.jobs] == [("root.default", "succeeded"), ("root.c", "succeeded")]
