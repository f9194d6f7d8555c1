"""Events, `top`, metrics, probes and logs."""

import asyncio
import json
import os
import pty
import socket
from contextlib import suppress
from itertools import islice

import pytest
from prometheus_client.parser import text_string_to_metric_families

import treadle
from tests.console.tab import fetch
from tests.harness import eventually, until_running
from tests.managers import Managers
from tests.postgres import Server
from treadle.manager.metrics import MOST_QUEUE_ROWS
from treadle.model.home import Home, connect_unix

STEERS = "a\x1b]0;title\x07\x1b[2J[bold]\x9bb"


def scrape(site):
    token = {"Authorization": f"Bearer {site.cluster.create_token().token}"}
    status, _, text = fetch(site.cluster.status().url, "/metrics", headers=token)
    assert status == 200
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    return {(each.name.removeprefix("treadle_"), *sorted(each.labels.values())): each.value for each in samples}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_events_tell_a_jobs_story_and_a_drains(shared):
    cluster, gate = shared.cluster, shared.gate()
    coming = cluster.events(last=0, follow=True)
    job = cluster.submit(["sh", "-c", f"{gate}; exit $TREADLE_TASK_INDEX"], tasks=2)
    until_running(job, 2)
    cluster.drain_node("n1")
    gate.open()
    seen = list(islice(coming, 6))
    assert [event.kind for event in seen[:3]] == ["job.submitted", "job.started", "node.draining"]
    assert {event.kind for event in seen[3:]} == {"task.failed", "node.drained", "job.failed"}
    assert [event.id for event in seen] == list(range(seen[0].id, seen[0].id + 6))
    assert [event.kind for event in cluster.events(job=job.id, warnings=True)] == ["task.failed", "job.failed"]
    assert [event.kind for event in cluster.events(kind="node", last=1)] == ["node.drained"]
    assert not list(cluster.events(job=job.id, queue="other"))
    with pytest.raises(treadle.Invalid, match=r"Did you mean 'job\.failed'"):
        cluster.events(kind="job.faild")

    async def in_asyncio():
        async with treadle.connect_async(home=shared.home) as same:
            return [event async for event in same.events(last=6)]

    assert asyncio.run(in_asyncio()) == seen


def test_events_are_followed_across_a_restart_and_the_gap_is_named(site):
    site.start_manager()
    site.cluster.submit(["true"], name="before")
    following = site.spawn("events", "-f", "--json")
    assert "(before)" in json.loads(following.stdout.readline())["text"]
    site.manager.terminate()
    site.manager.wait()
    site.start_manager()
    site.cluster.submit(["true"], name="after")
    assert "(after)" in json.loads(following.stdout.readline())["text"]
    assert any("may be missing" in line for line in following.stderr)


def test_no_command_lets_a_name_steer_the_terminal(shared, analyst):
    job = analyst.submit(["sh", "-c", f"printf '{STEERS}'; {shared.gate()}"], cpus=2, cwd="/", name="[bold]x\u202e")
    eventually(job.logs)
    analyst.submit(["true"], cwd="/")
    for command in (["top"], ["events"], ["logs", job.id], ["show", job.id]):
        ours, theirs = pty.openpty()
        child = shared.spawn(*command, stdout=theirs, stderr=theirs, env={"TERM": "dumb", "COLUMNS": "200"})
        os.close(theirs)
        text = read_all(ours)
        assert child.wait() == 0 and "[bold]" in text and not set("\x1b\x07\x9b\u202e") & set(text), text


def read_all(terminal):
    data = b""
    with open(terminal, "rb", 0) as file, suppress(OSError):  # Linux ends a terminal's output with EIO.
        while piece := file.read(1 << 16):
            data += piece
    return data.decode()


def open_top(site):
    ours, theirs = pty.openpty()
    size = {"TERM": "xterm", "COLUMNS": "140", "LINES": "30"}
    child = site.spawn("top", "-d", "0.2s", stdin=theirs, stdout=theirs, env=size)
    os.close(theirs)
    return child, ours


def until_shown(terminal, words):
    screen = b""
    while words not in screen:
        screen += os.read(terminal, 1 << 16)


def test_top_follows_the_cluster_until_q(shared):
    child, ours = open_top(shared)
    until_shown(ours, b"No job is live")
    shared.cluster.submit(shared.gate().command, cpus=2)
    shared.cluster.submit(["true"])
    until_shown(ours, b"there is no room")
    until_shown(ours, b"1 for room")
    os.write(ours, b"q")
    assert "\x1b[?1049l" in read_all(ours) and child.wait() == 0


@pytest.mark.slow
def test_top_says_that_the_manager_is_away_and_q_still_ends_it(site):
    site.start_manager()
    child, ours = open_top(site)
    until_shown(ours, b"No job is live")
    site.manager.kill()
    until_shown(ours, b"is away")
    os.write(ours, b"q")
    assert "\x1b[?1049l" in read_all(ours) and child.wait() == 0


@pytest.mark.slow
def test_an_open_top_does_not_undo_a_down(site):
    site.up()
    child, ours = open_top(site)
    until_shown(ours, b"No job is live")
    site.treadle("down")
    eventually(lambda: child.poll() is not None, "the end of top")
    os.close(ours)
    assert "was stopped with `treadle down`" in child.stderr.read()


def test_metrics_count_use_waits_refusals_and_preemptions(shared):
    cluster, before = shared.cluster, scrape(shared)
    assert fetch(cluster.status().url, "/metrics")[0] == 401
    until_running(cluster.submit(shared.gate().command, tasks=2), 2)
    cluster.submit(["true"], hold=True)
    assert cluster.submit(["true"], queue="other").wait() == 0
    after = eventually(lambda: (now := scrape(shared))["queue_used", "cpus", "default", "root.default"] == 2 and now)
    assert after["queue_guarantee", "cpus", "default", "root.default"] == 1
    assert (after["refusals", "held"], after["nodes", "up"], after["queue_jobs", "root", "waiting"]) == (1, 1, 1)
    grown = {name: after[name,] - before[name,] for name, *labels in before if not labels}
    assert (grown["preemptions_total"], grown["jobs_submitted_total"], grown["job_wait_seconds_count"]) == (1, 3, 2)
    assert grown["pass_seconds_count"] == grown["commit_seconds_count"] > 0 < grown["commit_seconds_sum"]


def test_users_and_large_trees_cannot_add_series(site):
    queues = "".join(f'[[queue]]\nname = "big.q{number}"\n' for number in range(2 * MOST_QUEUE_ROWS))
    site.start_manager("--config", site.write("t.toml", f'[[queue]]\nname = "people"\n[queue.template]\n{queues}'))
    site.cluster.submit(["true"], queue="people.invented", partition="invented", resource={"invented": 1})
    figures = scrape(site)
    assert figures["queue_jobs", "root.people", "waiting"] == 1 and "invented" not in str(figures)
    assert len({key[1] for key in figures if key[0] == "queue_jobs"}) == MOST_QUEUE_ROWS


def test_probes_need_no_token_and_logs_are_json_on_request(site):
    probes = f"127.0.0.1:{free_port()}"
    site.env["TREADLE_LOG_FORMAT"] = "json"
    site.start_manager("--probes", probes)
    site.start_agents("n1")
    for url in (site.cluster.status().url, f"http://{probes}"):
        assert [fetch(url, path)[::2] for path in ("/healthz", "/readyz")] == [(200, "alive\n"), (200, "ready\n")]
    assert fetch(f"http://{probes}", "/metrics")[0] == 404
    lines = [json.loads(line) for line in (site.folder / "manager.log").read_text().splitlines()]
    assert {"level": "info", "kind": "node.up", "node": "n1"}.items() <= lines[-1].items()
    assert json.loads(eventually((site.folder / "n1.log").read_text).splitlines()[0])["level"] == "info"
    assert "text, json" in site.treadle("manager", env={"TREADLE_LOG_FORMAT": "xml"}, status=1).stderr


@pytest.mark.slow
def test_a_standby_is_alive_and_becomes_ready_when_it_takes_over(tmp_path):
    probes = f"127.0.0.1:{free_port()}"
    with Server() as database, Managers(tmp_path, database.new_database()) as managers:
        leader, standby = managers.sites
        managers.start(leader)
        standby.spawn("manager", "--probes", probes, env={"TREADLE_STORE": managers.url})
        eventually(lambda: leader.cluster.status().standbys)
        assert [fetch(f"http://{probes}", path)[0] for path in ("/healthz", "/readyz")] == [200, 503]
        for path, status in ((b"/healthz", b"200"), (b"/readyz", b"503")):
            with connect_unix(Home(standby.home).socket) as connection:
                connection.sendall(b"GET %s HTTP/1.1\r\n\r\n" % path)
                assert connection.recv(1000).split()[1] == status
        leader.manager.kill()
        eventually(lambda: fetch(f"http://{probes}", "/readyz")[0] == 200)


def test_exec_in_another_users_job_steers_the_terminal_only_with_pty(shared, analyst):
    until_running(job := analyst.submit(shared.gate().command, cwd="/"))
    for options, steers in (([], False), (["--pty"], True)):
        ours, theirs = pty.openpty()
        child = shared.spawn("exec", job.id, *options, "--", "printf", STEERS, stdin=theirs, stdout=theirs)
        os.close(theirs)
        text = read_all(ours)
        assert child.wait() == 0 and "[bold]" in text and ("\x1b]0;" in text) == steers, text
        assert ("add --pty" in child.stderr.read()) != steers


def test_a_message_with_no_percentage_is_not_shown_as_zero(shared):
    job = shared.cluster.submit(master={"unmanaged": True})
    with job.master() as master:
        master.set_progress(0, "Dashboard: http://127.0.0.1:1/status")
        master.poll(wait=0)
        listed = shared.treadle("ls").stdout
        assert "Dashboard" in listed and "0%" not in listed
        assert "No live job matches" in shared.treadle("top", "--user", "nobody").stdout
