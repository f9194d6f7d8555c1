"""Under YARN's default, `*` for root's administrators, on a live manager."""

from contextlib import closing

import pytest

from tests.manager.rig import ApiError, Rig
from tests.yarn_config.files import settings_of
from treadle.config.write import to_toml

QUEUES = """<allocations>
  <queue name="a"/><queue name="b"/>
  <queue name="team"><aclAdministerApps>lead</aclAdministerApps></queue>
</allocations>"""
PRIVATE = [("GET", "launch", None), ("GET", "logs", None), ("POST", "stdin", {})]


def test_a_wildcard_administrator_may_kill_and_move_but_not_read_feed_or_retry(tmp_path):
    (tmp_path / "fair.xml").write_text(QUEUES)
    with closing(Rig(tmp_path)) as rig:
        rig.start(to_toml(settings_of(tmp_path / "fair.xml"))).start_agent().until_up()
        ann, bob, lead = map(rig.as_user, ("ann", "bob", "lead"))
        job = ann.submit("cat", stdin=True, queue="a", env={"SECRET": "s3"})
        others = [("POST", "update", {"spec": {"queue": "b", "only": ["n1"]}}), ("POST", "suspend", None)]
        for api in (bob, lead):
            for method, part, body in PRIVATE + others:
                with pytest.raises(ApiError, match=r"403.*named by user or group"):
                    api.call(method, f"/jobs/{job}/{part}", body)
            with pytest.raises(ApiError, match=r"403.*could then read"):
                api.post(f"/jobs/{job}/update", {"spec": {"queue": "team"}})
        assert bob.post(f"/jobs/{job}/update", {"spec": {"queue": "b"}})["queue"] == "root.b"

        ann.post(f"/jobs/{job}/update", {"spec": {"queue": "team"}})
        assert lead.get(f"/jobs/{job}/launch")["env"]["SECRET"] == "s3"
        bob.post(f"/jobs/{job}/kill", {"grace": 0})
        ann.wait(job)
        assert ann.get(f"/jobs/{job}")["state"] == "killed"
        with pytest.raises(ApiError, match="403"):
            bob.post(f"/jobs/{job}/retry")
        assert lead.post(f"/jobs/{job}/retry")["id"] == job
        ann.wait(job)
