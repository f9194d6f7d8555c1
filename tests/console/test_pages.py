"""What the pages say, without a browser."""

import re
from urllib.parse import quote

import pytest

from tests.console.tab import Tab
from tests.harness import eventually, until_running
from treadle.manager.overview import waits_by_kind
from treadle.manager.trend import Sample, Trend
from treadle.model.events import Caller, Submit
from treadle.model.jobs import JobSpec
from treadle.sim.simulation import Simulation
from treadle.web import charts

HOSTILE = "<script>alert(1)</script>\"'><img src=x>"


def test_an_empty_cluster_says_what_to_do_next(site):
    site.start_manager()
    tab = Tab(site.cluster)
    assert "treadle token create --agent" in tab.page("/") and "treadle token create --agent" in tab.page("/nodes")
    assert "treadle run" in tab.page("/jobs") and "Nothing is booked" in tab.page("/queues")
    assert "every share is zero" in tab.page("/queues")
    assert "Nothing of this kind" in tab.page("/events")
    eventually(lambda: "Nothing ran" in tab.page("/usage"))


def test_a_name_is_text_on_every_page(shared):
    job = shared.cluster.submit(["sh", "-c", f"{shared.gate()} # {HOSTILE}"], name=HOSTILE, cpus=2)
    until_running(job)
    waiting = shared.cluster.submit(["true"], name=HOSTILE)
    shared.cluster.reserve(name="demo", start="+1h", duration="1h", cpus=0.5)
    tab = Tab(shared.cluster)
    for address in ("/", "/jobs", f"/jobs/{job.id}", f"/jobs/{waiting.id}", "/nodes/n1", "/events", "/usage?by=job"):
        html = eventually(lambda address=address: "&lt;script&gt;" in (text := tab.page(address)) and text, address)
        assert "<script" not in html and "<img" not in html
    for address in ("/jobs?q=", "/jobs?user=", "/jobs?queue=", "/nodes?q=", "/usage?user=", "/queues?x=", "/?range="):
        assert not re.search("<script|<img", tab.page(address + quote(HOSTILE)))
    eventually(lambda: "Working it out" not in tab.page(f"/jobs/{waiting.id}"), "the estimate")
    assert "1 × 0.5 CPUs" in tab.page("/queues") and "1 borrowed" in tab.page("/queues")  # noqa: RUF001


def test_another_user_sees_no_command_output_or_buttons(shared, analyst):
    job = shared.cluster.submit(["/no/such/secret-word"], name="private")
    job.wait()
    own, foreign = Tab(shared.cluster), Tab(analyst)
    assert all(word in own.page(f"/jobs/{job.id}") for word in ("secret-word", "data-log", "Retry"))
    for address in ("/", "/jobs", f"/jobs/{job.id}", "/events", "/nodes", "/nodes/n1"):
        assert not re.search("secret-word|data-log|data-route", foreign.page(address)), address


def test_jobs_are_found_by_a_part_of_the_name_by_id_and_page_by_page(shared):
    jobs = [shared.cluster.submit(["true"], name=f"paged-{number}", cpus=2, hold=True) for number in range(52)]
    tab = Tab(shared.cluster)

    def listed(address):
        return [int(job) for job in re.findall(r'id="job-(\d+)"', tab.page(address))]

    ids = [job.id for job in reversed(jobs)]
    older = re.search(r'href="/ui([^"]+)">Older', tab.page("/jobs?q=aged"))[1].replace("&amp;", "&")
    assert listed("/jobs?q=aged") + listed(older) == ids
    assert listed(f"/jobs?q={ids[5]}")[0] == ids[5]
    assert listed("/jobs?q=aged&state=failed") == []
    assert "Did you mean" in tab.page("/jobs?queue=defualt")


def test_the_grid_has_each_tasks_last_run_and_opens_on_the_failure(shared):
    script = "[ $TREADLE_TASK_INDEX != 2 ] && [ $TREADLE_TASK_INDEX$TREADLE_ATTEMPT != 11 ]"
    job = shared.cluster.submit(["sh", "-c", script], tasks=4, retries=1, memory="100M")
    job.wait()
    html = Tab(shared.cluster).page(f"/jobs/{job.id}")
    assert re.findall(r'data-tip="Task \d: (\w+)', html) == ["succeeded", "succeeded", "failed", "succeeded"]
    assert "Output of task 2" in html and "of 100M asked" in html


@pytest.mark.parametrize("query", ["first=-5&task=99999999999999999999", "first=999&task=-1&before=x", "resource=%00"])
def test_an_address_that_was_edited_by_hand_still_opens(shared, query):
    job, tab = shared.cluster.submit(["true"]), Tab(shared.cluster)
    for path in ("/", "/queues", "/jobs", f"/jobs/{job.id}", "/nodes"):
        assert "<h1>" in tab.page(f"{path}?{query}")
    for missing in ("/jobs/999999", "/nodes/none", "/none", "/queues?under=none"):
        assert tab.call("GET", f"/console/page?address={quote(missing)}")[0] == 404


def test_the_trend_keeps_the_state_that_lasted():
    trend = Trend(Sample(0, {}, {}, {}, 0))
    for second in range(1, 2000):
        trend.add(Sample(second, {}, {}, {}, second))
    assert [each.waiting for each in trend.at([1900, 1950.5, 50_000])] == [1900, 1950, 1999]
    assert [each.waiting for each in trend.at([-5, 505, 50_000])] == [0, 499, 1999]


def test_series_are_stacked_under_a_round_top():
    chart = charts.stacked({"a": [10, 10], "b": [0, 20]}, str, ceiling=[38, 38])
    assert chart.values[-1] == "40.0" and chart.tips == ["a: 10", "b: 20\na: 10"]
    assert chart.bands[1].area == "0,75.0 1,75.0 1,25.0 2,25.0 2,75.0 0,75.0"


def test_a_racks_link_leads_to_that_rack_alone(shared):
    tab = Tab(shared.cluster)
    link = re.search(r'<h3 class="between"><a href="/ui([^"]+)"', tab.page("/nodes"))[1]
    assert "/ui/nodes/n1" in tab.page(link) and "No node matches" in tab.page(link[:-1])
    assert f'href="/ui{link}"' in tab.page("/nodes/n1")


def test_the_sample_of_reasons_does_not_fall_in_step_with_the_submissions():
    sim = Simulation()
    for job in range(1, 401):
        sim.core.apply(Submit(0, Caller("analyst"), job, JobSpec(after=(1,) if job % 2 == 0 else ())))
    waits, sampled = waits_by_kind(sim.core)
    assert sampled and len(waits) == 2 and all(180 <= count <= 220 for count in waits.values())
