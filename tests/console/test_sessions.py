"""Who gets into the console, and what a session may do."""

import os
import stat
import time

import pytest

import treadle
from tests.console.tab import Tab, fetch, log_in
from tests.harness import eventually
from treadle.manager.console.sessions import IDLE_SECONDS, MOST_FOR_A_USER, Sessions
from treadle.model.activity import LINK_SECONDS
from treadle.model.api import Unauthorized


def test_a_link_works_once(shared):
    link = shared.treadle("ui", "--no-browser").stdout.strip()
    assert log_in(link)[0] == 200
    status, headers, text = log_in(link)
    assert (status, headers["Set-Cookie"]) == (401, None) and "has been used" in text


def test_the_browser_gets_the_link_in_a_private_file_and_not_on_its_command_line(shared, tmp_path):
    browser = tmp_path / "browser"
    browser.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/arguments\n')
    browser.chmod(0o755)
    link = shared.treadle("ui", env={"BROWSER": str(browser), "XDG_CACHE_HOME": str(tmp_path)}).stdout.strip()
    file = tmp_path / "treadle/console.html"
    assert (tmp_path / "arguments").read_text().strip() == file.as_uri()
    assert link in file.read_text() and stat.S_IMODE(os.stat(file).st_mode) == 0o600


def test_the_cookie_is_strict_and_only_for_a_path_that_others_cannot_know(shared):
    tab = Tab(shared.cluster)
    assert tab.set_cookie.split("; ")[1:] == [f"Path=/ui-session/{tab.key}/", "HttpOnly", "SameSite=Strict"]
    assert len(tab.key) > 40


def test_the_frame_is_open_to_all_under_a_strict_policy(shared):
    url = shared.cluster.status().url
    status, headers, text = fetch(url, "/ui/jobs/1")
    assert status == 200 and "treadle ui" in text
    policy = headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy
    assert fetch(url, "/ui-assets/x/../../assets.py")[0] == 404
    assert fetch(url, "/ui/", headers={"Host": "rebound.example"})[0] == 403
    assert fetch(url, "/api/v1/console/page")[0] == 401


def test_an_action_needs_the_cookie_the_key_and_the_consoles_origin(shared):
    job, tab, other = shared.cluster.submit(shared.gate().command), Tab(shared.cluster), Tab(shared.cluster)
    kill = ("POST", f"/jobs/{job.id}/kill", None)
    assert tab.call(*kill, {"X-Treadle-Key": tab.key})[0] == 401
    assert tab.call(*kill, tab.headers | {"Cookie": other.headers["Cookie"]})[0] == 401
    assert tab.call(*kill, {"Cookie": tab.headers["Cookie"]})[0] == 403
    assert tab.call(*kill, tab.headers | {"Origin": "http://127.0.0.1:4040"})[0] == 403
    assert not job.refresh().ended
    tossed = {"Cookie": f"treadle_console=planted; {tab.headers['Cookie']}"}
    assert tab.call(*kill, tab.headers | tossed)[0] == 200
    job.wait()
    assert job.state == "killed"


def test_a_session_has_its_users_rights_and_only_the_routes_of_the_pages(shared, analyst):
    job, tab = shared.cluster.submit(shared.gate().command), Tab(analyst)
    assert tab.call("POST", f"/jobs/{job.id}/kill")[0] == 403
    assert tab.call("GET", f"/jobs/{job.id}/logs")[0] == 403
    assert tab.call("PATCH", "/nodes/n1", '{"drained": true}')[0] == 403
    admin = Tab(shared.cluster)
    for route in ("/tokens", "/jobs", "/console/link", "/shutdown", f"/jobs/{job.id}/exec"):
        assert admin.call("POST", route) == (403, admin.call("POST", "/tokens")[1])
    assert fetch(tab.url, "/api/v1/status", headers=admin.headers)[0] == 401


def test_a_session_ends_with_its_token_and_with_a_logout(shared):
    made = shared.cluster.create_token("analyst")
    with treadle.connect(token=made.token) as cluster:
        first, second = Tab(cluster), Tab(cluster)
    assert first.call("POST", "/console/logout")[0] == 200
    assert [tab.call("GET", "/console/page")[0] for tab in (first, second)] == [401, 200]
    shared.cluster.revoke_token(made.info.id)
    assert second.call("GET", "/console/page")[0] == 401


def test_a_task_gets_no_link(shared):
    job = shared.cluster.submit([*shared.program, "ui", "--no-browser"])
    eventually(lambda: job.refresh().ended)
    assert job.exit_code == 1 and "#login" not in job.logs()


def test_links_and_idle_sessions_expire_and_a_user_has_only_so_many(monkeypatch):
    sessions, now = Sessions(), time.time()
    late = sessions.new_link("analyst", "proof")
    opened = [sessions.log_in(sessions.new_link("analyst", "proof")) for _ in range(MOST_FOR_A_USER + 1)]
    with pytest.raises(Unauthorized):
        sessions.proof(opened[0].key, [opened[0].cookie])
    monkeypatch.setattr(time, "time", lambda: now + LINK_SECONDS + 60)
    with pytest.raises(Unauthorized):
        sessions.log_in(late)
    assert sessions.proof(opened[1].key, [opened[1].cookie]) == "proof"
    monkeypatch.setattr(time, "time", lambda: now + IDLE_SECONDS + 60)
    assert sessions.proof(opened[1].key, [opened[1].cookie]) == "proof"
    with pytest.raises(Unauthorized):
        sessions.proof(opened[2].key, [opened[2].cookie])


def test_dear_pages_and_many_consoles_are_told_to_ask_less_often():
    sessions = Sessions()
    assert sessions.pause_after(5) == 2
    assert 15 < [sessions.pause_after(0.09) for _ in range(10)][-1] <= 20.1
