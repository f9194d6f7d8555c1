"""Two managers on PostgreSQL, and three agents."""

import signal
import socket
import sys
import threading
from collections import Counter
from contextlib import suppress
from urllib.parse import urlsplit

import psycopg
import pytest

from tests.harness import PATIENCE, eventually, until_running
from tests.managers import Managers
from tests.postgres import PASSWORD, Server
from treadle.model.tokens import parse_token

pytestmark = pytest.mark.slow

NESTED = "import treadle; exit(treadle.connect().submit(['true']).wait())"


class Load(threading.Thread):
    """Submits one small array after another. Each task adds its own name to a file."""

    def __init__(self, cluster, marks):
        super().__init__(daemon=True)
        self._cluster = cluster
        self._command = ["sh", "-c", f"echo $TREADLE_JOB_ID.$TREADLE_TASK_INDEX >> {marks}; sleep 0.05"]
        self.jobs, self.error, self.stopping = [], None, False

    def run(self):
        try:
            while not self.stopping:
                self.jobs.append(self._cluster.submit(self._command, tasks=8, cpus=0.5))
                self._cluster.wait(self.jobs[-3:-2], timeout=PATIENCE)
        except Exception as error:
            self.error = error

    def goes_on(self):
        enough = len(self.jobs) + 5
        eventually(lambda: self.error or len(self.jobs) >= enough, "new work")
        assert self.error is None


def test_no_task_is_lost_or_repeated_whatever_befalls_the_leader_or_the_database(tmp_path):
    with Server() as database, Managers(tmp_path, database.new_database()) as managers:
        cluster, marks = managers.start_all("n1", "n2", "n3").cluster, tmp_path / "marks"
        gate = managers.sites[0].gate()
        lasting = cluster.submit(["sh", "-c", f'{gate}; exec "$0" -c "$1"', sys.executable, NESTED])
        until_running(lasting)
        (load := Load(cluster, marks)).start()
        load.goes_on()
        epochs = [cluster.status().epoch]

        def recovers():
            load.goes_on()
            epochs.append(cluster.status().epoch)

        killed = managers.signal_leader(signal.SIGKILL)
        recovers()
        gate.open()  # Its own token must lead it to the successor.
        assert lasting.wait(timeout=PATIENCE) == 0
        managers.start(killed)
        assert "is a standby. The leader is http" in killed.treadle("ls", status=1).stderr

        address = urlsplit(cluster.status().url)
        with socket.create_connection((address.hostname, address.port), PATIENCE) as asking:
            frozen = managers.signal_leader(signal.SIGSTOP)
            recovers()
            headers = f"Host: {address.netloc}\r\nAuthorization: {parse_token(managers.token).authorization()}"
            asking.sendall(f"GET /api/v1/nodes HTTP/1.1\r\n{headers}\r\n\r\n".encode())
            frozen.manager.send_signal(signal.SIGCONT)
            with suppress(ConnectionResetError):
                assert asking.recv(1000) == b""
        eventually(lambda: "Standing by" in managers.log(frozen).rpartition("No longer leading")[2])

        database.stop(signal.SIGQUIT)
        eventually(lambda: all("Waiting for the store" in managers.log(site) for site in managers.sites))
        database.start()
        recovers()

        assert managers.signal_leader(signal.SIGTERM).manager.wait(PATIENCE) == 0
        recovers()

        load.stopping = True
        load.join()
        cluster.wait(load.jobs, timeout=PATIENCE)
        assert {job.refresh().state for job in load.jobs} == {"succeeded"}
        assert Counter(marks.read_text().split()) == {f"{job.id}.{task}": 1 for job in load.jobs for task in range(8)}
        assert epochs == sorted(set(epochs)) and cluster.status().nodes_up == 3
        assert not any("Traceback" in managers.log(site) for site in managers.sites)


def test_a_successor_has_the_live_queue_and_its_processes_and_reruns_nothing(tmp_path):
    queues = '[[queue]]\nname = "b"\nlimit = { cpus = 2 }\n'
    (tmp_path / "first.toml").write_text(queues)
    (tmp_path / "second.toml").write_text(queues + '[[queue]]\nname = "c"\n')
    options = ["--config", tmp_path / "first.toml"]
    with Server() as database, Managers(tmp_path, database.new_database(), options=options) as managers:
        cluster, first, marks = managers.start_all("n1", cpus=4).cluster, managers.sites[0], tmp_path / "marks"
        first.treadle("config", "apply", tmp_path / "second.toml")
        gate = first.gate()
        job = cluster.submit(["sh", "-c", f"echo $$; {gate}; echo $$"], queue="c", tasks=2)
        old = [cluster.submit(["sh", "-c", f"echo ran >> {marks}; exit {status}"], queue="b") for status in (0, 1)]
        assert [each.wait(timeout=PATIENCE) for each in old] == [0, 1]
        until_running(job, 2)

        forecast = first.treadle("submit", "--dry-run", "-q", "b", "--", "true")
        shown = [first.treadle("status").stdout, first.treadle("status", "--json").stdout, forecast.stdout]
        commands = [" ".join(process.cmdline()) for process in first.processes()]
        assert any("forecast_worker" in command for command in commands) and "postgresql://treadle@" in shown[0]
        assert PASSWORD not in "".join(shown + commands + [managers.log(site) for site in managers.sites])

        with psycopg.connect(managers.url) as operator:
            ended = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN lease ON application_name = holder"
            assert operator.execute(ended).fetchall() == [(True,)]
        eventually(lambda: cluster.status().epoch == 2, "a new term")

        managers.signal_leader()

        assert first.json("status", env={"TREADLE_TOKEN": managers.token})["epoch"] == 3  # A new client waits too.
        assert {queue.name: queue.used.get("cpus", 0) for queue in cluster.queues()}["root.c"] == 2
        assert cluster.submit(["true"], queue="b", cpus=2).wait(timeout=PATIENCE) == 0
        gate.open()
        assert job.wait(timeout=PATIENCE) == 0 and marks.read_text() == "ran\nran\n"
        assert sorted(Counter(job.logs().split()).values()) == [2, 2]
