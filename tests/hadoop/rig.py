"""YARN's client and masters, played through our own RPC client."""

import getpass
import json
import socket
from contextlib import ExitStack, closing

import pytest

from tests.harness import eventually
from treadle.hadoop import ids, rpc
from treadle.hadoop import messages as pb
from treadle.hadoop.client import Client
from treadle.hadoop.credentials import decode_credentials
from treadle.hadoop.errors import RpcError

ME = getpass.getuser()
_MESSAGES = {
    "deleteReservation": "ReservationDelete",
    "listReservations": "ReservationList",
    "submitReservation": "ReservationSubmission",
    "updateReservation": "ReservationUpdate",
    "forceKillApplication": "KillApplication",
    "getQueueUserAcls": "GetQueueUserAclsInfo",
    "getNodeToLabels": "GetNodesToLabels",
    "getResourceTypeInfo": "GetAllResourceTypeInfo",
    "replaceLabelsOnNodes": "ReplaceLabelsOnNode",
    "signalToContainer": "SignalContainer",
    "updateContainer": "ContainerUpdate",
}


def size(memory=256, cpus=1):
    return pb.Resource(memory=memory, virtual_cores=cpus)


def ask(count, where="*", priority=1, request_id=0, relax=True, label=None, **sizes):
    return pb.ResourceRequest(
        priority={"priority": priority},
        resource_name=where,
        capability=size(**sizes),
        num_containers=count,
        relax_locality=relax,
        allocation_request_id=request_id,
        node_label_expression=label,
    )


def text(application):
    return ids.application_text(application.cluster_timestamp, application.id)


def xml(**keys):
    rows = (f"<property><name>{key}</name><value>{value}</value></property>" for key, value in keys.items())
    return f"<configuration>{''.join(rows)}</configuration>"


def refused(java_class, match=None):
    return pytest.raises(RpcError, match=match, check=lambda error: error.java_class == java_class)


class Caller(Client):
    """`caller.getClusterNodes(node_states=[...])` builds the request and parses the response."""

    def __getattr__(self, method):
        stem = _MESSAGES.get(method) or method[0].upper() + method[1:]
        request, response = getattr(pb, f"{stem}Request"), getattr(pb, f"{stem}Response")
        return lambda **fields: self.call(method, request(**fields), response)

    def submit(self, command=None, acls=None, **fields):
        """With no command, the master is unmanaged."""
        application = self.getNewApplication().application_id
        lists = [{"access_type": kind, "acl": acl} for kind, acl in (acls or {}).items()]
        context = {
            "application_id": application,
            "unmanaged_am": command is None,
            "resource": size(),
            "am_container_spec": {"command": [command or ""], "application_acls": lists},
        }
        self.submitApplication(application_submission_context=context | fields)
        return application

    def report(self, application):
        return self.getApplicationReport(application_id=application).application_report

    def until(self, application, state):
        eventually(
            lambda: self.report(application).yarn_application_state == state, pb.YarnApplicationState.Name(state)
        )
        return self.report(application)


class Yarn:
    """A manager's YARN ports, Treadle's or Hadoop's."""

    def __init__(self, client_port, master_port, site=None):
        self.client_address, self.master_address = ("127.0.0.1", client_port), ("127.0.0.1", master_port)
        self.site = site
        self.connections = ExitStack()

    @classmethod
    def of(cls, site):
        access = site.cluster.transport.call("POST", "/hadoop-access", dict)
        made = cls(access["client_port"], access["master_port"], site)
        made.proxy_port, made.url = access["proxy_port"], access["url"]
        made.tracker_address, made.admin_address = (("127.0.0.1", access[f"{to}_port"]) for to in ("tracker", "admin"))
        return made

    def close(self):
        self.connections.close()

    def connect(self, address, protocol, **login):
        return self.connections.enter_context(Caller(address, protocol, **login))

    def client(self, **login):
        return self.connect(self.client_address, rpc.CLIENT_PROTOCOL, **(login or {"user": ME}))

    def admin(self, **login):
        return self.connect(self.admin_address, rpc.ADMIN_PROTOCOL, **(login or {"user": ME}))

    def client_of(self, user):
        """Logged in with the token that `treadle hadoop-env` gives that user."""
        env = {"TREADLE_TOKEN": self.site.cluster.create_token(user).token}
        return self.client(token=token_in(self.site.json("hadoop-env", env=env)["HADOOP_TOKEN_FILE_LOCATION"]))

    def master(self, register=True, **fields):
        """Of a new unmanaged application."""
        client = self.client()
        application = client.submit(**fields)
        eventually(lambda: client.report(application).HasField("am_rm_token"))
        master = Master(self, application, client.report(application).am_rm_token)
        if register:
            master.register()
        return master

    def managed_master(self, application, attempt=1):
        """Takes the part of a master that was submitted with `self.standing_in()`."""
        path = self.site.folder / f"tokens-{text(application)}-{attempt:02}"
        eventually(path.exists, f"attempt {attempt}")
        return Master(self, application, token_in(path))

    def standing_in(self, then="sleep 600"):
        name = f"{self.site.folder}/tokens-$(basename $APPLICATION_WEB_PROXY_BASE)-$(echo $CONTAINER_ID | cut -d_ -f4)"
        return f"cp $HADOOP_TOKEN_FILE_LOCATION {name}.new && mv {name}.new {name} && {then}"


def token_in(path):
    with open(path, "rb") as file:
        (token,) = decode_credentials(file.read()).tokens.values()
    return token


class Master:
    def __init__(self, yarn, application, token):
        self.yarn, self.application, self.token = yarn, application, token
        self.node_tokens, self.granted, self.completed = {}, [], []
        self.response_id = 0
        self.connect()

    def connect(self):
        self.calls = self.yarn.connect(self.yarn.master_address, rpc.MASTER_PROTOCOL, token=self.token)

    def register(self, tracking_url=""):
        answer = self.calls.registerApplicationMaster(host="master.example", rpc_port=7, tracking_url=tracking_url)
        self.response_id = 0
        return answer

    def allocate(self, *asks, **fields):
        reply = self.calls.allocate(response_id=self.response_id, ask=asks, **fields)
        self.response_id = reply.response_id
        self.node_tokens |= {each.node_id.port: each.token for each in reply.nm_tokens}
        self.granted += reply.allocated_containers
        self.completed += reply.completed_container_statuses
        return reply

    def until(self, test):
        """The first reply that passes."""
        return eventually(lambda: test(reply := self.allocate()) and [reply])[0]

    def node_of(self, container):
        node = container.node_id
        return self.yarn.connect((node.host, node.port), rpc.CONTAINER_PROTOCOL, token=self.node_tokens[node.port])

    def start(self, container, command):
        request = {"container_token": container.container_token, "container_launch_context": {"command": [command]}}
        assert not self.node_of(container).startContainers(start_container_request=[request]).failed_requests

    def finish(self, status=pb.APP_SUCCEEDED, **fields):
        return self.calls.finishApplicationMaster(final_application_status=status, **fields).is_unregistered


class NodeManager:
    """Calls as Hadoop's does, and runs nothing. `containers` is what it reports: by id, None or an exit status."""

    def __init__(self, yarn, port, host="127.0.0.1"):
        self.yarn, self.id, self.name = yarn, pb.NodeId(host=host, port=port), f"{host}:{port}"
        self.containers, self.response_id, self.key = {}, 0, pb.MasterKey()
        self._reported = set()  # An end is in one heartbeat, and in every registration until it is removed.
        self.connect()

    def connect(self):
        self.calls = self.yarn.connect(self.yarn.tracker_address, rpc.TRACKER_PROTOCOL, user=ME)

    def has(self, container, exit_status=None):
        self.containers[container.id.id] = container.id, exit_status

    def register(self, **fields):
        kept = [
            {"container_id": named, "container_state": _state(status), "container_exit_status": status}
            for named, status in self.containers.values()
        ]
        fields = {"resource": size(4096, 4), "http_port": 8042, "container_statuses": kept} | fields
        reply = self.calls.registerNodeManager(node_id=self.id, **fields)
        self.response_id, self.key = 0, reply.container_token_master_key
        self._note_ends()
        return reply

    def join(self, **fields):
        assert self.register(**fields).node_action == pb.DO_NORMAL
        self.until(lambda _: self.state() in ("up", "draining"))
        return self

    def beat(self, complaint=None, **fields):
        status = pb.NodeStatus(
            node_id=self.id,
            response_id=self.response_id,
            node_health_status={"is_node_healthy": complaint is None, "health_report": complaint},
            containers_statuses=[
                {"container_id": named, "state": _state(status), "exit_status": status}
                for number, (named, status) in self.containers.items()
                if number not in self._reported
            ],
        )
        reply = self.calls.nodeHeartbeat(node_status=status, last_known_container_token_master_key=self.key, **fields)
        self.response_id = reply.response_id
        self._note_ends()
        removed = reply.containers_to_be_removed_from_nm
        self.containers = {number: each for number, each in self.containers.items() if each[0] not in removed}
        return reply

    def _note_ends(self):
        self._reported |= {number for number, (_, status) in self.containers.items() if status is not None}

    def until(self, test):
        """The first reply that passes."""
        return eventually(lambda: test(reply := self.beat()) and [reply])[0]

    def info(self):
        return next((node for node in self.yarn.site.cluster.nodes() if node.name == self.name), None)

    def state(self):
        return (info := self.info()) and info.state


def _state(exit_status):
    return pb.C_RUNNING if exit_status is None else pb.C_COMPLETE


def http(address, request):
    """The status, the headers and the body of the answer to these lines."""
    with closing(socket.create_connection(address)) as connection:
        connection.sendall(request.replace("\n", "\r\n").encode())
        head, _, body = connection.makefile("rb").read().decode().partition("\r\n\r\n")
    line, *headers = head.split("\r\n")
    headers = {name.lower(): value for name, _, value in (header.partition(": ") for header in headers)}
    return int(line.split()[1]), headers, json.loads(body) if "json" in headers.get("content-type", "") else body
