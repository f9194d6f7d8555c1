import json
import re
import socket
from pathlib import Path

import pytest

from tests.manager.rig import ApiError, Gate
from treadle.model.api import MOST_REQUEST_BYTES, PREFIX
from treadle.model.home import connect_unix
from treadle.model.jobs import AskSpec, JobSpec, MasterSpec
from treadle.model.nodes import NodeChanges

TRUE = {"command": ["/bin/true"]}
ODD_VALUES = [
    *(-1, 0, 2**31, 2**63, 10**40, -(10**40), 1e308, 1e-308, "nan", "inf", "", "\0", "x" * 5000, None, True),
    *(["\0"], [10**40], [-1], {"cpus": 10**400}, {"cpus": -1}, {"cpus": "nan"}, {"\0": 1}, {"a": "\0"}, {"n1": 10**40}),
]


def outcome(api, method, path, body):
    """The answer, or None for a clear refusal."""
    try:
        return api.call(method, path, body)
    except ApiError as error:
        assert 400 <= error.status < 500, (path, body, error)
        return None


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"", "not valid"),
        (b"{", "not valid"),
        (b"[" * 100_000, "not valid"),
        (b'{"spec": {"name": "\xff"}}', "not valid"),
        (b'{"spec": {"name": "\\udc80"}}', "not valid"),
        (b'{"spec": {"tasks": 1' + b"0" * 5000 + b"}}", "not valid"),
        ({"spec": {"taks": 2}, "launch": TRUE}, "unknown field `taks`"),
        ({"spec": {}}, "has no command"),
        ({"spec": {}, "launch": {"command": []}}, "command is empty"),
        ({"spec": {}, "launch": {"command": ["a\0b"]}}, "NUL"),
        ({"spec": {}, "launch": TRUE | {"env": {"A=B": ""}}}, "variable's name"),
        ({"spec": {}, "launch": TRUE | {"cwd": "data"}}, "whole path"),
        (
            {
                "spec": {},
                "launch": TRUE | {"container": {"files": [{"name": "a", "source": "/a", "modified_ms": 2**70}]}},
            },
            "64 bits|modified_ms",
        ),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_submit_names_its_cause(api, body, message):
    with pytest.raises(ApiError, match=f"400 invalid: .*{message}"):
        api.post("/jobs", body)


@pytest.mark.parametrize(
    "path",
    [
        *("/jobs/" + "9" * 5000, "/jobs/0", "/jobs/%00", "/jobs/%ff", "/jobs/%C2%B2", "/jobs?state=runing", "/nowhere"),
        *("/jobs?limit=0", "/jobs?before=" + "9" * 30, "/jobs?queue=%00", "/status?wait_for_node=nan"),
        *("/jobs/last/runs?task=" + "9" * 30, "/jobs/last/logs?task=5", "/jobs/last/logs?tail=-1", "/wait"),
    ],
    ids=lambda path: path[:30],
)
def test_a_bad_question_is_refused(api, path):
    api.submit("true")
    assert outcome(api, "GET", path, None) is None


def test_a_misspelt_parameter_names_the_nearest(api):
    with pytest.raises(ApiError, match=r"400 invalid: .*'states'. Did you mean 'state'"):
        api.call("GET", "/jobs?states=running", None)


def test_no_odd_value_in_a_spec_makes_the_manager_fail(api, tmp_path):
    gate = api.submit(Gate(tmp_path / "gate").command)
    waiting = api.submit("true", after=[gate])
    changes = [{field: value} for field in JobSpec.__struct_fields__ for value in ODD_VALUES]
    changes += [{"master": {field: value}} for field in MasterSpec.__struct_fields__ for value in ODD_VALUES]
    for change in changes:
        if job := outcome(api, "POST", "/jobs", {"spec": {"after": [gate]} | change, "launch": TRUE}):
            outcome(api, "POST", f"/jobs/{job['id']}/kill", None)
        if "after" not in change:
            outcome(api, "POST", f"/jobs/{waiting}/update", {"spec": change})
    assert api.get(f"/jobs/{waiting}")["state"] == "waiting"


def test_no_odd_value_in_an_ask_or_a_node_change_makes_the_manager_fail(rig):
    api = rig.start().start_agent().until_up().api
    job = api.post("/jobs", {"spec": {"master": {"unmanaged": True}}})["id"]
    master = rig.with_token(api.post(f"/jobs/{job}/master-token")["token"])
    for value in ODD_VALUES:
        for field in AskSpec.__struct_fields__:
            outcome(master, "POST", "/master/poll", {"asks": [{"count": 1} | {field: value}]})
        for field in NodeChanges.__struct_fields__:
            outcome(api, "PATCH", "/nodes/n1", {field: value})
    rig.crash()
    assert rig.start().api.get("/status")["set_aside"] == []


def test_requests_past_the_limits_are_refused_unread(cluster):
    def answer(request):
        with connect_unix(cluster.home.socket) as connection:
            connection.sendall(request.encode())
            return connection.recv(12, socket.MSG_WAITALL).decode()

    head = f"POST {PREFIX}/wait HTTP/1.1\r\nHost: localhost\r\n"
    assert answer(f"{head}Content-Length: {MOST_REQUEST_BYTES + 1}\r\n\r\n") == "HTTP/1.1 413"
    assert answer(f"{head}Padding: {'x' * 70_000}") == "HTTP/1.1 400"


def test_the_openapi_document_describes_the_routes_of_the_manual(api):
    document = api.get("/openapi.json")
    described = {
        (method.upper(), re.sub(r"{\w+}", "*", path.removeprefix(PREFIX)))
        for path, operations in document["paths"].items()
        for method, operation in operations.items()
        if operation["description"]
    }
    manual = (Path(__file__).parents[2] / "docs/http-api.md").read_text().replace("/api/v1", "")
    listed = {(method, re.sub(r"[A-Z]+", "*", path)) for method, path in re.findall(r"`([A-Z]+) (/[\w/.-]+)`", manual)}
    assert described == listed
    references = set(re.findall(r"#/components/schemas/([\w.]+)", json.dumps(document)))
    assert {"SubmitRequest", "Output", "ErrorBody"} <= references <= set(document["components"]["schemas"])
