"""Why a job waits: the first check that stops its neediest ask, with that check's numbers."""

import math
from collections import Counter
from itertools import accumulate, islice
from typing import Final, NamedTuple

from treadle.core import booked_views
from treadle.core.accounts import Stake
from treadle.core.claims import copies_when_empty, outlook, through_gates
from treadle.core.entities import Ask, Claim, Job, Node, Run
from treadle.core.grounds import Ground, headroom
from treadle.core.lanes import GPU_SHIFT, LANE
from treadle.core.placement import crowds_out_tasks, is_barred, named_nodes, unsuitable
from treadle.core.pool import Bar, Pool
from treadle.core.shapes import Form, Where
from treadle.core.state import State
from treadle.model.errors import did_you_mean, listed
from treadle.model.jobs import JobState
from treadle.model.nodes import DEFAULT_PARTITION, NodeState
from treadle.model.resources import format_resources
from treadle.model.units import format_duration
from treadle.model.views import Refusal

_TESTS: Final = {
    "down": ("down or away", None),
    "drained": ("drained", "treadle node resume"),
    "excluded": ("kept out by the settings", "allowed_nodes or excluded_nodes"),
    "only": ("not among the nodes that it must use", "--only"),
    "avoid": ("on its avoid list", "--avoid"),
    "require": ("without {}", "--require"),
    "account": ("able to run only another user's tasks", "the agent's --shared-account, or running it as root"),
    "rpc": ("closed to YARN applications", "the agent's --hadoop-listen"),
    "node_manager": ("run by Hadoop's NodeManager, for YARN applications alone", "treadle agent, in its place"),
    "root": ("closed to root's jobs", "the agent's --allow-root"),
}
_LARGE: Final = 200  # Nodes.
_MOST_LOOKED_AT: Final = 32  # Nodes or jobs, to name one that is in the way.


class Census(NamedTuple):
    """The nodes of a partition, as asks with one `Where` see them."""

    failed: Counter[str]
    usable: list[Node]
    rooms: Counter[int]  # These two count the usable nodes.
    totals: Counter[int]
    claimed: list[Node]
    unfit: list[Node]
    withholding: int


def why(state: State, job: Job, brief: bool = False) -> Refusal | None:
    """None if it waits for nothing. If `brief`, a large partition that is merely full is not counted node by node."""
    asks = [ask for ask in job.all_asks() if ask.count]
    if job.ending is not None:
        return None
    if not asks:
        return _without_asks(state, job)
    ask = max(asks, key=lambda ask: (ask.grows is not None, ask.priority, -ask.request_id))
    if state.diary.bookings and (booked := booked_views.refusal(state, ask)):
        return booked
    if ask.claims:
        return _claimed(state, min(ask.claims, key=lambda claim: claim.key))
    for gate in ask.stake.all_gates():
        if not gate.passes(ask.shape.bit):
            return gate.refusal(ask.shape)
    return _no_node(state, ask, brief)


def _without_asks(state: State, job: Job) -> Refusal | None:
    spec = job.spec
    if job.state is JobState.SUSPENDED:
        return Refusal(kind="suspended", text="It is suspended.", until="it is resumed", setting="treadle resume")
    if job.held:
        return Refusal(
            kind="held", text="It is held, so no task starts.", until="it is released", setting="treadle release"
        )
    if job.waiting_for:
        text = f"It waits for job{'s' * (len(job.waiting_for) > 1)} {listed(map(str, job.waiting_for))} to end."
        details = {"jobs": job.waiting_for[:100]}
        return Refusal(
            kind="after", text=text, until="they end", setting="--after", details=details, ahead=job.waiting_for[0]
        )
    if job.deadline is not None and (job.cooling or not job.runs) and not (spec.master and spec.master.unmanaged):
        text = f"Its command could not be started, and is tried again in {_seconds(job.deadline - state.now)}."
        return Refusal(kind="back_off", text=text, until="the pause ends", setting="--retries")
    if spec.master is None and not spec.gang and (job.again or job.next_task < spec.tasks):
        text = f"It runs {len(job.runs)} tasks, which is its max_parallel."
        return Refusal(kind="max_parallel", text=text, until="one of them ends", setting="--max-parallel")
    if job.state is JobState.WAITING:
        return Refusal(kind="master", text="Its master has not asked for any task.", until="the master asks")
    return None


def _seconds(seconds: float) -> str:
    return format_duration(math.ceil(max(seconds, 0)))


def _needs(state: State, ask: Ask) -> str:
    size = format_resources(state.lanes.unpack(ask.shape.size))
    if ask.grows is not None:
        return f"{size} more for each of its tasks to go on"
    return (
        f"{ask.members} tasks of {size} at once"
        if ask.members > 1
        else f"{size} for its master"
        if ask.master
        else size
    )


def _claimed(state: State, claim: Claim) -> Refusal:
    nodes = [node.name for node in claim.holds]
    runs = [run for node in claim.holds for run in node.runs.values() if run.job is not claim.ask.job]
    details = {"nodes": nodes[:100], "start": claim.start if claim.start < math.inf else None}
    room = f"{_needs(state, claim.ask)} on {listed(nodes)}"
    if claim.promised:
        leaving = [run for run in runs if run.outcome is not None]
        within = f", within {_seconds(max(run.ends_at for run in leaving) - state.now)}" if leaving else ""
        text = f"Preemption is under way: it gets {room} when the tasks given notice have left{within}."
        return Refusal(kind="preemption", text=text, until="they leave", setting="scheduler.grace", details=details)
    holders = [run for node, hold in claim.holds.items() for run in _holders(node, claim.ask, hold.count)]
    last = _last_to_leave(holders, claim.start)
    when = f"in {_seconds(claim.start - state.now)} at the latest" if claim.start < math.inf else "as tasks there end"
    behind = f", behind job {_named(last.job)}" if last else ""
    text = f"It has claimed {room}{behind}; the room comes free {when}. {claim.ask.verdict}"
    return Refusal(
        kind="claim", text=text.strip(), until="the room is free", details=details, ahead=last.job.id if last else None
    )


def _holders(node: Node, ask: Ask, count: int) -> list[Run]:
    """Other jobs' runs that hold what it lacks there."""
    lanes, size = node.lanes, ask.shape.size
    if node.copies(size, count) == count:
        return []
    short = lanes.present(lanes.minus(size * count, node.room)) or LANE << GPU_SHIFT
    return [run for run in node.runs.values() if run.job is not ask.job and run.held & short]


def _last_to_leave(runs: list[Run], start: float) -> Run | None:
    return max((run for run in runs if run.ends_at <= start), key=lambda run: (run.ends_at, run.id), default=None)


def _named(job: Job) -> str:
    return f"{job.id} ({job.spec.name})" if job.spec.name else str(job.id)


def _census(state: State, pool: Pool, where: Where) -> Census:
    census: Census | None = state.explained.get((pool, where))
    if census is None:
        failed: Counter[str] = Counter()
        usable, unfit = [], []
        pinned = [state.nodes[name] for name, _ in where.pinned or ()]
        nodes = pinned or (list(pool.nodes.values()) if where.only is None else named_nodes(pool, where.only))
        if not pinned and len(nodes) < len(pool.nodes):
            failed["only"] = len(pool.nodes) - len(nodes)
        for node in nodes:
            test = None if pinned else unsuitable(node, where) or ("drained" if node.drained else None)
            test = "excluded" if test == "drained" and not node.changes.drained else test
            if test := test or (None if node.state is NodeState.UP else "down"):
                failed[test] += 1
            elif node.spec.condition.unfit:
                unfit.append(node)
            else:
                usable.append(node)
        rooms, totals = Counter([node.room for node in usable]), Counter([node.total for node in usable])
        claimed = [node for node in usable if node.holds]
        withholding = sum([bool(node.withheld) for node in usable])
        census = state.explained[pool, where] = Census(failed, usable, rooms, totals, claimed, unfit, withholding)
    return census


def _nodes_would_do(state: State, pool: Pool, form: Form) -> bool:
    where = form.where
    if form.master or where.pinned is not None:
        return False
    nodes = pool.nodes.values() if where.only is None else named_nodes(pool, where.only)
    seats = (_seats(form, node.total) for node in nodes if node.open and not unsuitable(node, where))
    return any(so_far >= form.members for so_far in accumulate(seats))


def _seats(form: Form, total: int) -> int:
    return copies_when_empty(form.size, total, 1 if form.one_per_node else form.members)


def _too_few_nodes(state: State, ask: Ask, census: Census, place: str) -> Refusal | None:
    """For a gang that the nodes which it may use could not hold even if they were empty."""
    pool, form = ask.stake.pool, ask.shape.form
    lenders = () if form.no_preempt else pool.lenders
    censuses = [census, *(_census(state, lender, form.where) for lender in lenders)]
    seats = sum(_seats(form, total) * count for each in censuses for total, count in each.totals.items())
    if seats >= form.members:
        return None
    counts = _failed_tests(ask, census)
    small = sum(count for total, count in census.totals.items() if not _seats(form, total))
    counts |= {test: count for test, count in (("too small", small), ("unfit", len(census.unfit))) if count}
    apart, total = ", one to a node" * form.one_per_node, len(pool.nodes)
    text = f"It needs {_needs(state, ask)}{apart}, but the nodes that it may use could hold {seats} even if empty."
    return Refusal(
        kind="no_suitable_node",
        text=f"{text} {_of_nodes(total, place, counts)}" if counts else text,
        until="more suitable nodes are up",
        setting=_first_setting(census) or "fewer or smaller tasks",
        details={"size": state.lanes.unpack(form.size), "nodes": total, "failed": counts},
    )


def _failed_tests(ask: Ask, census: Census) -> dict[str, int]:
    required = ", ".join(f"{key}={values}" for key, values in ask.job.spec.require.items())
    return {_TESTS[test][0].format(required): count for test, count in census.failed.items()}


def _of_nodes(total: int, place: str, counts: dict[str, int]) -> str:
    return f"Of {total} node{'s' * (total != 1)}{place}: {', '.join(f'{n} {test}' for test, n in counts.items())}."


def _first_setting(census: Census) -> str | None:
    return next((setting for test, _ in census.failed.most_common() if (setting := _TESTS[test][1])), None)


def _no_node(state: State, ask: Ask, brief: bool) -> Refusal:
    pool, form, lanes = ask.stake.pool, ask.shape.form, state.lanes
    if "up" not in state.explained:
        state.explained["up"] = any(node.state is NodeState.UP for node in state.nodes.values())
    if not state.explained["up"]:
        known = f": all {len(state.nodes)} are down or away" if state.nodes else " yet"
        return Refusal(
            kind="no_nodes", text=f"There are no live nodes{known}.", until="a node joins", setting="treadle agent"
        )
    if not pool.nodes and form.where.pinned is None:
        nearest = did_you_mean(pool.name, [name for name, each in state.pools.items() if each.nodes])
        text = f"No node is in partition '{pool.name}': no node has that label.{nearest}"
        return Refusal(
            kind="no_partition", text=text, until="a node gets that label", setting="--partition, or treadle node label"
        )
    if form.patient and ask.deadline is not None:
        places = listed(sorted(form.where.only or ()))
        text = f"It waits {_seconds(ask.deadline - state.now)} more for room on {places}, which it prefers."
        return Refusal(
            kind="locality", text=text, until="room frees there, or the wait ends", setting="scheduler.locality_wait"
        )
    if brief and len(pool.nodes) > _LARGE and _nodes_would_do(state, pool, form):
        return Refusal(kind="no_room", text=f"It needs {_needs(state, ask)}, and there is no room.", until="tasks end")
    census = _census(state, pool, form.where)
    counts = _failed_tests(ask, census)
    for name, shift in lanes.shifts.items():
        wanted = form.size >> shift & LANE
        if wanted and (short := sum([count for room, count in census.rooms.items() if room >> shift & LANE < wanted])):
            most = lanes.unpack(max([room & LANE << shift for room in census.rooms]), 1 << shift)
            all_short = short == len(census.usable)
            counts[f"short of {name}" + (f" (at most {format_resources(most)} free)" if all_short else "")] = short
    claimed = [node for node in census.claimed if lanes.fits(form.size, node.room)]
    if claimed:
        counts["claimed by others"] = len(claimed)
    if census.unfit:
        counts["unfit"] = len(census.unfit)
    if form.size >> GPU_SHIFT & LANE and census.withholding:
        counts["with GPUs that are faulty or that other processes hold (see `treadle nodes --gpus`)"] = (
            census.withholding
        )
    total = len(census.usable) + census.failed.total() + len(census.unfit)
    place = "" if pool.name == DEFAULT_PARTITION else f" in partition {pool.name}"
    nodes = _of_nodes(total, place, counts)
    details = {"size": lanes.unpack(form.size), "nodes": total, "failed": counts}
    if not any(lanes.fits(form.size, each) for each in census.totals):
        if unfit := next((node for node in census.unfit if lanes.fits(form.size, node.total)), None):
            text = f"Node {unfit.name} takes no new tasks: it is {unfit.spec.condition.unfit}."
            text += f" {nodes}" * (total > 1)
            return Refusal(kind="unfit_node", text=text, until="that passes", details=details)
        text = f"No node that it may use can hold {_needs(state, ask)}. {nodes}"
        if census.totals:
            largest = max(census.totals, key=lambda each: (-lanes.minus(form.size, each), each))
            text += f" The largest has {format_resources(lanes.unpack(largest & lanes.present(form.size), form.size))}."
        setting = _first_setting(census) or "the task's size"
        return Refusal(
            kind="no_suitable_node", text=text, until="a suitable node is up", setting=setting, details=details
        )
    if form.members > 1 and ask.grows is None and (too_few := _too_few_nodes(state, ask, census, place)):
        return too_few
    crowds, barred = _as_master(state, pool, form, census) if form.master else (False, False)
    if crowds:
        text = "One more master would leave no node with room for the masters' own tasks."
        return Refusal(kind="task_room", text=text, until="another master ends", setting="the master's size")
    if barred and pool.bar:
        return _barred(pool.bar)
    ahead, in_the_way = _in_the_way(state, ask, census, claimed)
    setting, standing = _remedy(state, ask, bool(claimed))
    sentences = [
        f"It needs {_needs(state, ask)}, and there is no room.",
        nodes if counts else f"Its {total} nodes hold fewer than that.",
        in_the_way,
        standing,
        ask.verdict,
    ]
    return Refusal(
        kind="no_room",
        text=" ".join(filter(None, sentences)),
        until="tasks end",
        setting=setting,
        details=details,
        ahead=ahead.id if ahead else None,
    )


def _as_master(state: State, pool: Pool, form: Form, census: Census) -> tuple[bool, bool]:
    """Whether some node with room refuses it for the sake of masters' tasks, and whether one is barred."""
    key = (pool, form.where, form.size, form.task_size)
    if key not in state.explained:
        roomy = [node for node in census.usable if state.lanes.fits(form.size, node.room)]
        state.explained[key] = any(crowds_out_tasks(node, form) for node in roomy), any(map(is_barred, roomy))
    found: tuple[bool, bool] = state.explained[key]
    return found


def _barred(bar: Bar) -> Refusal:
    job, nodes = bar.ask.job, [node.name for node in bar.nodes]
    text = f"Job {_named(job)} is ahead of it, and needs the room of the masters on {listed(nodes)}."
    return Refusal(
        kind="barred",
        text=f"{text} No new master starts there meanwhile.",
        until="those masters end",
        setting="--priority, or more nodes",
        details={"nodes": nodes[:100]},
        ahead=job.id,
    )


def _in_the_way(state: State, ask: Ask, census: Census, claimed: list[Node]) -> tuple[Job | None, str]:
    if claimed:
        job = claimed[0].holds[0].claim.ask.job
        return job, "" if job is ask.job else f"Job {_named(job)} has claimed room."
    if ahead := _ahead(ask.stake):
        return ahead, f"Job {_named(ahead)} is ahead of it."
    size, options = ask.shape.size, []
    for node in islice((node for node in census.usable if node.lanes.fits(size, node.total)), _MOST_LOOKED_AT):
        if holders := _holders(node, ask, 1):
            options.append((outlook(node, size, 1, state.now), node.serial, holders))
    if not options:
        return None, ""
    (start, _), _, holders = min(options)
    run = _last_to_leave(holders, start) or holders[0]
    limit = f", for {_seconds(run.ends_at - state.now)} more at most" if run.ends_at < math.inf else ""
    return run.job, f"It is behind job {_named(run.job)}, which holds room on {run.node.name}{limit}."


def _remedy(state: State, ask: Ask, claimed: bool) -> tuple[str, str]:
    """The setting that would help, and what keeps its queue from taking room back."""
    if claimed:
        return "a --time-limit short enough to end before that claim starts", ""
    leaf, lanes, demand = ask.stake.leaf, state.lanes, ask.shape.demand
    path, judged = leaf.queue.path, lanes.present(leaf.guarantee) & lanes.present(demand)
    if not state.guarantees_stated or not (leaf.pool.root.used - leaf.used) & lanes.present(demand):
        return "a smaller size, or more nodes", ""
    if not judged:
        return f"guarantee of queue {path}", ""
    held, guarantee = (format_resources(lanes.unpack(each & judged, judged)) for each in (leaf.firm, leaf.guarantee))
    standing = f"Queue {path} holds {held} against a guarantee of {guarantee}"
    if not lanes.fits(demand, headroom(leaf, leaf.guarantee)):
        return f"guarantee of queue {path}", f"{standing}, so this would be borrowed."
    if not state.scheduler.preemption:
        return "scheduler.preemption", f"{standing}, but preemption is off."
    wait = leaf.queue.settings.reclaim_after or 0
    if wait and (left := leaf.short_since.get(Ground.GUARANTEE, state.now) + wait - state.now) > 0:
        when = f"may preempt in {_seconds(left)}" if left < math.inf else "never preempts"
        return f"reclaim_after of queue {path}", f"{standing}, and {when}."
    return "a smaller size, or preemptible of the queues that hold the room", f"{standing}."


def _ahead(stake: Stake) -> Job | None:
    """A job that its limits hold back is not ahead."""
    before = stake.parent.before(stake) if stake.parent else None
    for _ in range(_MOST_LOOKED_AT):
        if not isinstance(before, Stake) or stake.parent is None:
            break
        if any(through_gates(ask) for ask in before.asks[:_MOST_LOOKED_AT]):
            return before.job
        before = stake.parent.before(before)
    first = stake.pool.root.first(stake.pool.shapes.wanted)
    return first.job if first is not None and first.job is not stake.job else None
