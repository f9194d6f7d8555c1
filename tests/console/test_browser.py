"""The console in Chromium, against a live cluster."""

import signal
import sys

import pytest

from tests.console.browser import chromium
from tests.harness import PATIENCE, eventually, until_logged, until_running

pytestmark = pytest.mark.slow

HOSTILE = "<script>alert(1)</script><img src=x onerror=alert(2)>"
OWN_UI = """
import http.server, os
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.path, "cookie:", self.headers["Cookie"], "referer:", self.headers["Referer"], flush=True)
        self.send_response(200); self.end_headers(); self.wfile.write(b"<html><h1>Its own</h1>")
server = http.server.ThreadingHTTPServer(("127.0.0.1", int(os.environ["TREADLE_PORT"])), Page)
print("listening", flush=True)
server.serve_forever()
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def stranger(browser):
    """A page that fails its test on any alert, fault in a script, or breach of the content security policy."""
    context, faults = browser.new_context(), []
    context.set_default_timeout(PATIENCE * 1000)
    page = context.new_page()
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
    yield page
    context.close()
    assert not faults


@pytest.fixture
def page(stranger, shared):
    stranger.goto(shared.treadle("ui", "--no-browser").stdout.strip())
    stranger.get_by_role("heading", name="Overview").wait_for()
    return stranger


def visit(page, path):
    page.goto(f"{page.url.partition('/ui/')[0]}/ui/{path}")


def press(page, name, confirm=False):
    page.get_by_role("main").get_by_role("button", name=name).click()
    if confirm:
        page.get_by_role("dialog").get_by_role("button", name=name.split()[0]).click()


def test_a_shared_address_opens_after_a_login_and_not_after_the_logout(stranger, shared):
    job = shared.cluster.submit(["true"], name="shared-by-link")
    address = f"{shared.cluster.status().url}/ui/jobs/{job.id}"
    stranger.goto(address)
    stranger.get_by_text("Log in from a terminal").wait_for()
    link = shared.treadle("ui", "--no-browser", job.id).stdout.strip()
    stranger.goto(link)
    stranger.get_by_role("heading", name="shared-by-link").wait_for()
    assert stranger.url == address
    stranger.get_by_role("button", name="Log out").click()
    stranger.get_by_text("Log in from a terminal").wait_for()
    stranger.goto(link)
    stranger.get_by_text("That link has been used").wait_for()


def test_find_a_waiting_job_by_keyboard_read_why_and_move_it(page, shared):
    until_running(shared.cluster.submit(shared.gate().command, name="blocker", cpus=2, time_limit="1h"))
    job = shared.cluster.submit(["true"], name="stuck-report", cpus=2)
    page.keyboard.press("/")
    page.locator("#q:focus").wait_for()
    page.keyboard.type("stuck")
    page.wait_for_url("**/jobs?q=stuck")
    page.get_by_role("link", name="blocker").wait_for(state="detached")
    assert "(blocker)" in page.locator(f"#job-{job.id}").inner_text()
    page.get_by_role("link", name="stuck-report").press("Enter")
    page.locator("#why").get_by_text("It should start in").wait_for()
    assert "It needs 2 CPUs" in page.locator("#why").inner_text()
    for queue, answer in (("nowhere", "nowhere"), ("other", "has moved")):
        press(page, "Move")
        page.keyboard.type(f"{queue}\n")
        page.get_by_role("alert").get_by_text(answer).wait_for()
    assert job.refresh().queue.startswith("root.other")
    page.go_back()
    page.locator(f"#job-{job.id}").wait_for()
    assert page.locator("#q").input_value() == "stuck"


def test_follow_a_log_kill_the_job_and_retry_it(page, shared):
    first, second = shared.gate(), shared.gate()
    script = rf"echo one; {first}; printf '10%%\r99%%\n\033[31mtwo é\033[0m\n'; {second}"
    job = shared.cluster.submit(["sh", "-c", script])
    visit(page, f"jobs/{job.id}")
    log = page.get_by_role("log")
    log.get_by_text("one").wait_for()
    first.open()
    log.get_by_text("two").wait_for()
    press(page, "Kill")
    page.get_by_role("button", name="Cancel").click()
    assert job.refresh().state == "running"
    press(page, "Kill", confirm=True)
    page.locator("h1").get_by_text("killed").wait_for()
    assert log.inner_text().split("\n") == ["one", "99%", "two é"]
    second.open()
    press(page, "Retry")
    page.locator("h1").get_by_text("succeeded").wait_for()
    eventually(lambda: log.inner_text().count("two é") == 2)


def test_drain_a_node_and_resume_it(page, shared):
    page.keyboard.type("gn")
    press(page, "Drain n1", confirm=True)
    page.get_by_role("button", name="Resume n1").wait_for()
    assert shared.cluster.nodes()[0].state == "drained"
    press(page, "Resume n1")
    page.get_by_role("button", name="Drain n1").wait_for()
    assert shared.cluster.nodes()[0].state == "up"


def test_a_job_named_script_does_nothing(page, analyst):
    job = analyst.submit(["sh", "-c", f"echo '{HOSTILE}'; exit 1"], name=HOSTILE, cwd="/")
    page.get_by_text(HOSTILE).first.wait_for()  # On the overview, with no reload.
    for path in ("jobs", "events", "usage?by=job", f"jobs/{job.id}"):
        visit(page, path)
        page.get_by_text(HOSTILE).first.wait_for()
        assert not page.locator("main script, main img").count()
    page.get_by_role("log").get_by_text(HOSTILE).wait_for()


def test_a_jobs_own_ui_on_the_same_host_never_gets_the_cookie(page, shared):
    job = shared.cluster.submit([sys.executable, "-c", OWN_UI], port=True)
    until_logged(job, "listening")
    visit(page, f"jobs/{job.id}")
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open its own UI").click()
    own = opened.value
    own.get_by_text("Its own").wait_for()
    assert own.url.split(":")[:2] == page.url.split(":")[:2] and own.url.split("/")[2] != page.url.split("/")[2]
    assert own.evaluate("[window.opener, localStorage.length, document.cookie]") == [None, 0, ""]
    own.evaluate("async () => { for (const path of ['/ui/', '/ui-session/', '/ui-session/x/']) await fetch(path) }")
    until_logged(job, "/ui-session/x/")
    assert "/ cookie: None referer: None" in job.logs() and "treadle_console" not in job.logs()
    assert [cookie["name"] for cookie in page.context.cookies()] == ["treadle_console"]


def test_no_page_is_wider_than_a_phone_and_the_theme_is_kept(page, shared):
    job = shared.cluster.submit(["true"], name="long" * 40, tasks=3)
    job.wait()
    page.set_viewport_size({"width": 360, "height": 700})
    light = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.get_by_role("button", name="light and dark").click()
    for path in ("", "queues", "jobs", f"jobs/{job.id}", "nodes", "nodes/n1", "events", "usage"):
        visit(page, path)
        page.locator("h1").wait_for()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, path
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


def test_the_console_says_when_it_is_not_live_and_recovers(page, shared):
    job = shared.cluster.submit(["true"])
    page.clock.install()
    visit(page, f"jobs/{job.id + 1}")
    page.get_by_text("This page cannot be shown").wait_for()
    shared.cluster.submit(["true"], name="came-later")
    page.clock.run_for(3000)
    page.get_by_role("heading", name="came-later").select_text()
    page.clock.run_for(2000)
    page.get_by_text("Paused: text selected").wait_for()
    shared.manager.send_signal(signal.SIGSTOP)
    try:
        page.keyboard.type("gj")
        page.clock.run_for(5000)
        page.get_by_text("No answer").wait_for()
    finally:
        shared.manager.send_signal(signal.SIGCONT)
    page.get_by_role("status").get_by_text("Live").wait_for()
