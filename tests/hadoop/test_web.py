"""The REST API, and the proxy behind the tracking URL."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest

from tests.console.tab import Tab
from tests.hadoop.rig import ME, ask, http, text
from treadle.hadoop import messages as pb


def rest(yarn, path, user=ME, body=None):
    url, data = urlsplit(yarn.url), "" if body is None else json.dumps(body)
    token = f"Authorization: Bearer {yarn.site.cluster.create_token(user).token}\n" if user else ""
    head = f"{'PUT' if data else 'GET'} /ws/v1/cluster{path} HTTP/1.1\nHost: {url.netloc}\n{token}Connection: close\n"
    status, _, answer = http((url.hostname, url.port), f"{head}Content-Length: {len(data)}\n\n{data}")
    return status, answer


def test_the_rest_api_needs_a_token_and_kills_only_for_those_who_may(yarn, client):
    path, killed = f"/apps/{text(client.submit())}/state", {"state": "KILLED"}
    assert rest(yarn, "/apps", user=None)[0] == rest(yarn, path, user=None, body=killed)[0] == 401
    assert rest(yarn, path, user="bob", body=killed)[0] == 403
    assert rest(yarn, path, body={"state": "RUNNING"})[0] == 400
    assert rest(yarn, path, user="bob") == (200, {"state": "ACCEPTED"})
    assert rest(yarn, path, body=killed) == (200, killed)


def test_the_rest_api_counts_filters_and_explains(yarn):
    master = yarn.master(queue="small", application_tags=["rest"])
    master.allocate(ask(4), progress=0.5)
    metrics = rest(yarn, "/metrics")[1]["clusterMetrics"]
    wanted = {"allocatedMB": 768, "totalVirtualCores": 4, "containersPending": 1, "appsRunning": 1, "activeNodes": 2}
    assert metrics.items() >= wanted.items()
    (shown,) = rest(yarn, "/apps?states=running,accepted&applicationTags=rest&queue=small")[1]["apps"]["app"]
    assert (shown["id"], shown["progress"], shown["runningContainers"]) == (text(master.application), 50, 3)
    assert rest(yarn, "/apps?user=someone-else") == (200, {"apps": {}})
    assert sum(node["usedVirtualCores"] for node in rest(yarn, "/nodes")[1]["nodes"]["node"]) == 3
    _, small, _ = rest(yarn, "/scheduler")[1]["scheduler"]["schedulerInfo"]["queues"]["queue"]
    assert (small["maxCapacity"], small["absoluteUsedCapacity"], small["users"]["user"][0]["username"]) == (75, 75, ME)
    for path, status in {
        "/apps?states=BUSY": 400,
        "/apps?limit=-1": 400,
        "/apps/x": 400,
        "/apps/application_1_1": 404,
    }.items():
        answer = rest(yarn, path)
        assert answer[0] == status and answer[1]["RemoteException"]["message"]


class Page(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(302 if self.path == "/" else 200)
        self.send_header("Location", f"http://{self.headers['Host']}/jobs/")
        self.send_header("Set-Cookie", "session=forged")
        self.end_headers()
        self.wfile.write(f"{self.path}\n{self.headers}".encode())


@pytest.fixture
def page():
    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def browse(client, application, rest="", headers="", host=None):
    url = urlsplit(client.report(application).tracking_url)
    return http((url.hostname, url.port), f"GET {url.path}{rest} HTTP/1.1\nHost: {host or url.netloc}\n{headers}\n")


def test_the_tracking_url_shows_the_masters_page_on_its_own_origin_without_cookies(yarn, client, page):
    master = yarn.master(register=False)
    application = master.application
    assert urlsplit(client.report(application).tracking_url).port != urlsplit(yarn.url).port
    assert f"treadle why {application.id}" in browse(client, application)[2]
    master.register(tracking_url=page)
    assert f'href="{client.report(application).tracking_url}"' in Tab(yarn.site.cluster).page(f"/jobs/{application.id}")
    assert browse(client, application)[1]["location"] == f"/proxy/{text(application)}/jobs/"
    status, headers, body = browse(client, application, "jobs/?id=1", "Cookie: session=secret\nAuthorization: secret\n")
    assert status == 200 and body.startswith("/jobs/?id=1\n") and "secret" not in body and "set-cookie" not in headers
    master.finish(tracking_url="http://history.example/app")
    assert browse(client, application)[1]["location"] == "http://history.example/app"
    assert client.report(application).yarn_application_state == pb.FINISHED


def test_another_sites_page_cannot_steer_a_browser_through_the_proxy(yarn, client, page):
    master = yarn.master(register=False)
    master.register(tracking_url=page)
    assert browse(client, master.application, "jobs/", host="rebound.example")[0] == 403
    assert browse(client, master.application, "stages/kill", "Sec-Fetch-Site: cross-site\n")[0] == 403
    assert browse(client, master.application, "?key=" + "0" * 32, host="rebound.example")[0] == 403


def test_a_tracking_url_cannot_make_the_manager_fetch_from_itself(yarn, client, page):
    victim, thief = yarn.master(register=False), yarn.master(register=False)
    victim.register(tracking_url=page)
    thief.register(tracking_url=client.report(victim.application).tracking_url)
    status, _, body = browse(client, thief.application, "jobs/")
    assert status == 403 and "may not lead back" in body
