import re
from contextlib import closing
from unittest.mock import MagicMock

from google.protobuf.empty_pb2 import Empty

from tests.access import table
from tests.access.world import SECRET, World
from tests.harness import Site
from treadle.agent.yarn.service import Containers
from treadle.hadoop import errors, rpc
from treadle.hadoop import messages as pb
from treadle.hadoop.client import Client
from treadle.hadoop.errors import RpcError
from treadle.manager.http.app import make_app
from treadle.manager.yarn.admin_protocol import AdminService
from treadle.manager.yarn.client_protocol import ClientService
from treadle.manager.yarn.master_protocol import MasterService
from treadle.manager.yarn.tracker_protocol import TrackerService
from treadle.model.api import PREFIX

SERVICES = {
    ClientService: table.CLIENT_CALLS,
    AdminService: table.ADMIN_CALLS,
    MasterService: table.MASTER_CALLS,
    TrackerService: table.TRACKER_CALLS,
    Containers: table.CONTAINER_CALLS,
}
DENIALS = (errors.ACCESS_DENIED, errors.INVALID_TOKEN, errors.SASL_FAILED)


def methods_of(service):
    """Only the constructor's table is wanted here. The calls go to real servers."""
    return service(*[MagicMock()] * (service.__init__.__code__.co_argcount - 1)).methods


def test_each_route_and_call_has_a_row():
    routes = {
        f"{method} {route.path_format.removeprefix(PREFIX)}"
        for route in make_app().routes
        for method in route.methods - {"OPTIONS"}
    }
    assert routes == table.ROUTES.keys(), "Say who may use each route, in tests/access/table.py."
    for service, rows in SERVICES.items():
        assert methods_of(service).keys() == rows.keys(), "Say who may make each call, in tests/access/table.py."


def wrong_answers(world, route, allowed, paths, body, status, others):
    method, _, template = route.partition(" ")
    for path in paths or [template]:
        for caller in table.CALLERS:
            expected = status if caller in allowed else {"stranger": 401, "agent": 403}.get(caller, others)
            got, text = world.send(caller, method, path, body)
            if got not in (expected if isinstance(expected, tuple) else [expected]):
                yield f"{method} {path} gave {caller} {got}, not {expected}: {text[:200]}"
            if SECRET in text and caller not in table.KEEPERS:
                yield f"{method} {path} showed {caller} the secret"


def wrong_replies(world, service, name, allowed, answer, fields):
    yarn, node, kind = world.yarn, world.agents_node, methods_of(service)[name][0]
    address = {
        rpc.CLIENT_PROTOCOL: yarn.client_address,
        rpc.ADMIN_PROTOCOL: yarn.admin_address,
        rpc.MASTER_PROTOCOL: yarn.master_address,
        rpc.TRACKER_PROTOCOL: yarn.tracker_address,
        rpc.CONTAINER_PROTOCOL: (node.host, node.port),
    }[service.protocol]
    for caller in table.CALLERS:
        request = kind(**world.filled(fields))
        try:
            with Client(address, service.protocol, **world.logins[caller]) as client:
                reply = client.call(name, request, Empty).SerializeToString()
        except RpcError as error:
            if answer and answer in str(error):
                passed = True
            elif error.java_class in DENIALS or re.search("belongs to ann|not one that bob may see", str(error)):
                passed = False
            else:
                yield f"{name} gave {caller} {error.java_class}: {error}"
                continue
        else:
            passed = service is not TrackerService or _heeded(world, name, reply)
            if SECRET.encode() in reply and caller not in table.KEEPERS:
                yield f"{name} showed {caller} the secret"
        if passed != (caller in allowed):
            yield f"{name} {'let in' if passed else 'refused'} {caller}"


def _heeded(world, name, reply):
    """This protocol refuses with an order to shut down or to start over, or in silence."""
    kinds = {"registerNodeManager": pb.RegisterNodeManagerResponse, "nodeHeartbeat": pb.NodeHeartbeatResponse}
    if name in kinds and kinds[name].FromString(reply).node_action == pb.DO_NORMAL:
        return True
    return [(node.name, node.state) for node in world.site.cluster.nodes()] != [("n1", "up")]


def test_each_caller_gets_what_its_row_says_and_no_secret(tmp_path):
    with Site(tmp_path) as site, closing((world := World(site)).yarn):
        wrong = []
        for service, rows in SERVICES.items():
            for name, row in rows.items():
                wrong += wrong_replies(world, service, name, *row)
        routes = table.YARN_ROUTES | table.ROUTES
        for route in sorted(routes, key=lambda route: route == "POST /shutdown"):
            wrong += wrong_answers(world, route, *routes[route])
        assert not wrong, "\n".join(wrong)
        assert "Traceback" not in (tmp_path / "manager.log").read_text()
