"""YARN's resource requests as the core's asks.

One ask is several requests of the same priority, request id and size: `*` holds the count, and one for each host and
rack says how many are wanted there. A master sends only those that changed, and the core holds the rest.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import takewhile
from typing import Final, TypeAlias

from treadle.core.admission import MOST_LIST_LENGTH, require_between
from treadle.core.cluster import Cluster
from treadle.core.entities import AskKey, Job, Run
from treadle.core.jobs import ask_key
from treadle.core.masters import MOST_ASKS
from treadle.core.sizes import partition_of, task_size
from treadle.hadoop import errors
from treadle.hadoop import messages as pb
from treadle.hadoop.errors import RpcError
from treadle.hadoop.records import from_resource
from treadle.manager.yarn.nodes import NodeBook
from treadle.model.jobs import AskSpec, RunState
from treadle.model.resources import Resources, check_resources

ANYWHERE: Final = "*"

Counts: TypeAlias = dict[str, int]


def translate(
    core: Cluster, book: NodeBook, job: Job, partition: str | None, requests: Sequence[pb.ResourceRequest], seen: int
) -> tuple[AskSpec, ...]:
    """`seen` is the newest grant that the master knows. Its counts still include those after it."""
    if not requests:
        return ()
    groups: dict[AskKey, tuple[Resources, list[pb.ResourceRequest]]] = {}
    alike: dict[tuple[int, int, bytes], list[pb.ResourceRequest]] = {}
    for request in requests:  # There may be one for each of thousands of hosts.
        terms = request.priority.priority, request.allocation_request_id, request.capability.SerializeToString()
        alike.setdefault(terms, []).append(request)
    require_between("The number of asks", len(alike), 0, MOST_ASKS)
    for (priority, request_id, _), members in alike.items():
        check_resources(asked := from_resource(members[0].capability))
        label = next((named for request in members if (named := request.node_label_expression.strip())), partition)
        size = task_size(core, job.queue, partition_of(job.queue, label), asked)
        # YARN serves the lowest priority first, and the core the highest.
        groups.setdefault(ask_key(-priority, request_id, size), (size, []))[1].extend(members)
    unseen: dict[AskKey, list[Run]] = {}
    for run in takewhile(lambda run: run.id > seen, reversed(job.runs.values())):
        if run.state is RunState.GRANTED:
            unseen.setdefault(ask_key(run.priority, run.request_id, run.size), []).append(run)
    return tuple(
        _merged(book, job, partition, key, size, changed, unseen.get(key, []))
        for key, (size, changed) in groups.items()
    )


def _merged(
    book: NodeBook,
    job: Job,
    partition: str | None,
    key: AskKey,
    size: Resources,
    changed: list[pb.ResourceRequest],
    unseen: list[Run],
) -> AskSpec:
    count, strict = 0, False
    nodes: Counts = {}
    racks: Counts = {}
    if (old := job.asks.get(key)) is not None:
        spec = old.spec()
        count, strict, partition = spec.count, spec.strict, spec.partition
        nodes, racks = dict(spec.nodes), dict(spec.racks)
    placed = []
    for request in changed:
        if request.resource_name == ANYWHERE:
            count, strict = request.num_containers - len(unseen), not request.relax_locality
            partition = request.node_label_expression.strip() or partition
        else:
            placed.append(request)
    if placed or nodes or racks:
        nodes, racks = _places(book, nodes, racks, strict, placed, unseen)
    return AskSpec(
        count=max(count, 0) if nodes or racks or not strict else 0,
        size=size,
        priority=key[1],
        request_id=key[2],
        nodes=nodes,
        racks=racks,
        strict=strict,
        partition=partition_of(job.queue, partition),
    )


def _places(
    book: NodeBook, nodes: Counts, racks: Counts, strict: bool, changed: list[pb.ResourceRequest], unseen: list[Run]
) -> tuple[Counts, Counts]:
    on_node, in_rack = Counter(run.node.name for run in unseen), Counter(run.node.rack for run in unseen)
    for request in changed:
        name, wanted = request.resource_name, request.num_containers
        if name.startswith("/"):
            rack = book.rack(name)
            # A rack that may not be relaxed to only stands for the hosts that are named in it.
            racks[rack] = wanted - in_rack[rack] if request.relax_locality else 0
        else:
            # Data often lies on hosts that run no agent, and waiting for those would gain nothing.
            members = book.named(name) or ([name] if strict else [])
            nodes |= dict.fromkeys(members, wanted - sum(on_node[member] for member in members))
    nodes, racks = ({name: left for name, left in places.items() if left > 0} for places in (nodes, racks))
    require_between("The number of hosts and racks in an ask", len(nodes) + len(racks), 0, MOST_LIST_LENGTH)
    return nodes, racks


def avoided(book: NodeBook, job: Job, change: pb.ResourceBlacklistRequest) -> tuple[str, ...] | None:
    """The job's new list, if it changes."""
    if not change.blacklist_additions and not change.blacklist_removals:
        return None
    if ANYWHERE in change.blacklist_additions:
        raise RpcError(errors.INVALID_BLACKLIST, "Cannot add * to the blacklist. Name hosts or racks.")
    added, removed = (
        {
            place
            for name in names
            for place in ([book.rack(name)] if name.startswith("/") else book.named(name) or [name])
        }
        for names in (change.blacklist_additions, change.blacklist_removals)
    )
    places = (set(job.avoid) | added) - removed
    if len(places) > MOST_LIST_LENGTH:
        raise RpcError(errors.INVALID_BLACKLIST, f"A blacklist holds at most {MOST_LIST_LENGTH} hosts and racks.")
    return tuple(sorted(places))
