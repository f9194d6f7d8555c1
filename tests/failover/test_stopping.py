"""What an operator is told, and can do, while managers on PostgreSQL come and go."""

import pytest

from tests.harness import PATIENCE, eventually
from tests.managers import Managers
from tests.postgres import Server

pytestmark = pytest.mark.slow


def test_a_stopped_standby_is_missed_and_a_restore_need_not_wait(tmp_path):
    with Server() as database, Managers(tmp_path, database.new_database()) as managers:
        leader, standby = managers.start_all().sites
        [url] = leader.cluster.status().standbys
        leader.treadle("store", "backup", "saved.db")

        assert "is stopped" in standby.treadle("down").stderr
        assert standby.manager.wait(PATIENCE) == 0
        eventually(lambda: leader.cluster.status().silent_standbys == [url], "the leader to miss it")
        said = leader.treadle("status").stdout
        assert "No standby runs" in said and "Standbys" not in said

        leader.treadle("down")
        leader.treadle("store", "restore", "saved.db", "--replace")
