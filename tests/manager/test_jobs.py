import base64
import json
import sys
from urllib.parse import quote

import pytest

from tests.manager.rig import ApiError, Gate
from treadle.model.escapes import escape_bytes


def test_a_job_runs_and_leaves_its_status_output_and_timeline(api):
    job = api.submit("echo out; echo err >&2; exit 3")
    ended = api.wait(job)
    assert (ended["state"], ended["exit_code"]) == ("failed", 3)
    assert (api.output(job, "stream=stdout"), api.output(job, "stream=stderr")) == ("out\n", "err\n")
    texts = [note["text"] for note in api.get(f"/jobs/{job}/timeline")]
    assert texts[0].startswith("Submitted") and texts[-1].startswith("Failed with status 3")


def test_a_repeated_submit_gives_the_same_job_to_the_same_user_only(cluster):
    request = {"spec": {}, "launch": {"command": ["/bin/true"]}, "key": "once"}
    first = cluster.api.post("/jobs", request)["id"]
    cluster.api.wait(first)
    assert cluster.api.post("/jobs", request)["id"] == first
    assert cluster.as_user("ann").post("/jobs", request)["id"] == first + 1


def test_a_job_is_found_by_id_name_or_last(cluster):
    ann, bob = cluster.as_user("ann"), cluster.as_user("bob")
    job, bobs = ann.submit("true", name="fit/50% model"), bob.submit("true", name="twin")
    second = bob.submit("true", name="twin")
    assert ann.get("/jobs/last")["id"] == bob.get(f"/jobs/{quote('fit/50% model', safe='')}")["id"] == job
    with pytest.raises(ApiError, match=f"Several jobs are named 'twin': {second}, {bobs}"):
        bob.get("/jobs/twin")
    with pytest.raises(ApiError, match=r"404 .*Did you mean 'twin'"):
        bob.get("/jobs/twim")


def test_lists_filter_page_and_say_what_a_job_waits_for(cluster, tmp_path):
    cy = cluster.as_user("cy")
    ids = [cy.submit(Gate(tmp_path / f"g{n}").command, queue="single", name=f"page{n}") for n in range(3)]
    first = cy.get("/jobs?mine=true&limit=2")
    rest = cy.get(f"/jobs?user=cy&queue=single&name=page*&before={first['next']}")
    assert [job["id"] for job in first["jobs"] + rest["jobs"]] == ids[::-1] and rest["next"] is None
    waiting = cy.get("/jobs?mine=true&state=waiting")["jobs"]
    assert [job["id"] for job in waiting if "root.single" in job["waiting_on"]["text"]] == [ids[2], ids[1]]


def test_retry_reruns_what_failed_under_the_same_id(api, tmp_path):
    script = f"echo $TREADLE_TASK_INDEX; test $TREADLE_TASK_INDEX != 1 -o -e {tmp_path}/fixed"
    job = api.submit(script, tasks=3)
    assert api.wait(job)["state"] == "failed"
    assert api.output(job, "failed=true") == "1\n"
    (tmp_path / "fixed").touch()
    assert api.post(f"/jobs/{job}/retry", {"spec": {"queue": "team"}})["queue"] == "root.team"
    assert api.wait(job)["state"] == "succeeded"
    assert [run["task"] for run in api.get(f"/jobs/{job}/runs")["runs"]] == [0, 1, 2, 1]
    with pytest.raises(ApiError, match=r"409 .*already ended: succeeded"):
        api.post(f"/jobs/{job}/kill")


def test_a_dependency_may_have_ended_long_before(api):
    failed = api.wait(api.submit("false"))["id"]
    assert api.wait(api.submit("true", after_any=[failed]))["state"] == "succeeded"
    with pytest.raises(ApiError, match=r"404 .*no job 99999"):
        api.submit("true", after=[99999])


def test_hold_update_release_suspend_and_resume(api, tmp_path):
    gate = Gate(tmp_path / "gate")
    blocker = api.submit("echo ready; " + gate.command, size={"cpus": 4})
    job = api.submit("true", size={"memory": 1 << 30})
    assert api.post(f"/jobs/{job}/hold")["held"]
    assert api.post(f"/jobs/{job}/update", {"spec": {"size": {"cpus": 2}}})["size"] == {"cpus": 2, "memory": 1 << 30}
    assert api.post(f"/jobs/{blocker}/suspend")["state"] == "suspended"
    assert api.get(f"/jobs/{job}")["state"] == "waiting"
    api.post(f"/jobs/{job}/release")
    api.post(f"/jobs/{blocker}/resume")
    gate.open()
    assert [api.wait(each)["state"] for each in (blocker, job)] == ["succeeded", "succeeded"]


def test_follow_waits_for_the_start_and_covers_all_tasks_and_retries(api, tmp_path):
    gate = Gate(tmp_path / "gate")
    first = api.submit(gate.command)
    script = "echo $TREADLE_TASK_INDEX.$TREADLE_ATTEMPT; test $TREADLE_ATTEMPT = 2"
    job = api.submit(script, tasks=100, retries=1, after=[first])
    with api.open("GET", f"/jobs/{job}/logs?follow=true") as follower:
        gate.open()
        frames = [json.loads(line) for line in follower]
    lines = b"".join(base64.b64decode(frame["data"]) for frame in frames[:-1]).decode().split()
    assert sorted(lines) == sorted(f"{task}.{attempt}" for task in range(100) for attempt in (1, 2))
    assert frames[-1]["jobs"][0]["state"] == "succeeded"
    assert api.output(job, "task=7") == "7.1\n7.2\n"


def test_input_waits_for_the_start_and_a_repeat_is_harmless(api):
    job = api.submit("cat", stdin=True, after=[api.submit("sleep 0.1")])
    for data, offset, eof in [(b"a\n", 0, False), (b"a\n", 0, False), (b"b\nc\n", 2, True)]:
        api.post(f"/jobs/{job}/stdin", {"data": base64.b64encode(data).decode(), "offset": offset, "eof": eof})
    api.wait(job)
    assert (api.output(job), api.output(job, "tail=1")) == ("a\nb\nc\n", "c\n")
    assert api.post(f"/jobs/{job}/stdin", {"eof": True}) == {"open": False}


def test_bytes_that_are_not_utf8_reach_the_task(api):
    job = api.submit(escape_bytes('printf "%s\udcfe" "$ODD"'), env={"ODD": escape_bytes("caf\udce9")})
    api.wait(job)
    assert api.output(job) == r"caf\xe9\xfe"


def test_a_wait_gives_up_at_its_timeout(api, tmp_path):
    job = api.submit(Gate(tmp_path / "gate").command)
    *_, end = api.frames("POST", "/wait", {"jobs": [job], "timeout": 0.05})
    assert (end["type"], end["jobs"][0]["state"]) == ("end", "running")


def test_estimates_name_the_job_ahead_and_a_dry_run_changes_nothing(api, tmp_path):
    whole, gate = {"queue": "fifo", "size": {"cpus": 4}}, Gate(tmp_path / "gate")
    a, b, c = (api.submit(gate.command, time_limit=limit, **whole) for limit in (1000, 500, 500))
    began, before = api.get(f"/jobs/{a}")["started"], api.get("/queues")

    answers = [api.get(f"/jobs/{b}/why"), api.get(f"/jobs/{c}/why"), api.post("/dry-run", {"spec": whole})]

    assert [answer["estimate"]["after"] for answer in answers] == [a, b, c]
    assert [answer["estimate"]["start"] - began for answer in answers] == pytest.approx([1000, 1500, 2000], abs=61)
    assert api.get("/queues") == before and api.submit("true") == c + 1
    with pytest.raises(ApiError, match="Did you mean"):
        api.post("/dry-run", {"spec": {"queue": "fifi"}})


def test_nested_jobs_share_one_slot_and_the_parent_gets_its_cpus_back(cluster):
    nested = (
        "import treadle, os; cluster = treadle.connect();"
        "child = cluster.submit(['/bin/sh', '-c', 'echo $TREADLE_RUN_TOKEN'], queue='single', cpus=4, memory='1G');"
        "child.wait(); me = cluster.job(os.environ['TREADLE_JOB_ID']);"
        "own_token = child.logs().strip() != os.environ['TREADLE_RUN_TOKEN'];"
        "print(child.info.user, child.state, me.runs()[0].state, own_token)"
    )
    ann = cluster.as_user("ann")
    job = ann.submit(f'{sys.executable} -c "$NESTED"', env={"NESTED": nested}, queue="single")
    ann.wait(job)
    assert ann.output(job) == "ann succeeded running True\n"


def test_nodes_take_their_rack_from_the_settings_and_can_be_changed(api):
    assert [node["rack"] for node in api.get("/nodes")] == ["rack-7"]
    assert api.call("PATCH", "/nodes/n1", {"drained": True})["state"] == "drained"
    job = api.submit("true")
    assert api.get(f"/jobs/{job}/why?estimate=false")["job"]["waiting_on"]
    api.call("PATCH", "/nodes/n1", {"drained": False})
    assert api.wait(job)["state"] == "succeeded"
    with pytest.raises(ApiError, match="Did you mean 'n1'"):
        api.call("DELETE", "/nodes/n11")
