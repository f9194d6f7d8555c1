"""Hadoop's examples on two agents, through `treadle hadoop-env`."""

import random
import re
from collections import Counter

import pytest
from hdfs_native import Client

from tests.harness import eventually, kill_9
from tests.mapreduce.rig import HadoopClient, counters, example, one_node_hdfs, private_site
from tests.spark.rig import patiently, peer_cluster, start_two_agents, treadle_env

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


@pytest.fixture
def site(tmp_path):
    with private_site(tmp_path) as fresh:
        fresh.start_manager()
        start_two_agents(fresh, cpus=2)
        yield fresh
        assert not [log for log in tmp_path.glob("*.log") if "Traceback" in log.read_text()]


def checked(site, client, maps, reducers):
    """What the client printed, of a job whose every task ran once, in a container of its own, on both nodes."""
    printed = client.finish()
    counted, job = counters(printed), site.cluster.job("last")
    assert "uber mode : false" in printed
    assert (counted["Launched map tasks"], counted.get("Launched reduce tasks", 0)) == (maps, reducers)
    assert (counted.get("Shuffled Maps", 0), counted["Failed Shuffles"]) == (maps * reducers, 0)
    job.wait()
    assert job.state == "succeeded" and {run.node for run in job.runs()} == {"n1", "n2"}
    return printed


def held_before_its_reducers(site, env, name, *arguments):
    """An example whose first reducer has its container and has not begun, and the gate at which it waits."""
    gate, arrived = site.gate(), site.folder / "arrived"
    options = [
        "-Dmapreduce.job.reduce.slowstart.completedmaps=1",
        f"-Dmapreduce.reduce.env.X=$(touch {arrived}; {gate})",
    ]
    client = example(site.folder, env, name, *options, *arguments)
    patiently(arrived.exists, unless=lambda: client.poll() is not None and client.log.read_text())
    return client, gate


def test_pi_and_what_yarn_logs_says_during_and_after_it(site):
    def yarn_logs(status):
        main = peer_cluster.CLIENTS["logs"]
        return HadoopClient(site.folder, env, main, "-applicationId", application).finish(status)

    env = treadle_env(site)
    client, gate = held_before_its_reducers(site, env, "pi", 2, 1000)
    application = re.search(r"application_\d+_\d+", client.log.read_text())[0]
    assert f"run: treadle logs {application}\n" in yarn_logs(status=0)
    gate.open()
    assert "Estimated value of Pi is 3.14400000000000000000" in checked(site, client, maps=2, reducers=1)
    assert "\nTo read the logs that Treadle keeps, run: treadle logs APPLICATION_ID\n" in yarn_logs(status=255)
    assert "about to shuffle output of map" in site.treadle("logs", application).stderr
    eventually(lambda: not list(site.folder.glob("work-*/scratch/[jt]*")), "the removal of the map output")


def test_wordcount_keeps_its_map_output_through_a_restart_of_both_agents(site):
    seeded, words = random.Random(1), []
    (site.folder / "in").mkdir()
    for number in range(3):
        words += (some := [f"wörd{seeded.randrange(20_000)}" for _ in range(50_000)])
        site.write(f"in/{number}", "\n".join(" ".join(some[at : at + 10]) for at in range(0, len(some), 10)))
    options = ["-Dmapreduce.job.reduces=2", "-Dmapreduce.map.output.compress=true"]
    client, gate = held_before_its_reducers(site, treadle_env(site), "wordcount", *options, "in", "out")
    for agent in site.agents.values():
        kill_9(agent.pid)
    start_two_agents(site, cpus=2)
    gate.open()
    checked(site, client, maps=3, reducers=2)
    parts = [path.read_text().splitlines() for path in site.folder.glob("out/part-r-*")]
    assert len(parts) == 2 and all(parts)
    assert sorted(parts[0] + parts[1]) == sorted(f"{word}\t{count}" for word, count in Counter(words).items())


def test_terasort_on_hdfs_passes_teravalidate(site):
    def read(folder):
        paths = sorted(found.path for found in hdfs.glob_status(f"/{folder}/part-*"))
        return b"".join(hdfs.read(path).read() for path in paths)

    def run(*arguments, **tasks):
        checked(site, example(site.folder, env, *arguments), **tasks)

    with one_node_hdfs(site) as url:
        env, hdfs = treadle_env(site), Client(url)
        run("teragen", "-Dmapreduce.job.maps=2", 200_000, "/rows", maps=2, reducers=0)
        run("terasort", "-Dmapreduce.job.reduces=3", "/rows", "/sorted", maps=2, reducers=3)
        run("teravalidate", "/sorted", "/report", maps=3, reducers=1)
        assert re.fullmatch(rb"checksum\t[0-9a-f]+\n", read("report"))
        rows = re.findall(rb"(?s).{100}", read("rows"))
        assert len(rows) == 200_000 and read("sorted") == b"".join(sorted(rows))
