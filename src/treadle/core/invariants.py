"""Recounts from the runs, claims and asks all that the core caches."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import inf

from treadle.core.accounts import Account, Stake
from treadle.core.entities import Node
from treadle.core.entitlements import refresh_queues
from treadle.core.lanes import GPU_SHIFT, LANE, WHOLE
from treadle.core.line import Branch, Line
from treadle.core.pool import Pool
from treadle.core.queues import Tally
from treadle.core.runs import holding
from treadle.core.state import State
from treadle.model.jobs import ENDED_STATES, MASTER_TASK, JobState, RunState
from treadle.model.nodes import NodeState


class InvariantBroken(Exception):
    """A fault in Treadle, never in its input."""


def _same(what: str, cached: object, counted: object) -> None:
    if cached != counted:
        raise InvariantBroken(f"{what} is recorded as {cached!r}, but counts as {counted!r}")


def check(state: State) -> None:
    refresh_queues(state)
    for node in state.nodes.values():
        _check_node(state, node)
    for pool in state.pool_order:
        _check_pool(state, pool)
    _check_jobs(state)
    _check_accounts(state)


def _check_node(state: State, node: Node) -> None:
    runs, name = list(node.runs.values()), f"Node {node.name}'s"
    _same(f"{name} use", node.used, sum(run.held for run in runs))
    _same(f"{name} free room", node.free, state.lanes.minus(node.total, node.used))
    _same(f"{name} leaving use", node.leaving, sum(run.held for run in runs if run.state is RunState.STOPPING))
    coming = sum(hold.claim.shape.size for hold in node.holds if hold.claim.promised and hold.claim.ask.master)
    _same(f"{name} masters", node.masters, coming + sum(run.held for run in runs if run.task == MASTER_TASK))
    _same(f"{name} runs while down", node.state is NodeState.DOWN and bool(runs), False)
    paused = {run for run in runs if run.state in (RunState.RESTING, RunState.SUSPENDED)}
    masters = {run for run in runs if run.task == MASTER_TASK and run.state is RunState.RUNNING}
    _same(f"{name} lasting runs", set(node.lasting), paused | masters)
    tiers: Counter[object] = Counter()
    devices = [0] * len(node.devices)
    for run in runs:
        _same(f"{name} run {run.id}", (state.runs.get(run.id), run.node), (run, node))
        tiers[run.stake.tier] += run.held
        gpus = run.held >> GPU_SHIFT & LANE
        _same(f"The devices of run {run.id}", len(run.gpus), -(-gpus // WHOLE))
        for device in run.gpus:
            devices[device] += min(gpus, WHOLE)
    _same(f"{name} use by tier", +Counter(node.use_by_tier()), +tiers)
    _same(f"{name} devices", node.devices, devices)
    _same(f"{name} shared device beyond its size", max(devices, default=0) > WHOLE, False)
    _same(
        f"{name} ordinary claim among others",
        len(node.holds) > 1 and not all(h.claim.promised for h in node.holds),
        False,
    )
    for hold in node.holds:
        _same(f"{name} hold", (hold.claim.holds.get(node), hold.claim in hold.claim.ask.claims), (hold, True))


def _check_pool(state: State, pool: Pool) -> None:
    nodes, name = [node for node in state.nodes.values() if node.pool is pool], f"Partition {pool.name}'s"
    _same(f"{name} nodes", set(pool.nodes.values()), set(nodes))
    _same(f"{name} known total", pool.known, sum(node.total for node in nodes))
    _same(f"{name} total", pool.total, sum(n.total for n in nodes if n.state is not NodeState.DOWN and not n.drained))
    _same(f"{name} free room", pool.free, sum(node.free for node in nodes if node.open))
    _same(f"{name} held nodes", pool.held_nodes, sum(bool(node.holds) for node in nodes))
    runs = [run for node in nodes for run in node.runs.values()]
    _same(f"{name} timed runs", pool.timed_runs, sum(run.ends_at < inf for run in runs))
    mastered = [run.job for run in runs if run.task == MASTER_TASK]
    mastered += [claim.ask.job for claim in pool.promised if claim.ask.master]
    _same(f"{name} masters", pool.task_sizes, Counter(job.task_size for job in mastered))
    asks = [ask for job in state.jobs.values() for ask in job.all_asks() if ask.stake.pool is pool]
    claims = [claim for ask in asks for claim in ask.claims]
    _same(f"{name} claims", {*pool.ordinary, *pool.promised}, set(claims))
    _same(f"{name} line of claims", set(_members(pool.claim_line)), set(claims))
    holders = Counter([ask.shape for ask in asks] + [claim.shape for claim in claims])
    waiting = Counter(ask.shape for ask in asks if ask.in_line)
    for shape in pool.shapes.by_index:
        _same(f"{name} shape {shape.form}", (shape.holders, shape.waiting), (holders[shape], waiting[shape]))
    _same(f"{name} wanted shapes", pool.shapes.wanted, sum(shape.bit for shape in waiting))
    for claim in claims:
        _same(f"A claim of job {claim.ask.job.id}", sum(hold.count for hold in claim.holds.values()), claim.ask.members)


def _check_jobs(state: State) -> None:
    counts: defaultdict[Tally, Counter[str]] = defaultdict(Counter)
    for job in state.jobs.values():
        name, runs, spec = f"Job {job.id}'s", list(job.runs.values()), job.spec
        _same(f"{name} queue", (state.queues.get(job.queue.path), job.queue.jobs.get(job.id)), (job.queue, job))
        _same(f"{name} end", job.state in ENDED_STATES or (job.ending is not None and not runs), False)
        _same(f"{name} runs while it waits", job.state is JobState.WAITING and bool(runs), False)
        _same(f"{name} resting runs", job.resting, sum(run.state is RunState.RESTING for run in runs))
        _same(f"{name} claims", job.claims, sum(len(ask.claims) for ask in job.all_asks()))
        active = job.state is JobState.RUNNING and not 0 < job.resting == len(runs)
        _same(f"{name} slot", job.has_slot, active or job.claims > 0 or job.seated)
        if spec.master is None and not spec.gang and job.ending is None:
            accounted = len(runs) + job.succeeded + job.failed + len(job.again or ()) + len(job.cooling)
            _same(f"{name} started tasks", job.next_task, accounted)
        for run in runs:
            _same(f"The node of run {run.id}", run.node.runs.get(run.id), run)
            _same(f"The stake of run {run.id}", job.stakes.get(run.partition), run.stake)
            if run.state is not RunState.STOPPING:
                _same(f"What run {run.id} holds", run.held, holding(state, run))
        for ask in job.all_asks():
            _same(f"{name} ask in line", (ask.in_line, ask in ask.stake.asks), (ask.count > len(ask.claims),) * 2)
            if ask.count:
                _same(f"{name} need of a slot", ask.shape.form.opens_job, not job.has_slot)
        for tally in job.tallies:
            counts[tally].update(
                jobs=1,
                waiting=job.state is JobState.WAITING and not job.held,
                running=job.state is JobState.RUNNING,
                suspended=job.state is JobState.SUSPENDED,
                held=job.held,
                slots=job.has_slot,
            )
    _same("The number of runs", len(state.runs), sum(len(job.runs) for job in state.jobs.values()))
    for whose, tally in [*state.user_tallies.items(), *((path, queue.tally) for path, queue in state.queues.items())]:
        for field in ("jobs", "waiting", "running", "suspended", "held", "slots"):
            _same(f"The count of {field} for {whose}", getattr(tally, field), counts[tally][field])


def _check_accounts(state: State) -> None:
    counts: defaultdict[Account, Counter[str]] = defaultdict(Counter)
    stakes = [stake for job in state.jobs.values() for stake in job.stakes.values()]

    def add(stake: Stake, **amounts: int) -> None:
        for account in stake.accounts:
            counts[account].update(amounts)

    for run in state.runs.values():
        leaving, master = run.state is RunState.STOPPING, run.task == MASTER_TASK
        add(run.stake, used=run.held, runs=1, leaving=run.held * leaving, masters=run.held * master)
        add(run.stake, lasting=run.held * (run in run.node.lasting))
    for job in state.jobs.values():
        for ask in job.all_asks():
            add(ask.stake, waiting=ask.in_line)
            for claim in ask.claims:
                demand, kind = claim.shape.demand, "promised" if claim.promised else "claimed"
                add(ask.stake, used=demand, masters=demand * ask.master, **{kind: demand})
    shares = [(path, share) for path, queue in state.queues.items() for share in queue.shares.values()]
    accounts: list[tuple[str, Account]] = [(f"queue {path}", share) for path, share in shares]
    accounts += [(f"user {user.name} in {path}", user) for path, share in shares for user in share.users.values()]
    accounts += [(f"job {stake.job.id}", stake) for stake in stakes]
    for path, share in shares:
        ordinary = [claim for claim in share.pool.ordinary if claim.ask.stake.leaf is share] if share.users else []
        _same(f"The claims of queue {path}", list(share.claims), ordinary)
    for name, account in accounts:
        for field in ("used", "claimed", "promised", "leaving", "masters", "lasting", "runs", "waiting"):
            _same(f"`{field}` of {name}", getattr(account, field), counts[account][field])
        members = list(_members(account))
        _same(f"The line of {name}", [each.key for each in members], sorted(each.key for each in members))
        if account.home is not None:
            _same(f"The place of {name}", account.key, account.rank())
        if not isinstance(account, Stake):
            beneath = sum(each.waiting for each in members if isinstance(each, Account))
            _same(f"The asks in the line of {name}", beneath, account.waiting if members else 0)
    for stake in stakes:
        _same(f"Job {stake.job.id}'s place in line", stake.home is not None, stake.waiting > 0)


def _members(line: Line) -> Iterator[Branch]:
    for member in line.members:
        _same("A member's home", member.home, line)
        if line.nested and isinstance(member, Line):
            yield from _members(member)
        else:
            yield member
