"""Who gets through each HTTP route and each of Hadoop's calls. A new one needs a row here.

`task` is a task of one who administers both the cluster and the queue. Names in braces come from `World`: one that
begins with `new_` is made for each caller, so that what one does to it does not hide what the next may do.
"""

from hashlib import sha256

from treadle.hadoop import messages as pb

CALLERS = ("stranger", "other", "owner", "queue_admin", "agent", "task", "operator")
NOBODY = frozenset()
AGENT = frozenset({"agent"})
OPERATOR = frozenset({"operator"})
OWNER = frozenset({"owner"})
KEEPERS = frozenset({"owner", "queue_admin", "operator"})
LOGINS = KEEPERS | {"other"}
USERS = LOGINS | {"task"}

TRUE = {"spec": {"queue": "team"}, "launch": {"command": ["/bin/true"]}, "hold": True}
BOOKING = {"queue": "team.plan", "arrival": 4e9, "stages": [{"size": {"cpus": 0.01}, "duration": 60}]}


def row(allowed, *paths, body=None, status=200, others=403):
    """`paths` fill the route's parameters. Those who are allowed get `status`, a stranger 401, the rest `others`."""
    return allowed, paths, body, status, others


def of_each_job(allowed, part):
    return row(allowed, *(f"/jobs/{{{job}}}{part}" for job in ("failed", "unwritable", "running", "mastered")))


_FILE = "/files/" + sha256(b"{}").hexdigest()
_PAGES = ("", "queues", "events", "jobs", "jobs/{failed}", "jobs/{running}", "jobs/{mastered}", "nodes", "nodes/n1")
ROUTES = {
    "GET /status": row(USERS),
    "GET /openapi.json": row(USERS),
    "GET /queues": row(USERS),
    "GET /nodes": row(USERS),
    "GET /gpus": row(USERS),
    "GET /config": row(USERS),
    "GET /events": row(USERS, "/events?limit=10000"),
    "GET /overview": row(USERS),
    "GET /metrics": row(USERS),
    "PUT /files/{digest}": row(USERS, f"{_FILE}?size=2", body={}),
    "GET /files/{digest}": row(NOBODY, _FILE, others=(403, 404)),  # Only a task whose job names it.
    "GET /usage": row(USERS),
    "GET /history": row(USERS),
    "POST /config/plan": row(OPERATOR, body="{settings}"),
    "GET /audit": row(OPERATOR),
    "PUT /config": row(OPERATOR, body="{settings}"),
    "PATCH /nodes/{node}": row(OPERATOR, "/nodes/n1", body={}),
    "DELETE /nodes/{node}": row(OPERATOR, "/nodes/n1", status=409),  # It has tasks.
    "POST /shutdown": row(OPERATOR),
    "POST /jobs": row(USERS, body=TRUE),
    "POST /dry-run": row(USERS, body=TRUE),
    "GET /jobs": row(USERS, "/jobs?limit=10000"),
    "GET /jobs/{job}": of_each_job(USERS, ""),
    "GET /jobs/{job}/runs": of_each_job(USERS, "/runs"),
    "GET /jobs/{job}/tasks": of_each_job(USERS, "/tasks"),
    "GET /jobs/{job}/timeline": of_each_job(USERS, "/timeline"),
    "GET /jobs/{job}/why": of_each_job(USERS, "/why?estimate=false"),
    "GET /jobs/{job}/launch": row(KEEPERS, "/jobs/{failed}/launch"),
    "GET /jobs/{job}/logs": row(KEEPERS, "/jobs/{running}/logs"),
    "POST /wait": row(USERS, body={"jobs": ["{failed}", "{mastered}"], "timeout": 0.01, "progress": True}),
    "POST /jobs/{job}/stdin": row(KEEPERS, "/jobs/{running}/stdin", body={}),
    "POST /jobs/{job}/attach": row(KEEPERS, "/jobs/{failed}/attach"),
    "POST /jobs/{job}/exec": row(KEEPERS, "/jobs/{running}/exec", body={"command": ["/bin/true"]}),
    "POST /jobs/{job}/exec/{visit}/stdin": row(KEEPERS, "/jobs/{running}/exec/1/stdin", body={}),
    "POST /jobs/{job}/kill": row(KEEPERS, "/jobs/{new_job}/kill"),
    "POST /jobs/{job}/retry": row(KEEPERS, "/jobs/{new_ended}/retry"),
    "POST /jobs/{job}/update": row(KEEPERS, "/jobs/{new_job}/update", body={"spec": {"name": "x"}}),
    "POST /jobs/{job}/hold": row(KEEPERS, "/jobs/{new_job}/hold"),
    "POST /jobs/{job}/release": row(KEEPERS, "/jobs/{new_job}/release", status=409),
    "POST /jobs/{job}/suspend": row(KEEPERS, "/jobs/{failed}/suspend", status=409),
    "POST /jobs/{job}/resume": row(KEEPERS, "/jobs/{failed}/resume", status=409),
    "POST /jobs/{job}/master-token": row(OWNER, "/jobs/{mastered}/master-token"),
    "POST /master/poll": row(NOBODY),
    "POST /master/runs/{run}/start": row(NOBODY, "/master/runs/1/start", body=TRUE["launch"]),
    "POST /master/runs/{run}/resize": row(NOBODY, "/master/runs/1/resize", body={"size": {"cpus": 1}}),
    "POST /master/finish": row(NOBODY),
    "POST /reservations": row(LOGINS, body={"spec": BOOKING}),
    "GET /reservations": row(USERS),
    "GET /reservations/{reservation}": row(KEEPERS, "/reservations/{new_reservation}", others=404),
    "PUT /reservations/{reservation}": row(KEEPERS, "/reservations/{new_reservation}", body=BOOKING),
    "DELETE /reservations/{reservation}": row(KEEPERS, "/reservations/{new_reservation}"),
    "POST /tokens": row(OWNER | OPERATOR, body={"user": "ann"}),
    "GET /tokens": row(LOGINS),
    "DELETE /tokens/{token}": row(OWNER | OPERATOR, "/tokens/{new_token}", others=(403, 404)),
    "POST /vouch": row(AGENT, body={"user": "bob"}),
    "POST /hadoop-access": row(LOGINS, "/hadoop-access?token=true"),
    "POST /console/link": row(LOGINS),
    "GET /console/page": row(USERS, *(f"/console/page?address=/{page}" for page in _PAGES)),
    "POST /console/logout": row(USERS),
}

_APP = "/ws/v1/cluster/apps/"
YARN_ROUTES = {
    "GET /ws/v1/cluster": row(
        USERS,
        *(f"/ws/v1/cluster/{part}" for part in ("info", "metrics", "scheduler", "nodes", "apps", "appstatistics")),
        *(_APP + "{failed_text}" + part for part in ("", "/state", "/appattempts", "/appattempts/1/containers/1")),
    ),
    "PUT state": row(KEEPERS, _APP + "{new_text}/state", body={"state": "KILLED"}),
    "PUT queue": row(KEEPERS, _APP + "{new_text}/queue", body={"queue": "team.work"}),
    "PUT priority": row(KEEPERS, _APP + "{new_text}/priority", body={"priority": 0}),
}


def call(allowed, answer=None, **fields):
    """Those who are allowed get a reply, or an error that matches `answer`."""
    return allowed, answer, fields


_ATTEMPT = {"application_id": "{failed_id}", "attempt_id": 1}
_NEW_ATTEMPT = {"application_id": "{new_application}", "attempt_id": 1}
_DEFINITION = {
    "arrival": 3 * 10**12,
    "deadline": 4 * 10**12,
    "reservation_requests": {
        "reservation_resources": [
            {"capability": {"memory": 1, "virtual_cores": 1}, "num_containers": 1, "concurrency": 1, "duration": 60_000}
        ]
    },
}
_LIFETIME = {"application_timeout_type": pb.APP_TIMEOUT_LIFETIME, "expire_time": "2099-01-01T00:00:00.000+0000"}

CLIENT_CALLS = {
    "getNewApplication": call(LOGINS),
    "submitApplication": call(LOGINS, application_submission_context="{new_context}"),
    "getApplicationReport": call(LOGINS, application_id="{failed_id}"),
    "getApplications": call(LOGINS),
    "getApplicationAttempts": call(LOGINS, application_id="{failed_id}"),
    "getApplicationAttemptReport": call(LOGINS, application_attempt_id=_ATTEMPT),
    "getContainers": call(LOGINS, application_attempt_id=_ATTEMPT),
    "getContainerReport": call(LOGINS, container_id={"app_attempt_id": _ATTEMPT, "id": 1}),
    "forceKillApplication": call(KEEPERS, application_id="{new_application}"),
    "failApplicationAttempt": call(KEEPERS, application_attempt_id=_NEW_ATTEMPT),
    "moveApplicationAcrossQueues": call(KEEPERS, application_id="{new_application}", target_queue="team.work"),
    "updateApplicationPriority": call(
        KEEPERS, application_id="{new_application}", application_priority={"priority": 0}
    ),
    "updateApplicationTimeouts": call(KEEPERS, application_id="{new_application}", application_timeouts=[_LIFETIME]),
    "signalToContainer": call(
        KEEPERS, "no such running container", container_id={"app_attempt_id": _NEW_ATTEMPT, "id": 1}
    ),
    "getClusterMetrics": call(LOGINS),
    "getClusterNodes": call(LOGINS),
    "getQueueInfo": call(LOGINS, queue_name="team", include_applications=True),
    "getQueueUserAcls": call(LOGINS),
    "getClusterNodeLabels": call(LOGINS),
    "getNodeToLabels": call(LOGINS),
    "getLabelsToNodes": call(LOGINS),
    "getResourceTypeInfo": call(LOGINS),
    # Only the operator logs in by its account here, and a token gets no further one.
    "getDelegationToken": call(OPERATOR),
    "renewDelegationToken": call(OPERATOR, token="{new_renewable}"),
    "cancelDelegationToken": call(OWNER, token="{new_delegation}"),
    "getNewReservation": call(LOGINS),
    "submitReservation": call(
        LOGINS, queue="team.plan", reservation_id="{new_unused_id}", reservation_definition=_DEFINITION
    ),
    "updateReservation": call(KEEPERS, reservation_id="{new_reservation_id}", reservation_definition=_DEFINITION),
    "deleteReservation": call(KEEPERS, reservation_id="{new_reservation_id}"),
    "listReservations": call(LOGINS, queue="team.plan"),
}

ADMIN_CALLS = {
    "refreshQueues": call(OPERATOR),
    "refreshAdminAcls": call(OPERATOR),
    "getServiceStatus": call(OPERATOR),
    "refreshSuperUserGroupsConfiguration": call(OPERATOR),
    "refreshNodes": call(OPERATOR),
    "checkForDecommissioningNodes": call(OPERATOR),
    "updateNodeResource": call(OPERATOR),
    "addToClusterNodeLabels": call(OPERATOR),
    "removeFromClusterNodeLabels": call(OPERATOR),
    "replaceLabelsOnNodes": call(OPERATOR),
}

# These take only a master's token, or a node's that a master was given.
MASTER_CALLS = dict.fromkeys(("registerApplicationMaster", "allocate", "finishApplicationMaster"), call(NOBODY))
CONTAINER_CALLS = dict.fromkeys(
    ("startContainers", "stopContainers", "getContainerStatuses", "updateContainer", "increaseContainersResource"),
    call(NOBODY),
)

# This port goes by the address alone, and none is listed.
_NODE = {"host": "127.0.0.1", "port": 9}
TRACKER_CALLS = {
    "registerNodeManager": call(NOBODY, node_id=_NODE, resource={"memory": 1024, "virtual_cores": 1}),
    "nodeHeartbeat": call(NOBODY, node_status={"node_id": _NODE}),
    "unRegisterNodeManager": call(NOBODY, node_id="{agents_node}"),
}
