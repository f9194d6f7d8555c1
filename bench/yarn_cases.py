"""A full cluster of stand-in NodeManagers and masters, and a request to it for each of YARN's calls."""

import asyncio
import time
from itertools import count

from tests.hadoop.rig import ME, Caller, Master, Yarn, ask, size, text
from tests.harness import eventually
from treadle.hadoop import ids, rpc
from treadle.hadoop import messages as pb
from treadle.manager.yarn.reports import time_text
from treadle.store.feeds import MOST_AT_ONCE

# At a scale of 1. Half of the live applications wait for a master.
NODES, RACKS, PARENTS, LEAVES, USERS, LIVE, ENDED, CONTAINERS, TOKENS = 300, 10, 6, 10, 20, 300, 300, 1500, 100
CPUS_ON_A_NODE = 6
FIRST_PORT = 20_000
HOUR_MS = 3_600_000


def settings(scale):
    parents, shares = range(PARENTS * scale), 'guarantee = "1 shares"'
    queues = [f'name = "p{parent}"\n{shares}' for parent in parents]
    queues += [f'name = "p{p}.q{leaf}"\n{shares}\nuser_limit = "50%"' for p in parents for leaf in range(LEAVES)]
    queues += ['name = "big"\nguarantee = "50%"', 'name = "booked"\nguarantee = "10%"\nreservable = true']
    queues += ['name = "small"\npreemptible = false']
    racks = ", ".join(f'"{host(node)}" = "r{node % (RACKS * scale)}"' for node in range(NODES * scale))
    return f"""
        [scheduler]
        preemption = true
        locality_wait = "0s"
        [topology]
        racks = {{ {racks} }}
        [limits]
        requests_per_second = 1000000
        [hadoop]
        node_hosts = ["127.0.0.0/8"]
        node_heartbeat = "1m"
        proxy_users = {{ "{ME}" = {{ users = ["*"], hosts = ["*"] }} }}
    """ + "".join(f"\n[[queue]]\n{queue}" for queue in queues)


def host(node):
    """Nothing connects to it, since no master is placed on a NodeManager."""
    return f"127.1.{node // 250}.{node % 250 + 1}"


def node_id(node):
    return pb.NodeId(host=host(node), port=FIRST_PORT + node)


def in_bulk(address, protocol, calls, **login):
    """The bytes of the replies to pairs of a method and a request, which go out together on several connections."""

    async def converse(share):
        side, replies = rpc.ClientSide(protocol, bytes(16), **login or {"user": ME}), {}
        reader, writer = await asyncio.open_connection(*address)
        writer.write(b"".join([side.opening(), *(side.call(*call)[1] for call in share)]))
        while len(replies) < len(share):
            if (reply := side.next_event()) is None:
                side.receive(data := await reader.read(1 << 16))
                assert data
            else:
                assert reply.error is None, reply.error
                replies[reply.call_id] = reply.response
        writer.close()
        return [replies[number] for number in sorted(replies)]

    async def together():
        return await asyncio.gather(*(converse(calls[at : at + 100]) for at in range(0, len(calls), 100)))

    return [reply for share in asyncio.run(together()) for reply in share]


class World:
    """`big` has most of the cluster, with asks that name hosts and racks. `small` has containers on a real agent."""

    def __init__(self, site, scale):
        self.site, self.scale, self.numbers = site, scale, count(1)
        site.start_manager("--config", site.write("treadle.toml", settings(scale)))
        site.start_agents("real", cpus=40)
        self.yarn = yarn = Yarn.of(site)
        self.http_token = site.cluster.create_token(ME).token
        self.client, self.admin = yarn.client(), yarn.admin()
        self.tracker = yarn.connect(yarn.tracker_address, rpc.TRACKER_PROTOCOL, user=ME)
        self.small = self.master = yarn.master(queue="small")
        self.small.allocate(ask(40, memory=64))
        self.started = self.small.granted.pop()
        self.small.start(self.started, "sleep 600")
        self._join_nodes()
        self.big = self._fill()
        self.ended = self._submit_many(ENDED * scale, unmanaged_am=True)
        kills = [("forceKillApplication", pb.KillApplicationRequest(application_id=each)) for each in self.ended]
        self._as_client(kills)
        self.spare = self._submit_many(LIVE * scale // 2, unmanaged_am=True)
        self.waiting = self._submit_many(LIVE * scale // 2, resource=size(1024, CPUS_ON_A_NODE + 1))
        self._as_client([("getDelegationToken", pb.GetDelegationTokenRequest(renewer=ME))] * TOKENS * scale)
        self.attempt = self.big.granted[0].id.app_attempt_id

    def close(self):
        self.yarn.close()

    def _as_client(self, calls, **login):
        return in_bulk(self.yarn.client_address, rpc.CLIENT_PROTOCOL, calls, **login)

    def _join_nodes(self):
        nodes = range(NODES * self.scale)
        self.admin.addToClusterNodeLabels(node_labels=[{"name": "fast", "is_exclusive": False}])
        labelled = [{"node_id": node_id(node), "node_labels": ["fast"]} for node in nodes[::10]]
        self.admin.replaceLabelsOnNodes(node_to_labels=labelled)
        calls = [("registerNodeManager", pb.RegisterNodeManagerRequest(**registration(node))) for node in nodes]
        reply, *_ = in_bulk(self.yarn.tracker_address, rpc.TRACKER_PROTOCOL, calls)
        self.key = pb.RegisterNodeManagerResponse.FromString(reply).container_token_master_key
        self._beat({node_id(node).port: [] for node in nodes})
        eventually(lambda: self.client.getClusterMetrics().cluster_metrics.num_active_nms > len(nodes))

    def heartbeat(self, port, containers):
        statuses = [{"container_id": each.id, "state": pb.C_RUNNING} for each in containers]
        status = {"node_id": node_id(port - FIRST_PORT), "node_health_status": {"is_node_healthy": True}}
        return {
            "node_status": status | {"containers_statuses": statuses},
            "last_known_container_token_master_key": self.key,
        }

    def _beat(self, by_port):
        calls = [("nodeHeartbeat", pb.NodeHeartbeatRequest(**self.heartbeat(*each))) for each in by_port.items()]
        in_bulk(self.yarn.tracker_address, rpc.TRACKER_PROTOCOL, calls)

    def local_asks(self, tasks, nodes, **fields):
        racks = {f"/r{node % (RACKS * self.scale)}" for node in nodes}
        return [ask(tasks, **fields), *(ask(5, where, **fields) for where in [*map(host, nodes), *racks])]

    def _fill(self):
        master, wanted = self.yarn.master(queue="big"), CONTAINERS * self.scale
        master.allocate(*self.local_asks(wanted, range(1, NODES * self.scale, 3)))
        master.until(lambda _: len(master.granted) >= wanted)
        self.on_node = {}
        for container in master.granted:
            self.on_node.setdefault(container.node_id.port, []).append(container)
        self._beat(self.on_node)
        for _ in range(wanted // MOST_AT_ONCE + 2):  # Until it has read past all those starts.
            master.allocate()
        return master

    def leaf(self, number):
        return f"p{number // LEAVES % (PARENTS * self.scale)}.q{number % LEAVES}"

    def _submit_many(self, total, **fields):
        replies = self._as_client([("getNewApplication", pb.GetNewApplicationRequest())] * total)
        named = [pb.GetNewApplicationResponse.FromString(reply).application_id for reply in replies]
        requests = [submission(each, self.leaf(each.id), **fields) for each in named]
        calls = [("submitApplication", pb.SubmitApplicationRequest(**request)) for request in requests]
        for user in range(USERS):
            self._as_client(calls[user::USERS], user=f"user{user}", real_user=ME)
        return named

    def connection_to(self, protocol):
        if protocol == rpc.CONTAINER_PROTOCOL:
            return self.small.node_of(self.started)
        ends = {rpc.CLIENT_PROTOCOL: self.client, rpc.ADMIN_PROTOCOL: self.admin, rpc.TRACKER_PROTOCOL: self.tracker}
        return ends.get(protocol) or self.master.calls

    def send(self, connection: Caller, name, request):
        reply = getattr(connection, name)(**{field.name: value for field, value in request.ListFields()})
        assert not getattr(reply, "failed_requests", None), reply
        if name == "allocate":
            self.master.response_id = reply.response_id
        return reply

    def speaking_as(self, master: Master, **fields):
        self.master = master
        return fields

    def allocation(self, master, **fields):
        return self.speaking_as(master, response_id=master.response_id, **fields)

    def new_master(self, register):
        return self.yarn.master(register, queue=self.leaf(3))

    def new_label(self):
        self.admin.addToClusterNodeLabels(node_labels=[{"name": (name := f"label{next(self.numbers)}")}])
        return name

    def new_node(self):
        self.tracker.registerNodeManager(**(fields := registration(NODES * self.scale + next(self.numbers))))
        return fields["node_id"]

    def new_reservation(self):
        fields = booking(self.client.getNewReservation().reservation_id)
        self.client.submitReservation(**fields)
        return fields["reservation_id"]

    def new_token(self):
        return self.client.getDelegationToken(renewer=ME).token

    def new_started(self):
        self.small.start(container := self.small.granted.pop(), "sleep 600")
        return container


def registration(node):
    return {"node_id": node_id(node), "http_port": 8042, "resource": size(16_384, CPUS_ON_A_NODE)}


def submission(application, queue, **fields):
    context = {"application_id": application, "queue": queue, "am_container_spec": {"command": ["true"]}}
    return {"application_submission_context": context | fields}


def definition():
    start = int(time.time() * 1000) + HOUR_MS
    stage = {"capability": size(), "num_containers": 4, "concurrency": 2, "duration": 60_000}
    requests = {"reservation_resources": [stage], "interpreter": pb.R_ALL}
    return {"arrival": start, "deadline": start + HOUR_MS, "reservation_requests": requests}


def booking(named):
    return {"queue": "booked", "reservation_id": named, "reservation_definition": definition()}


def nothing(_):
    return {}


def start_request(container):
    return {"container_token": container.container_token, "container_launch_context": {"command": ["sleep 600"]}}


CALLS = {
    "getNewApplication": nothing,
    "submitApplication": lambda w: submission(
        w.client.getNewApplication().application_id, w.leaf(1), unmanaged_am=True
    ),
    "getApplicationReport, waiting": lambda w: {"application_id": w.waiting[-1]},
    "getApplicationReport, large": lambda w: {"application_id": w.big.application},
    "getApplicationReport, ended": lambda w: {"application_id": w.ended[0]},
    "getApplications": nothing,
    "getApplications, first ten": lambda w: {"limit": 10},
    "getApplications, of a queue": lambda w: {"queues": [w.leaf(5)], "application_states": [pb.ACCEPTED]},
    "forceKillApplication": lambda w: {"application_id": w.spare.pop()},
    "failApplicationAttempt": lambda w: {"application_attempt_id": {"application_id": w.spare.pop(), "attempt_id": 1}},
    "moveApplicationAcrossQueues": lambda w: {"application_id": w.spare.pop(), "target_queue": w.leaf(2)},
    "updateApplicationPriority": lambda w: {"application_id": w.spare.pop(), "application_priority": {"priority": 3}},
    "updateApplicationTimeouts": lambda w: {
        "application_id": w.spare.pop(),
        "application_timeouts": [{"expire_time": time_text(time.time() + 3600)}],
    },
    "getApplicationAttempts": lambda w: {"application_id": w.big.application},
    "getApplicationAttemptReport": lambda w: {"application_attempt_id": w.attempt},
    "getContainers": lambda w: {"application_attempt_id": w.attempt},
    "getContainerReport": lambda w: {"container_id": w.big.granted[-1].id},
    "signalToContainer": lambda w: {"container_id": w.big.granted[-1].id, "command": pb.OUTPUT_THREAD_DUMP},
    "getClusterMetrics": nothing,
    "getClusterNodes": nothing,
    "getClusterNodes, unhealthy": lambda w: {"node_states": [pb.NS_UNHEALTHY]},
    "getQueueInfo, a leaf": lambda w: {"queue_name": w.leaf(5), "include_applications": True},
    "getQueueInfo, the tree": lambda w: {"queue_name": "root", "include_child_queues": True, "recursive": True},
    "getQueueUserAcls": nothing,
    "getClusterNodeLabels": nothing,
    "getNodeToLabels": nothing,
    "getLabelsToNodes": nothing,
    "getResourceTypeInfo": nothing,
    "getDelegationToken": lambda w: {"renewer": ME},
    "renewDelegationToken": lambda w: {"token": w.new_token()},
    "cancelDelegationToken": lambda w: {"token": w.new_token()},
    "registerApplicationMaster": lambda w: w.speaking_as(w.new_master(register=False), host="master"),
    "finishApplicationMaster": lambda w: w.speaking_as(w.new_master(True), final_application_status=pb.APP_SUCCEEDED),
    "allocate, idle": lambda w: w.allocation(w.big),
    "allocate, five on a host": lambda w: w.allocation(w.big, ask=w.local_asks(5, [next(w.numbers)], priority=2)),
    "allocate, a third of the hosts": lambda w: w.allocation(
        w.big, ask=w.local_asks(100, range(0, NODES * w.scale, 3), priority=3, cpus=CPUS_ON_A_NODE + 1)
    ),
    "allocate, a release": lambda w: w.allocation(w.big, release=[w.big.granted.pop(0).id]),
    "allocate, a blacklist": lambda w: w.allocation(
        w.big, blacklist_request={"blacklist_additions": [host(next(w.numbers))]}
    ),
    "nodeHeartbeat": lambda w: w.heartbeat(*next(reversed(w.on_node.items()))),
    "registerNodeManager": lambda w: registration(NODES * w.scale + next(w.numbers)),
    "unRegisterNodeManager": lambda w: {"node_id": node_id(w.on_node.popitem()[0] - FIRST_PORT)},
    "startContainers": lambda w: {"start_container_request": [start_request(w.small.granted.pop())]},
    "getContainerStatuses": lambda w: {"container_id": [w.started.id]},
    "updateContainer": lambda w: {"update_container_token": [w.started.container_token]},
    "increaseContainersResource": lambda w: {"increase_containers": [w.started.container_token]},
    "stopContainers": lambda w: {"container_id": [w.new_started().id]},
    "checkForDecommissioningNodes": nothing,
    "updateNodeResource": lambda w: {
        "node_resource_map": [{"node_id": node_id(next(w.numbers)), "resource_option": {"resource": size(8192, 6)}}]
    },
    "replaceLabelsOnNodes": lambda w: {
        "node_to_labels": [{"node_id": node_id(next(w.numbers)), "node_labels": ["fast"]}]
    },
    "getNewReservation": nothing,
    "submitReservation": lambda w: booking(w.client.getNewReservation().reservation_id),
    "updateReservation": lambda w: {"reservation_id": w.new_reservation(), "reservation_definition": definition()},
    "deleteReservation": lambda w: {"reservation_id": w.new_reservation()},
    "listReservations": lambda w: {"queue": "booked", "include_resource_allocations": True},
    "refreshQueues": nothing,
    "refreshAdminAcls": nothing,
    "getServiceStatus": nothing,
    "refreshSuperUserGroupsConfiguration": nothing,
    "refreshNodes": nothing,
    "addToClusterNodeLabels": lambda w: {"node_labels": [{"name": f"label{next(w.numbers)}"}]},
    "removeFromClusterNodeLabels": lambda w: {"node_labels": [w.new_label()]},
}
"""The fields of each request. What follows a comma only tells cases apart."""


def getting(query=""):
    """Of the large application, or the first node."""

    def case(world):
        named, stamp = world.big.granted[-1].id, world.big.application.cluster_timestamp
        job = world.big.application.id
        parts = {"APP": text(world.big.application), "NODE": f"{host(0)}:{FIRST_PORT}"}
        parts |= {"ATTEMPT": ids.attempt_text(stamp, job, 1), "CONTAINER": ids.container_text(stamp, job, 1, named.id)}
        return query, None, parts

    return case


def putting(**body):
    return lambda world: ("", body, {"APP": text(world.spare.pop())})


REST_CALLS = {
    "GET /info": getting(),
    "GET /metrics": getting(),
    "GET /scheduler": getting(),
    "GET /nodes": getting(),
    "GET /nodes/NODE": getting(),
    "GET /appstatistics": getting(),
    "GET /apps": getting(),
    "GET /apps, of a user": getting("?user=user3&states=ACCEPTED"),
    "GET /apps/APP": getting(),
    "GET /apps/APP/appattempts": getting(),
    "GET /apps/APP/appattempts/ATTEMPT/containers": getting(),
    "GET /apps/APP/appattempts/ATTEMPT/containers/CONTAINER": getting(),
    "GET /apps/APP/state": getting(),
    "GET /apps/APP/queue": getting(),
    "GET /apps/APP/priority": getting(),
    "PUT /apps/APP/state": putting(state="KILLED"),
    "PUT /apps/APP/queue": putting(queue="p0.q2"),
    "PUT /apps/APP/priority": putting(priority=3),
}

_SUMS_OVER_JOBS = ["GET /metrics", "GET /appstatistics"]
_DIVIDE_THE_QUEUES_ANEW = ["unRegisterNodeManager", "updateNodeResource", "replaceLabelsOnNodes"]
_APPLY_ALL_SETTINGS = [name for name in CALLS if name.startswith(("refresh", "addToCluster", "removeFromCluster"))]
GROW_WITH_THE_CLUSTER = {*_SUMS_OVER_JOBS, *_DIVIDE_THE_QUEUES_ANEW, *_APPLY_ALL_SETTINGS}
"""Their requests and replies are short, but their work is not."""
