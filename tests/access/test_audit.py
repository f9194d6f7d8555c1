import sqlite3
from contextlib import closing

import pytest

import treadle
from tests.hadoop.rig import ME, Yarn
from tests.harness import Site


def test_each_change_is_entered_once_whatever_its_door(tmp_path):
    with Site(tmp_path) as site:
        site.start_manager()
        made = site.cluster.create_token("ann")
        with treadle.connect(token=made.token) as ann, closing(Yarn.of(site)) as yarn:
            job = ann.submit(["echo", "s3cr3t"], env={"A": "s3cr3t"})
            client = yarn.client()
            client.forceKillApplication(application_id=client.submit())
            ann.jobs()
            with pytest.raises(treadle.Refused):
                job.release()
            job.kill()
        site.treadle("audit", env={"TREADLE_TOKEN": made.token}, status=1)
        site.manager.kill()
        site.manager.wait()
        site.start_manager()
        by_token = ("ann", f"token {made.info.id}", "127.0.0.1")
        entries = site.json("audit")
        assert [tuple(each.values())[2:] for each in entries] == [
            (ME, "account", entries[0]["origin"], "POST /tokens", f"create token {made.info.id} for ann"),
            (*by_token, "POST /jobs", "submit job 1"),
            (ME, "account", "127.0.0.1", "submitApplication", "submit job 2"),
            (ME, "account", "127.0.0.1", "forceKillApplication", "kill job 2"),
            (*by_token, "POST /jobs/1/kill", "kill job 1"),
        ]
        assert "kill job 1" in site.treadle("audit", "--user", "ann", "--since", "1h", "-n", 1).stdout

        with closing(sqlite3.connect(site.home / "store/treadle.db")) as database, database:
            database.execute("CREATE TRIGGER jam BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'jammed'); END")
        with closing(treadle.client.connection.Connection(site.cluster.endpoint)) as connection:
            assert connection.request("POST", "/tokens", b"{}", 30) == 503
        assert [token.id for token in site.cluster.tokens()] == [made.info.id]
