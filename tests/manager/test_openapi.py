"""A program that knows only the OpenAPI document, with every body checked against it."""

import base64
import json

import pytest
from jsonschema import Draft202012Validator

from tests.manager.rig import ApiError
from treadle.model.api import PREFIX


class Described:
    def __init__(self, api):
        self.api, self.document = api, api.get("/openapi.json")

    def check(self, value, content):
        (kind,) = content.values()
        Draft202012Validator(kind["schema"] | {"components": self.document["components"]}).validate(value)
        return value

    def call(self, method, route, job=None, body=None, query=""):
        """Gives the answer, or the frames of a stream."""
        operation = self.document["paths"][PREFIX + route][method.lower()]
        if body is None:
            assert not operation.get("requestBody", {}).get("required")
        else:
            self.check(body, operation["requestBody"]["content"])
        content = operation["responses"]["200"]["content"]
        with self.api.open(method, route.format(job=job) + query, body) as response:
            if "application/x-ndjson" in content:
                return [self.check(json.loads(line), content) for line in response]
            return self.check(json.load(response), content)


def test_a_jobs_life_and_every_view_of_it_are_as_described(api):
    client = Described(api)
    request = {"spec": {"size": {"cpus": 4, "memory": 1 << 28}}, "launch": {"command": ["cat"], "stdin": True}}
    first, second = (client.call("POST", "/jobs", body=request)["id"] for _ in range(2))
    assert client.call("GET", "/jobs/{job}/why", second)["job"]["waiting_on"]["text"]
    views = [path.removeprefix(PREFIX) for path, methods in client.document["paths"].items() if "get" in methods]
    for route in views:
        if "{" not in route.replace("{job}", "") and route != "/metrics":
            client.call("GET", route, first)
    client.call("POST", "/jobs/{job}/kill", second)

    schemas = client.document["components"]["schemas"]
    assert {schemas[name]["properties"]["data"]["contentEncoding"] for name in ("Input", "Output")} == {"base64"}
    client.call("POST", "/jobs/{job}/stdin", first, {"data": base64.b64encode(b"\xffhi").decode(), "eof": True})
    *_, end = client.call("POST", "/wait", body={"jobs": [first, second], "progress": True})
    assert [job["state"] for job in end["jobs"]] == ["succeeded", "killed"]
    assert base64.b64decode(client.call("GET", "/jobs/{job}/logs", first)[0]["data"]) == b"\xffhi"

    page = client.call("GET", "/jobs", query="?limit=1")
    assert client.call("GET", "/jobs", query=f"?limit=1&before={page['next']}")["jobs"][0]["id"] == first
    with pytest.raises(ApiError) as refusal:
        client.call("POST", "/jobs/{job}/kill", first)
    assert f"`refused` ({refusal.value.status})" in client.document["info"]["description"]
