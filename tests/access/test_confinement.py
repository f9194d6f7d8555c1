"""A node holds the tokens of the tasks that it runs, an administrator's too."""

import os
import socket
import threading
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import pytest

from tests.harness import eventually
from tests.manager.rig import ApiError
from treadle.model.tokens import parse_token

pytestmark = pytest.mark.slow

NOBODY = 65534
TELL = "echo $TREADLE_RUN_TOKEN; sleep 600"


@contextmanager
def through_a_strangers_socket(url):
    """Gives another URL for the manager, whose kernel then names none of its operators as the caller."""

    def pump(source, target):
        with source, suppress(OSError):
            while data := source.recv(1 << 16):
                target.sendall(data)

    def serve():
        with suppress(OSError):
            while True:
                near, far = door.accept()[0], socket.socket()
                os.fchown(far.fileno(), NOBODY, NOBODY)
                far.connect(("127.0.0.1", urlsplit(url).port))
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=pump, args=ends, daemon=True).start()

    with socket.create_server(("127.0.0.1", 0)) as door:
        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{door.getsockname()[1]}"
        door.shutdown(socket.SHUT_RDWR)


def test_a_node_cannot_start_work_elsewhere_in_an_administrators_name(rig):
    rig.start('admins = ["ops"]').start_agent("head")
    ops, ann = rig.as_user("ops"), rig.as_user("ann")

    def task_of(user, node, **spec):
        job = user.submit(TELL, only=[node] if node else [], size={"cpus": 0.1}, **spec)
        return job, rig.with_token(user.first_line(job))

    with through_a_strangers_socket(rig.url) as url:
        for node, users in (("far", None), ("other", None), ("trusted", ["ops"])):
            token = parse_token(rig.api.post("/tokens", {"kind": "agent", "users": users})["token"])
            rig.start_agent(node, token=token._replace(url=url).text())
        eventually(lambda: rig.api.get("/status")["nodes_up"] == 4)

        at_head, free = task_of(ops, "head")
        for task in (free, task_of(ops, "trusted")[1], task_of(ann, "far")[1]):
            assert task.wait(task.submit("true", only=["head"], size={"cpus": 0.1}))["state"] == "succeeded"

        for user in (rig.api, ops):
            own, task = task_of(user, "far")
            assert task.get(f"/jobs/{own}/launch")
            with pytest.raises(ApiError, match="may not submit"):
                task.submit("true", only=["head"])
        for method, path, body in (
            ("POST", "exec", {"command": ["true"]}),
            ("POST", "update", {"spec": {}}),
            ("POST", "kill", None),
            ("GET", "launch", None),
        ):
            with pytest.raises(ApiError, match="is an administrator"):
                task.call(method, f"/jobs/{at_head}/{path}", body)

        failed = ops.wait(ops.submit("exit 3", size={"cpus": 0.1}))
        assert failed["reason"] and not task.get(f"/jobs/{failed['id']}").get("reason")

        for node in ("head", "trusted", "other"):
            rig.api.call("PATCH", f"/nodes/{node}", {"drained": True})
        job, master = task_of(ops, None, master={})
        asks = [{"count": 1, "request_id": 3}]
        for number, node in enumerate(("head", "trusted", "other")):
            rig.api.call("PATCH", f"/nodes/{node}", {"drained": False})
            asks.append({"count": 1, "nodes": {node: 1}, "strict": True, "request_id": number})
        (grant,) = master.post("/master/poll", {"asks": asks, "avoid": [], "wait": 30})["granted"]
        assert grant["node"] == "far"
        assert master.post(f"/master/runs/{grant['id']}/start", {"command": ["/bin/true"]})
        assert {run["node"] for run in ops.get(f"/jobs/{job}/runs")["runs"]} == {"far"}
        master.post("/master/poll", {"avoid": []})
        assert str(ops.get(f"/jobs/{job}/timeline")).count("anywhere but on its own node, far") == 1
