import resource
import sqlite3
import sys
from contextlib import closing

import pytest

from tests.manager.rig import ApiError, Rig
from treadle.model.errors import Refused

TWO_QUEUES = '[[queue]]\nname = "a"\n\n[[queue]]\nname = "b"\nlimit = { cpus = 2 }\n'


def queues(api):
    return {queue["name"]: queue for queue in api.get("/queues")}


def add_queue(api, name):
    settings = api.get("/config")
    api.call("PUT", "/config", settings | {"queues": [*settings["queues"], {"name": name, "reclaim_after": "inf"}]})


def test_a_successor_has_the_live_settings_the_same_processes_and_no_old_work(rig):
    api = rig.start(TWO_QUEUES).start_agent(cpus=4).until_up().api
    add_queue(api, "root.c")
    settings, ann, marks = api.get("/config"), rig.as_user("ann"), rig.folder / "marks"
    gates = [rig.gate(f"gate{task}") for task in range(2)]
    job = api.submit(f"echo $$; cat {rig.folder}/gate$TREADLE_TASK_INDEX; echo $$", queue="c", tasks=2)
    old = [api.wait(api.submit(f"echo ran >> {marks}; exit {status}", queue="b")) for status in (0, 1)]

    rig.crash()
    rig.start(TWO_QUEUES).until_up()

    assert ann.get("/config") == settings and queues(api)["root.c"]["used"]["cpus"] == 2
    new = api.submit("true", queue="b", size={"cpus": 2})
    assert new == old[-1]["id"] + 1 and api.get(f"/jobs/{new}")["started"] and api.wait(new)["exit_code"] == 0
    assert [api.get(f"/jobs/{each['id']}") for each in old] == old and marks.read_text() == "ran\nran\n"
    for gate in gates:
        gate.open()
    assert api.wait(job)["succeeded"] == 2
    first, same_first, second, same_second = api.output(job).split()
    assert (first, second) == (same_first, same_second)

    rig.crash()
    rig.start(TWO_QUEUES + '\n[[queue]]\nname = "d"\n')
    assert set(queues(api)) == {"root", "root.a", "root.b", "root.d"}


def test_settings_apply_all_or_nothing_and_a_removed_queue_drains(rig):
    api, gate = rig.start(TWO_QUEUES).start_agent().until_up().api, rig.gate()
    job, settings = api.submit(gate.command, queue="b"), api.get("/config")
    before = queues(api)
    with pytest.raises(ApiError, match=r"400 .*root\.c"):
        api.call("PUT", "/config", {"queues": [*settings["queues"], {"name": "root.c", "weight": -1}]})
    assert (api.get("/config"), queues(api)) == (settings, before)

    api.call("PUT", "/config", {"queues": [{"name": "root"}, {"name": "root.a"}]})
    rig.crash()
    assert queues(rig.start().api)["root.b"]["state"] == "draining"
    gate.open()
    assert api.wait(job)["state"] == "succeeded" and "root.b" not in queues(api)
    assert [each["id"] for each in api.get("/jobs?queue=b")["jobs"]] == [job]


def test_a_commit_that_fails_is_not_acted_on_and_the_manager_goes_on(rig):
    api, gate, mark = rig.start().start_agent().until_up().api, rig.gate(), rig.folder / "mark"
    running = api.submit(gate.command)
    limits = resource.prlimit(rig.manager.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(rig.manager.pid, resource.RLIMIT_FSIZE, (0, limits[1]))
    with pytest.raises(ApiError, match=r"503 .*could not store"):
        api.submit(f"touch {mark}")
    assert [job["id"] for job in api.get("/jobs")["jobs"]] == [running]

    resource.prlimit(rig.manager.pid, resource.RLIMIT_FSIZE, limits)
    gate.open()
    assert [api.wait(job)["state"] for job in (running, api.submit("true"))] == ["succeeded", "succeeded"]
    assert not mark.exists()


def test_jobs_that_cannot_be_loaded_are_set_aside(rig):
    api = rig.start().api
    unreadable, senseless, sound = (api.submit("true") for _ in range(3))
    dependent = api.submit("true", after_any=[unreadable])
    rig.crash()
    with closing(sqlite3.connect(rig.home.store)) as database, database:
        database.execute("UPDATE jobs SET record = 'damaged' WHERE id = ?", (unreadable,))
        database.execute("UPDATE jobs SET record = json_set(record, '$.queue', '') WHERE id = ?", (senseless,))

    rig.start().start_agent()

    assert [each["job"] for each in api.get("/status")["set_aside"]] == [unreadable, senseless]
    assert "set aside" in api.wait(unreadable)["reason"]
    assert [api.wait(job)["state"] for job in (senseless, sound, dependent)] == ["failed", "succeeded", "succeeded"]


def test_a_home_has_one_manager_however_long_its_path(tmp_path):
    with closing(Rig(tmp_path, home="long" * 40)) as rig:
        pid = rig.start().api.get("/status")["manager_pid"]
        with pytest.raises(Refused, match=rf"A manager \(pid {pid}\) already runs"):
            rig.start()
        assert rig.api.post("/shutdown") == {"killed": [], "left": []}
        assert rig.manager.wait(timeout=10) == 0 and not rig.home.socket.exists()


def test_the_starter_hears_why_a_manager_cannot_start(rig):
    with pytest.raises(Refused, match="guarantee"):
        rig.start('[[queue]]\nname = "a"\nguarante = "5%"\n')
    with pytest.raises(Refused, match="not an address"):
        rig.start(listen="localhost:99999")


def test_a_cluster_started_on_demand_stops_when_idle_with_its_agent(rig):
    rig.start(local=True, idle_stop=0.3)
    job = rig.api.submit("sleep 0.5")
    rig.start_agent()
    assert (rig.manager.wait(timeout=30), rig.agents["n1"].wait(timeout=30)) == (0, 0)
    assert rig.start().api.get(f"/jobs/{job}")["state"] == "succeeded"


def test_a_script_names_racks_and_a_failing_one_keeps_no_node_out(rig):
    script = rig.folder / "rack.sh"
    script.write_text('#!/bin/sh\ntest "$1" = n1 && echo "rack-of-$1"\n')
    script.chmod(0o755)
    api = rig.start(f'[topology]\nscript = "{script}"\n').start_agent("n1").start_agent("n2").api
    api.wait(api.submit("true", tasks=2, gang=True, one_per_node=True))
    assert {node["name"]: node["rack"] for node in api.get("/nodes")} == {"n1": "rack-of-n1", "n2": "default-rack"}


def test_a_task_that_waits_for_a_nested_job_carries_on_through_a_restart(rig):
    api, gate, child_runs = rig.start().start_agent(cpus=1).until_up().api, rig.gate(), rig.gate("child")
    env = {"CHILD": f"{child_runs.command}; {gate.command}"}
    nested = "import os, treadle; exit(treadle.connect().submit(['sh', '-c', os.environ['CHILD']]).wait())"
    parent = api.submit(f'{sys.executable} -c "{nested}"', env=env)
    child_runs.open()
    rig.crash()
    rig.start()
    gate.open()
    assert api.wait(parent)["state"] == "succeeded"
    assert [node["used"]["cpus"] for node in api.get("/nodes")] == [0]
