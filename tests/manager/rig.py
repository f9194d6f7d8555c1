"""A real manager and real agents, and a bare HTTP client that can send what ours never would."""

import base64
import http.client
import json
import os
import subprocess
import sys
from contextlib import closing, suppress
from urllib.parse import urlsplit

from treadle.model.api import PREFIX
from treadle.model.home import Home, await_announcement, connect_unix
from treadle.model.tokens import parse_token, pinned_context

PLAIN_ENV = {name: value for name, value in os.environ.items() if not name.startswith("TREADLE_")}


class ApiError(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status} {body['kind']}: {body['message']}")
        self.status = status


class Api:
    """On the Unix socket, unless it has a URL."""

    def __init__(self, home, url=None, token=None, headers=None):
        self.home, self.url, self.token = home, url, token
        self.headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})

    def open(self, method, path, body=None):
        if self.url is None:
            connection = http.client.HTTPConnection("localhost")
            connection.sock = connect_unix(self.home.socket)
        elif self.url.startswith("https"):
            context = pinned_context(parse_token(self.token).fingerprint)
            connection = http.client.HTTPSConnection(urlsplit(self.url).netloc, context=context)
        else:
            connection = http.client.HTTPConnection(urlsplit(self.url).netloc)
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(BrokenPipeError):  # A refusal may come, and the connection close, before the body is sent.
            connection.request(method, PREFIX + path, data, self.headers | {"Connection": "close"})
        response = connection.getresponse()
        if response.status != 200:
            with response:
                raise ApiError(response.status, json.load(response))
        return response

    def call(self, method, path, body=None):
        with self.open(method, path, body) as response:
            return json.load(response)

    def get(self, path):
        return self.call("GET", path)

    def post(self, path, body=None):
        return self.call("POST", path, body)

    def frames(self, method, path, body=None):
        with self.open(method, path, body) as response:
            yield from map(json.loads, response)

    def submit(self, script, *, env=None, stdin=False, **spec):
        launch = {"command": ["/bin/sh", "-c", script], "env": {"PATH": os.defpath} | (env or {}), "stdin": stdin}
        return self.post("/jobs", {"spec": spec, "launch": launch | {"cwd": "/"}})["id"]

    def wait(self, job):
        *_, end = self.frames("POST", "/wait", {"jobs": [job]})
        return end["jobs"][0]

    def until(self, job, test):
        with closing(self.frames("POST", "/wait", {"jobs": [job], "progress": True})) as frames:
            return next(frame["jobs"][0] for frame in frames if test(frame["jobs"][0]))

    def output(self, job, query=""):
        frames = list(self.frames("GET", f"/jobs/{job}/logs?{query}"))
        assert [frame for frame in frames if frame["type"] != "output"] == frames[-1:] and frames[-1]["type"] == "end"
        return b"".join(base64.b64decode(frame["data"]) for frame in frames[:-1]).decode(errors="backslashreplace")

    def first_line(self, job):
        """Waits for it."""
        text = b""
        with closing(self.frames("GET", f"/jobs/{job}/logs?follow=true")) as frames:
            while b"\n" not in text:
                text += base64.b64decode(next(frames)["data"])
        return text.decode().split("\n")[0]


class Gate:
    """A named pipe at which a task stands until the test lets it through."""

    def __init__(self, path):
        os.mkfifo(path)
        self.path = path
        self.command = f"cat '{path}' > /dev/null"

    def open(self):
        open(self.path, "w").close()


class Rig:
    def __init__(self, folder, home="home"):
        self.folder = folder
        self.home = Home(folder / home)
        self.api = Api(self.home)
        self.manager = None
        self.agents = {}

    def start(self, config=None, **options):
        path = self.folder / "treadle.toml"
        if config is not None:
            path.write_text(config)
        ours, theirs = os.pipe()
        command = [sys.executable, "-P", "-m", "treadle", "manager", f"--ready-fd={theirs}"]
        for name, value in {"config": config and path, **options}.items():
            if value:
                command.append(f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}"))
        env = PLAIN_ENV | {"TREADLE_HOME": str(self.home.path)}
        with open(self.folder / "manager.log", "a") as log:
            started = subprocess.Popen(command, pass_fds=[theirs], stderr=log, env=env)
        os.close(theirs)
        try:
            self.url = await_announcement(ours, self.home)
        except Exception:
            started.wait()
            raise
        self.manager = started
        return self

    def crash(self):
        self.manager.kill()
        self.manager.wait()

    def start_agent(self, name="n1", cpus=2, token=None):
        way_in = ["--join", token] if token else ["--socket", str(self.home.socket)]
        size = ["--cpus", str(cpus), "--memory", "4G", "--gpus", "0"]
        self.agents[name] = self._agent(name, "--name", name, "--shared-account", "--allow-root", *way_in, *size)
        return self

    def until_up(self):
        assert self.api.get("/status?wait_for_node=60")["nodes_up"]
        return self

    def as_user(self, user):
        return self.with_token(self.api.post("/tokens", {"user": user})["token"])

    def with_token(self, token):
        return Api(self.home, self.url, token)

    def gate(self, name="gate"):
        return Gate(self.folder / name)

    def close(self):
        if self.manager:
            self.crash()
        for name, agent in self.agents.items():
            self._agent(name, "--shut-down").wait()
            agent.kill()
            agent.wait()
        assert "A request failed" not in (self.folder / "manager.log").read_text()

    def _agent(self, name, *arguments):
        command = [sys.executable, "-m", "treadle", "agent", "--work-dir", str(self.folder / name), *arguments]
        with open(self.folder / f"{name}.log", "a") as log:
            return subprocess.Popen(command, stderr=log, env=PLAIN_ENV | {"TREADLE_HOME": str(self.home.path)})
