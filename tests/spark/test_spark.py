"""Stock PySpark, through `treadle hadoop-env`."""

import json
import re
import zipfile
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.harness import eventually, kill_9, until_running
from tests.spark.rig import HERE, HOSTS, JVM_PATIENCE, LIGHT_JVM, SparkSubmit, start_two_agents, treadle_env

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

SUMS = f"sums: {[(remainder, 3 * sum(range(remainder, 10_000, 7))) for remainder in range(7)]}"
QUEUES = """
[scheduler]
preemption = true
grace = "1s"

[[queue]]
name = "default"

[[queue]]
name = "owner"
guarantee = "50%"
"""
# A node has three CPUs, so it holds one executor, and perhaps the master.
SMALL = {
    "spark.executor.cores": 2,
    "spark.task.cpus": 2,
    "spark.executor.memory": "512m",
    "spark.driver.memory": "512m",
    "spark.ui.enabled": "false",
    "spark.yarn.scheduler.heartbeat.interval-ms": 500,
    **{f"spark.{part}.extraJavaOptions": LIGHT_JVM for part in ("driver", "executor", "yarn.am")},
}


class Sums(SparkSubmit):
    """job.py on two agents."""

    def __init__(self, site, mode, conf):
        site.start_manager("--config", site.write("treadle.toml", QUEUES))
        start_two_agents(site, cpus=3)
        self.task_gate, self.driver_gate = site.gate(), site.gate()
        self._notes = site.folder / "notes"
        self._notes.mkdir()
        with zipfile.ZipFile(site.folder / "data.zip", "w") as archive:
            archive.writestr("factor", "3")
        files = ["--py-files", site.write("shipped.py", "MODULUS = 7"), "--archives", "data.zip#unpacked"]
        program = [HERE / "job.py", self._notes, self.task_gate, self.driver_gate]
        super().__init__(site.folder, treadle_env(site), "--deploy-mode", mode, *files, *program, conf=SMALL | conf)

    def notes(self, kind, count):
        """Waits until so many containers of that kind have been at work."""
        self.until(lambda: len(list(self._notes.glob(f"{kind}-*"))) >= count)
        return [json.loads(path.read_text()) for path in sorted(self._notes.glob(f"{kind}-*"))]


def crash_manager(site):
    kill_9(site.manager.pid)
    site.start_manager()


def test_the_three_commands_of_the_manual(site):
    site.up()
    program = (
        "from pyspark.sql import SparkSession as S\nprint(S.builder.getOrCreate().range(101).groupBy().sum().first())"
    )
    with SparkSubmit(site.folder, treadle_env(site), site.write("sum.py", program)) as spark:
        assert "Row(sum(id)=5050)" in spark.finish()
    job = site.cluster.job("last")
    job.wait()
    assert (job.state, job.info.name) == ("succeeded", "sum.py")


def test_client_mode_grows_and_shrinks_through_preemption_and_restarts(site):
    dynamic = {"enabled": "true", "maxExecutors": 2, "executorIdleTimeout": "2s", "shuffleTracking.timeout": "2s"}
    with Sums(site, "client", {f"spark.dynamicAllocation.{key}": value for key, value in dynamic.items()}) as spark:
        assert {note["node"] for note in spark.notes("executor", 2)} == {"n1", "n2"}
        job = site.cluster.job("last")

        owners_gate = site.gate()
        until_running(site.submit("--queue", "owner", "--cpus", 2, "--memory", "100M", "--", *owners_gate.command))
        (victim,) = [run for run in job.runs() if run.outcome == "preempted"]

        # The replacement is asked of one manager and granted by the next, on a node whose agent is new as well.
        crash_manager(site)
        kill_9(site.agents[victim.node].pid)
        host = HOSTS[victim.node == "n2"]
        site.start_agents(victim.node, cpus=3, options=["--host", host, "--hadoop-listen", host])
        owners_gate.open()
        assert spark.notes("executor", 3)[-1]["node"] == victim.node

        spark.task_gate.open()
        spark.until(lambda: SUMS in spark.log.read_text())
        spark.until(lambda: job.refresh().running <= 1 and sum(run.ended is None for run in job.runs()) == 1)
        spark.driver_gate.open()
        spark.finish()
    job.wait()
    assert job.state == "succeeded" and {run.attempt for run in job.runs()} == {1}
    assert "a task speaks" in site.treadle("logs", job.id).stderr
    eventually(lambda: not list(site.folder.glob("work-*/scratch/[jt]*")), "the removal of the job's folders")


def test_cluster_mode_outlives_its_first_master_and_its_manager(site):
    with Sums(site, "cluster", {"spark.executor.instances": 2, "spark.ui.enabled": "true"}) as spark:
        spark.notes("executor", 1)
        (driver,) = spark.notes("driver", 1)
        kill_9(driver["parent"])

        def second_attempts():
            return [note for note in spark.notes("executor", 1) if note["attempt"] == 2]

        spark.until(lambda: len(second_attempts()) == 2)
        assert {note["node"] for note in second_attempts()} == {"n1", "n2"}
        assert [note["tokens"] for note in (driver, *second_attempts())] == [["YARN_AM_RM_TOKEN"], [], []]

        crash_manager(site)
        tracking_url = re.search(r"tracking URL: (\S+)", spark.log.read_text())[1]
        with build_opener(ProxyHandler({})).open(tracking_url, timeout=JVM_PATIENCE) as page:
            assert b"sums - Spark Jobs" in page.read()
        spark.task_gate.open()
        spark.driver_gate.open()
        assert "final status: SUCCEEDED" in spark.finish()
    job = site.cluster.job("last")
    job.wait()
    assert job.state == "succeeded"
    assert site.treadle("logs", job.id).stdout.count(SUMS) == 1
