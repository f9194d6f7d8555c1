"""The JSON of YARN's REST API, made from the same reports as its RPC."""

import time
from collections.abc import Mapping
from typing import Any

from treadle.core.cluster import Cluster
from treadle.core.queues import Queue
from treadle.hadoop import ids
from treadle.hadoop import messages as pb
from treadle.hadoop.records import CPU_TYPE, HADOOP_VERSION, MEMORY_TYPE, milliseconds, to_resource
from treadle.manager.admin import treadle_version
from treadle.manager.manager import Manager
from treadle.manager.yarn import nodes, queues
from treadle.manager.yarn.reports import UNKNOWN
from treadle.model.jobs import JobState

Json = dict[str, Any]


def info(manager: Manager) -> Json:
    version = f"Treadle {treadle_version()}"
    return {
        "id": manager.keyring.stamp,
        "startedOn": milliseconds(manager.started),
        "state": "STARTED",
        "haState": "ACTIVE",
        "rmStateStoreName": "treadle.store",
        "resourceManagerVersion": treadle_version(),
        "resourceManagerBuildVersion": version,
        "hadoopVersion": HADOOP_VERSION,
        "hadoopBuildVersion": version,
    }


def metrics(core: Cluster, book: nodes.NodeBook, jobs: Mapping[str, int]) -> Json:
    """`jobs` are those that have ended, by state."""
    pools, states = core.pools.values(), book.states()
    claimed = sum(pool.root.claimed + pool.root.promised for pool in pools)
    waiting, wanted = queues.pending(core.root)
    total, used, reserved, free = (
        to_resource(core.lanes.unpack(amount))
        for amount in (
            sum(pool.total for pool in pools),
            sum(pool.root.used for pool in pools) - claimed,
            claimed,
            sum(pool.free for pool in pools),
        )
    )
    sizes = {"total": total, "allocated": used, "reserved": reserved, "available": free, "pending": to_resource(wanted)}
    return {
        "appsSubmitted": sum(jobs.values()) + len(core.jobs),
        "appsCompleted": jobs.get(JobState.SUCCEEDED, 0),
        "appsPending": core.root.tally.jobs - core.root.tally.running,
        "appsRunning": core.root.tally.running,
        "appsFailed": jobs.get(JobState.FAILED, 0),
        "appsKilled": jobs.get(JobState.KILLED, 0),
        **{f"{name}MB": size.memory for name, size in sizes.items()},
        **{f"{name}VirtualCores": size.virtual_cores for name, size in sizes.items()},
        "containersAllocated": len(core.runs),
        "containersReserved": sum(len(pool.ordinary) + len(pool.promised) for pool in pools),
        "containersPending": waiting,
        "totalNodes": len(core.nodes),
        "activeNodes": states[pb.NS_RUNNING],
        "lostNodes": states[pb.NS_LOST],
        "decommissioningNodes": states[pb.NS_DECOMMISSIONING],
        "decommissionedNodes": states[pb.NS_DECOMMISSIONED],
        "unhealthyNodes": states[pb.NS_UNHEALTHY],
        **dict.fromkeys(["rebootedNodes", "shutdownNodes"], 0),  # Treadle has no such states.
        "totalUsedResourcesAcrossPartition": resource(used),
        "totalClusterResourcesAcrossPartition": resource(total),
        "totalReservedResourcesAcrossPartition": resource(reserved),
        "totalAllocatedContainersAcrossPartition": len(core.runs),
        "crossPartitionMetricsAvailable": True,
    }


def _amounts(size: pb.Resource) -> dict[str, int]:
    others = {entry.key: entry.value for entry in size.resource_value_map}
    return {MEMORY_TYPE: size.memory, CPU_TYPE: size.virtual_cores, **others}


def resource(size: pb.Resource) -> Json:
    entries = [
        {"name": name, "resourceType": "COUNTABLE", "units": "Mi" if name == MEMORY_TYPE else "", "value": value}
        for name, value in _amounts(size).items()
    ]
    return {
        "memory": size.memory,
        "vCores": size.virtual_cores,
        "resourceInformations": {"resourceInformation": entries},
    }


def scheduler(core: Cluster, book: nodes.NodeBook) -> Json:
    root = _queue(core, book, core.root)
    kept = ("capacity", "usedCapacity", "maxCapacity", "weight", "queueName", "queuePath", "maxParallelApps", "queues")
    return {"type": "capacityScheduler", **{name: root[name] for name in (*kept, "capacities") if name in root}}


def _percentages(standing: queues.Standing) -> Json:
    fractions = {
        "capacity": standing.fractions.capacity,
        "usedCapacity": standing.used_of_guarantee,
        "maxCapacity": standing.fractions.max_capacity,
        "absoluteCapacity": standing.fractions.absolute_capacity,
        "absoluteUsedCapacity": standing.used_of_partition,
        "absoluteMaxCapacity": standing.fractions.absolute_max_capacity,
    }
    return {name: round(100 * fraction, 4) for name, fraction in fractions.items()}


def _queue(core: Cluster, book: nodes.NodeBook, queue: Queue) -> Json:
    reported, now = queues.info(core, queue, levels=0), queues.standing(core, queue)
    statistics = reported.queue_statistics
    by_partition = {nodes.label_of(name): queues.standing(core, queue, name) for name in core.pools}
    shown = {
        "queueName": reported.queue_name,
        "queuePath": queue.path,
        "state": pb.QueueState.Name(reported.state).removeprefix("Q_"),
        **_percentages(now),
        "weight": reported.weight,
        "numApplications": queue.tally.jobs,
        "maxParallelApps": reported.max_parallel_apps,
        "resourcesUsed": resource(to_resource(now.used)),
        "nodeLabels": list(reported.accessible_node_labels),
        "allocatedContainers": statistics.allocated_containers,
        "pendingContainers": statistics.pending_containers,
        "minEffectiveCapacity": resource(now.fractions.effective_min_capacity),
        "maxEffectiveCapacity": resource(now.fractions.effective_max_capacity),
        "capacities": {
            "queueCapacitiesByPartition": [
                {"partitionName": name, **_percentages(each)} for name, each in by_partition.items()
            ]
        },
    }
    if not queue.is_leaf:
        return shown | {"queues": {"queue": [_queue(core, book, child) for child in queue.listed_children()]}}
    users = [
        {
            "username": user.name,
            "resourcesUsed": resource(to_resource(core.lanes.unpack(user.used - user.claimed - user.promised))),
            "numActiveApplications": (tally := queue.user_tallies[user.name]).running,
            "numPendingApplications": tally.jobs - tally.running,
        }
        for user in queue.shares[core.default_pool.name].users.values()
    ]
    return shown | {
        "type": "capacitySchedulerLeafQueueInfo",
        "numActiveApplications": statistics.num_apps_running,
        "numPendingApplications": statistics.num_apps_pending,
        "numContainers": statistics.allocated_containers,
        "maximumAllocation": resource(to_resource(book.largest(queue))),
        "preemptionDisabled": reported.preemption_disabled,
        "intraQueuePreemptionDisabled": reported.intra_queue_preemption_disabled,
        "users": {"user": users} if users else {},
    }


def node(report: pb.NodeReport) -> Json:
    used, total = report.used, report.capability
    free = pb.Resource(
        memory=max(total.memory - used.memory, 0),
        virtual_cores=max(total.virtual_cores - used.virtual_cores, 0),
        resource_value_map=[
            pb.ResourceInformation(key=entry.key, value=max(entry.value - _amounts(used).get(entry.key, 0), 0))
            for entry in total.resource_value_map
        ],
    )
    return {
        "id": nodes.id_text(report.node_id),
        "rack": report.rack_name,
        "state": pb.NodeState.Name(report.node_state).removeprefix("NS_"),
        "nodeHostName": report.node_id.host,
        "nodeHTTPAddress": report.http_address,
        "lastHealthUpdate": report.last_health_report_time,
        "healthReport": report.health_report,
        "numContainers": report.num_containers,
        "usedMemoryMB": used.memory,
        "availMemoryMB": free.memory,
        "usedVirtualCores": used.virtual_cores,
        "availableVirtualCores": free.virtual_cores,
        "usedResource": resource(used),
        "availableResource": resource(free),
        "totalResource": resource(total),
        **({"nodeLabels": list(report.node_labels)} if report.node_labels else {}),
    }


def _elapsed(start: int, finish: int) -> int:
    return (finish or milliseconds(time.time())) - start


def application(report: pb.ApplicationReport, master: pb.ContainerReport | None) -> Json:
    named, usage, timeout = report.application_id, report.app_resource_usage, report.app_timeouts[0].application_timeout
    over = report.yarn_application_state in (pb.FINISHED, pb.FAILED, pb.KILLED)
    has_page = report.original_tracking_url != UNKNOWN
    held = {
        "allocatedMB": usage.used_resources.memory,
        "allocatedVCores": usage.used_resources.virtual_cores,
        "reservedMB": usage.reserved_resources.memory,
        "reservedVCores": usage.reserved_resources.virtual_cores,
        "runningContainers": usage.num_used_containers,
    }
    shown = {
        "id": ids.application_text(named.cluster_timestamp, named.id),
        "user": report.user,
        "name": report.name,
        "queue": report.queue,
        "state": pb.YarnApplicationState.Name(report.yarn_application_state),
        "finalStatus": pb.FinalApplicationStatus.Name(report.final_application_status).removeprefix("APP_"),
        "progress": round(100 * report.progress, 4),
        "trackingUI": "History" if over else "ApplicationMaster" if has_page else "UNASSIGNED",
        "trackingUrl": report.tracking_url,
        "diagnostics": report.diagnostics,
        "clusterId": named.cluster_timestamp,
        "applicationType": report.application_type,
        "applicationTags": ",".join(report.application_tags),
        "priority": report.priority.priority,
        "startedTime": report.start_time,
        "launchTime": report.launch_time,
        "finishedTime": report.finish_time,
        "elapsedTime": _elapsed(report.start_time, report.finish_time),
        **(dict.fromkeys(held, -1) if over else held),
        "memorySeconds": usage.memory_seconds,
        "vcoreSeconds": usage.vcore_seconds,
        "queueUsagePercentage": round(usage.queue_usage_percentage, 4),
        "clusterUsagePercentage": round(usage.cluster_usage_percentage, 4),
        "resourceSecondsMap": {
            "entry": [{"key": entry.key, "value": entry.value} for entry in usage.application_resource_usage_map]
        },
        "logAggregationStatus": "DISABLED",
        "unmanagedApplication": report.unmanaged_application,
        "amNodeLabelExpression": report.am_node_label_expression.replace("<DEFAULT_PARTITION>", ""),
        "timeouts": {
            "timeout": [
                {
                    "type": "LIFETIME",
                    "expiryTime": timeout.expire_time,
                    "remainingTimeInSeconds": timeout.remaining_time,
                }
            ]
        },
    }
    if master is None:
        return shown
    return shown | {
        "amContainerLogs": master.log_url,
        "amHostHttpAddress": master.node_http_address.removeprefix("http://"),
        "masterNodeId": nodes.id_text(master.node_id),
    }


def _container_text(named: pb.ContainerId) -> str:
    attempt, application = named.app_attempt_id, named.app_attempt_id.application_id
    return ids.container_text(application.cluster_timestamp, application.id, attempt.attempt_id, named.id)


def attempt(report: pb.ApplicationAttemptReport, master: pb.ContainerReport | None) -> Json:
    number, application = report.application_attempt_id.attempt_id, report.application_attempt_id.application_id
    state = pb.YarnApplicationAttemptState.Name(report.yarn_application_attempt_state)
    return {
        "id": number,
        "appAttemptId": ids.attempt_text(application.cluster_timestamp, application.id, number),
        "appAttemptState": state.removeprefix("APP_ATTEMPT_"),
        "startTime": report.start_time,
        "finishedTime": report.finish_time,
        "containerId": _container_text(master.container_id) if master else "",
        "nodeId": nodes.id_text(master.node_id) if master else "",
        "nodeHttpAddress": master.node_http_address.removeprefix("http://") if master else "",
        "logsLink": master.log_url if master else "",
    }


def container(report: pb.ContainerReport) -> Json:
    return {
        "containerId": _container_text(report.container_id),
        "allocatedMB": report.resource.memory,
        "allocatedVCores": report.resource.virtual_cores,
        "allocatedResources": {
            "entry": [{"key": key, "value": value} for key, value in _amounts(report.resource).items()]
        },
        "assignedNodeId": nodes.id_text(report.node_id),
        "nodeId": nodes.id_text(report.node_id),
        "nodeHttpAddress": report.node_http_address,
        "priority": report.priority.priority,
        "startedTime": report.creation_time,
        "finishedTime": report.finish_time,
        "elapsedTime": _elapsed(report.creation_time, report.finish_time),
        "logUrl": report.log_url,
        "containerExitStatus": report.container_exit_status,
        "containerState": pb.ContainerState.Name(report.container_state).removeprefix("C_"),
    }
