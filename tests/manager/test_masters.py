import os
from contextlib import suppress

import pytest

from tests.manager.rig import ApiError, Gate


class Master:
    def __init__(self, api):
        self.api = api
        self.cursor = {}

    def poll(self, **request):
        news = self.api.post("/master/poll", {"cursor": self.cursor, **request})
        self.cursor = news["cursor"]
        return news

    def until(self, kind):
        while not (runs := self.poll(wait=30)[kind]):
            pass
        return runs

    def start(self, grant, script):
        return self.api.post(f"/master/runs/{grant['id']}/start", {"command": ["/bin/sh", "-c", script], "cwd": "/"})


def unmanaged(rig, **spec):
    job = rig.api.post("/jobs", {"spec": {"master": {"unmanaged": True}} | spec})["id"]
    return job, Master(rig.with_token(rig.api.post(f"/jobs/{job}/master-token")["token"]))


def test_a_masters_whole_life(cluster, tmp_path):
    ann, gate, task_gate = cluster.as_user("ann"), Gate(tmp_path / "master"), Gate(tmp_path / "task")
    job = ann.submit("echo $TREADLE_RUN_TOKEN; " + gate.command, master={})
    master = Master(cluster.with_token(ann.first_line(job)))

    quick, slow, unused = master.poll(asks=[{"count": 3, "size": {"cpus": 0.5}}], wait=30)["granted"]
    master.start(quick, "echo quick; exit 4")
    assert [(run["id"], run["exit_code"]) for run in master.until("ended")] == [(quick["id"], 4)]
    assert master.start(slow, task_gate.command)["state"] == master.start(slow, task_gate.command)["state"] == "running"
    assert [run["id"] for run in master.poll(release=[unused["id"]])["ended"]] == [unused["id"]]
    assert master.api.post(f"/master/runs/{slow['id']}/resize", {"size": {"cpus": 2}})["size"]["cpus"] == 2
    task_gate.open()
    assert master.until("ended")[0]["outcome"] == "succeeded"
    master.api.post("/master/finish", {"state": "succeeded"})
    with suppress(OSError):  # It may have been stopped already.
        os.close(os.open(gate.path, os.O_WRONLY | os.O_NONBLOCK))

    assert ann.wait(job)["state"] == "succeeded"
    assert ann.output(job).endswith("\nquick\n")
    with pytest.raises(ApiError, match="401"):
        master.poll()


def test_a_grant_is_started_once(cluster):
    job, master = unmanaged(cluster)
    master.poll(asks=[{"count": 1}])
    grant = (master.poll(cursor={}, wait=30)["granted"])[0]
    master.start(grant, "sleep 100")
    assert master.start(grant, "sleep 100")["state"] == "running"
    with pytest.raises(ApiError, match="already started"):
        master.start(grant, "true")
    cluster.api.post(f"/jobs/{job}/kill", {"grace": 0})


def test_a_lost_answer_or_a_restart_loses_nothing_and_grants_nothing_twice(rig):
    rig.start().start_agent(cpus=8).until_up()
    job, master = unmanaged(rig)
    request = {"asks": [{"count": 2}, {"count": 1, "size": {"cpus": 0.5}}], "wait": 30}
    lost = master.api.post("/master/poll", request)["granted"]
    assert sorted(run["size"]["cpus"] for run in lost) == [0.5, 1, 1]
    assert master.api.post("/master/poll", request)["granted"] == lost
    rig.crash()
    rig.start().until_up()
    assert master.poll(**request)["granted"] == lost

    gate = rig.gate()
    master.start(lost[0], gate.command + "; exit 7")
    gate.open()
    cursor = master.cursor
    (ended,) = master.until("ended")
    rig.crash()
    rig.start()
    assert master.api.post("/master/poll", {"cursor": cursor})["ended"] == [ended]
    assert len(rig.api.get(f"/jobs/{job}/runs")["runs"]) == 3


def test_a_master_hears_of_preemption_before_the_kill(cluster, tmp_path):
    gate = Gate(tmp_path / "gate")
    job, master = unmanaged(cluster)
    (grant,) = master.poll(asks=[{"count": 1, "size": {"cpus": 4}}], wait=30)["granted"]
    master.start(grant, f"trap '' TERM; echo ready; {gate.command}")
    cluster.api.first_line(job)
    owner = cluster.api.submit("true", queue="owner")
    (notice,) = master.until("stopping")
    assert (notice["id"], notice["outcome"]) == (grant["id"], "preempted") and notice["deadline"] > notice["started"]
    gate.open()
    assert cluster.api.wait(owner)["state"] == "succeeded"


def test_a_masters_token_is_good_for_its_own_job_and_attempt_only(cluster):
    other, others_master = unmanaged(cluster)
    (grant,) = others_master.poll(asks=[{"count": 1}], wait=30)["granted"]
    job, master = unmanaged(cluster)
    with pytest.raises(ApiError, match=r"40[349]"):
        master.start(grant, "true")
    with pytest.raises(ApiError, match="403"):
        master.api.post(f"/jobs/{other}/kill")
    with pytest.raises(ApiError, match="403"):
        cluster.as_user("ops").post(f"/jobs/{job}/master-token")
    master.api.post("/master/finish", {"state": "failed", "message": "No data."})
    assert "No data." in cluster.api.wait(job)["reason"]
    with pytest.raises(ApiError, match=r"401 .*attempt"):
        master.poll()


def test_a_silent_master_loses_its_lease(cluster):
    job = cluster.api.post("/jobs", {"spec": {"master": {"unmanaged": True, "lease": 0.1}}})["id"]
    assert cluster.api.wait(job)["state"] == "failed"
