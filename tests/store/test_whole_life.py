"""One cluster with a row in every kind of table, through a move, a failover and a restore."""

import signal
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest
from websockets.exceptions import InvalidMessage
from websockets.sync.client import connect

import treadle
from tests.access.table import BOOKING
from tests.access.world import CONFIG
from tests.harness import PATIENCE, Site, eventually
from tests.manager.rig import Api, ApiError
from tests.managers import Managers
from treadle.agent.credential import with_own_secret
from treadle.model.api import AGENT_PATH
from treadle.model.home import Home
from treadle.store.store import Store

pytestmark = pytest.mark.slow


def stop(site):
    site.manager.terminate()
    site.manager.wait()


def test_files_logs_bookings_usage_tokens_and_audit_outlast_every_change_of_store(tmp_path, postgres):
    url = postgres.new_database()
    with Managers(tmp_path, url) as managers:
        first, second = managers.sites
        first.start_manager("--config", first.write("treadle.toml", CONFIG))
        first.start_agents("n1", cpus=4)
        api, address = Api(Home(first.home)), urlsplit(first.cluster.status().url).netloc
        token = first.cluster.create_token().token
        user = {"TREADLE_HOME": str(tmp_path / "user")}
        first.treadle("login", token, env=user)
        (first.folder / "data").write_bytes(bytes(range(256)) * 3000)
        count = ["-q", "team", "--file", "data", "--", "sh", "-c", r"printf 'a\0b'; wc -c < data"]
        done = first.submit(*count)
        assert done.wait(timeout=PATIENCE) == 0
        held = [first.submit("--hold", *count).id for _ in range(3)]
        booked = api.post("/reservations", {"spec": BOOKING})["id"]
        with closing(Store(Home(first.home).store, read_only=True)) as store:
            eventually(lambda: store.logs.copy_of(done.id, done.runs()[0].id), "the collection")
        entries = api.get("/audit?limit=1000")["entries"]

        def check():
            def run(*arguments):
                return first.treadle(*arguments, env=user).stdout

            run("release", job := held.pop())
            run("wait", job)
            assert run("logs", job) == run("logs", done.id) == "a\0b768000\n"
            with treadle.connect(token=(tmp_path / "user/login").read_text()) as cluster:
                leader = Api(None, cluster.status().url, token)
            assert leader.get(f"/reservations/{booked}")["id"] == booked
            assert leader.get("/audit?limit=1000")["entries"][-len(entries) :] == entries
            assert "team" in run("usage", "--by", "queue")
            return leader

        stop(first)
        first.treadle("store", "copy", url)
        first.start_manager("--listen", address)
        managers.start(second)
        eventually(lambda: first.cluster.status().standbys)
        eventually(lambda: "," in (first.folder / "work-n1/managers.json").read_text().rpartition("urls")[2])
        revoked = check().post("/tokens")
        first.treadle("store", "backup", "saved.db")
        api.call("DELETE", f"/tokens/{revoked['info']['id']}")
        first.start_agents("later")

        first.manager.send_signal(signal.SIGKILL)  # The login was made before there was a standby.
        check()

        stop(second)
        first.treadle("store", "restore", "saved.db", "--store", postgres.new_database())
        eventually(lambda: first.spawn("store", "restore", "saved.db", "--store", url, "--replace").wait() == 0)
        managers.start(second)
        leader = check()
        eventually(lambda: leader.get("/status")["nodes_up"] == 2, "the node that joined after the backup")
        assert any(entry["request"] == "store restore" for entry in leader.get("/audit")["entries"])
        with pytest.raises(ApiError, match="401"):
            Api(None, leader.url, revoked["token"]).get("/status")


def test_an_agent_is_not_turned_away_because_the_database_is(tmp_path, postgres):

    url = postgres.new_database()
    with Site(tmp_path) as site:
        site.start_manager("--store", url)
        secret = with_own_secret(site.cluster.create_token(agent=True).token, tmp_path, "n1")
        address = site.cluster.status().url.replace("http", "ws") + AGENT_PATH
        with psycopg.connect(url) as operator:
            operator.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity JOIN lease ON application_name = holder"
            )
        with pytest.raises((InvalidMessage, OSError)):  # And not the 403 at which an agent exits.
            connect(address, additional_headers={"Authorization": f"Bearer {secret}"}, proxy=None).close()


def test_an_upload_that_the_database_refuses_fails_one_commit_only(tmp_path, postgres):
    url = postgres.new_database()
    with Site(tmp_path) as site:
        site.start_manager("--store", url)
        with psycopg.connect(url) as operator:
            operator.execute("ALTER TABLE upload_pieces ADD CHECK (false)")
        assert "no room" in site.treadle("submit", "--file", site.write("data", "x"), "--", "true", status=1).stderr
        assert site.submit("--", "true")
        log = (tmp_path / "manager.log").read_text()
        assert log.count("A commit failed") == log.count(" ERROR ") == 1
