"""Asks and claims entering and leaving the lines, and the slots that jobs hold."""

from __future__ import annotations

import math
from bisect import insort
from functools import reduce

from treadle.core import past_use
from treadle.core.accounts import Account, Stake, Tier, UserShare
from treadle.core.entities import Ask, Claim, Hold, Job, Node
from treadle.core.entitlements import equip_user
from treadle.core.locality import where_now
from treadle.core.pool import Pool
from treadle.core.shapes import Form
from treadle.core.state import State
from treadle.model.jobs import JobState


def stake_in(state: State, job: Job, pool: Pool) -> Stake:
    stake = job.stakes.get(pool.name)
    if stake is None:
        leaf = job.queue.shares[pool.name]
        user = leaf.users.get(job.user)
        if user is None:
            past = state.past.get((job.queue.path, job.user, pool.name), past_use.NO_USE)
            user = leaf.users[job.user] = UserShare(leaf, job.user, state.next_serial(), past)
            if leaf.equipped_for is not None:  # Or all its users are about to be.
                equip_user(state, user)
        kind = (job.priority, job.spec.no_preempt)
        tier = leaf.tiers.get(kind) or leaf.tiers.setdefault(kind, Tier(leaf, *kind))
        stake = job.stakes[pool.name] = Stake(job, user, tier)
        user.stakes[stake] = tier.stakes[stake] = None
        if job.spec.no_preempt and not leaf.has_no_preempt:
            leaf.has_no_preempt = True
            pool.stale[leaf] = None
    return stake


def drop_stakes(state: State, job: Job) -> None:
    """For a job that holds nothing and asks for nothing. It leaves no cycle, so the collector is not needed."""
    for stake in job.stakes.values():
        user, tier, leaf = stake.user, stake.tier, stake.leaf
        del user.stakes[stake], tier.stakes[stake]
        stake.accounts = []
        if not user.stakes:
            del leaf.users[user.name]
            user.gates = ()
            past_use.keep(state, user)
        if not tier.stakes:
            del leaf.tiers[tier.priority, tier.no_preempt]
    job.stakes = {}


def open_ask(state: State, ask: Ask) -> Ask:
    """Gives a new ask, whose fields are set, its shape. It asks for nothing until it has a count."""
    _take_shape(ask, _form(state, ask))
    for run in ask.grows or ():
        run.node.growing[ask] = None
    if ask.grows is not None:
        ask.stake.pool.reconsider(ask.shape.bit)  # Gains on its nodes were not watched until now.
    return ask


def close_ask(state: State, ask: Ask) -> None:
    set_count(state, ask, 0)
    ask.deadline = None
    ask.stake.pool.shapes.release(ask.shape)
    for run in ask.grows or ():
        run.node.growing.pop(ask, None)


def _form(state: State, ask: Ask) -> Form:
    job = ask.job
    where, patient = where_now(state, ask)
    # A master never backfills: its tasks have no time limit, so they could not follow it.
    timed = job.time_limit is not None and ask.grows is None and job.spec.master is None
    return Form(
        size=state.lanes.pack(ask.size),
        where=where,
        members=ask.members,
        one_per_node=job.spec.one_per_node and ask.members > 1,
        duration=job.time_limit or math.inf if timed else math.inf,
        opens_job=not job.has_slot,
        master=ask.master,
        task_size=job.task_size if ask.master else 0,
        no_preempt=job.spec.no_preempt,
        patient=patient,
    )


def _take_shape(ask: Ask, form: Form) -> None:
    pool = ask.stake.pool
    ask.shape, new = pool.shapes.acquire(form)
    if new:
        pool.reconsider(ask.shape.bit)
        pool.unclaimable ^= pool.unclaimable & ask.shape.bit


def reshape(state: State, ask: Ask) -> None:
    """After a change to anything that its form depends on."""
    form = _form(state, ask)
    if form == ask.shape.form:
        return
    if ask.claims and form._replace(opens_job=False) != ask.shape.form._replace(opens_job=False):
        for claim in ask.claims.copy():
            drop_claim(state, claim)
        reshape(state, ask)
        return
    pool, old = ask.stake.pool, ask.shape
    _take_shape(ask, form)
    if ask.grows is not None:
        pool.reconsider(ask.shape.bit)
    if ask.in_line:
        _count_waiting(pool, ask, 1)
        old.waiting -= 1
        if not old.waiting:
            pool.shapes.wanted ^= old.bit
        ask.stake.announce(ask.shape.bit)
    pool.shapes.release(old)


def _count_waiting(pool: Pool, ask: Ask, change: int) -> None:
    shape = ask.shape
    shape.waiting += change
    if shape.waiting == (change > 0):
        pool.shapes.wanted ^= shape.bit
    pool.restless = True


def set_count(state: State, ask: Ask, count: int) -> None:
    ask.count = count
    if count and ask.shape.form.opens_job == ask.job.has_slot:
        reshape(state, ask)
    if ask.job.seated or (not ask.job.has_slot and state.scheduler.slots_by_arrival):
        state.to_seat[ask.job] = None
    while len(ask.claims) > count:
        drop_claim(state, max(ask.claims, key=lambda claim: claim.key))
    if (count > len(ask.claims)) != ask.in_line:
        _enter_line(ask) if not ask.in_line else _leave_line(ask)


def _ask_order(ask: Ask) -> tuple[bool, int, int, float]:
    return (ask.grows is None, -ask.priority, ask.request_id, ask.since)


def _enter_line(ask: Ask) -> None:
    stake = ask.stake
    ask.in_line = True
    insort(stake.asks, ask, key=_ask_order)
    stake.tier.asks[ask] = None
    _count_waiting(stake.pool, ask, 1)
    for account in stake.accounts:
        account.waiting += 1
    branch: Account = stake
    while (parent := branch.parent) is not None and branch.home is None:
        parent.add(branch, branch.rank())
        branch = parent
    _after_line_change(stake)
    stake.announce(ask.shape.bit)
    if stake.pool.contested:
        stake.pool.urgent[stake.leaf] = None


def _leave_line(ask: Ask) -> None:
    stake = ask.stake
    ask.in_line = False
    stake.asks.remove(ask)
    del stake.tier.asks[ask]
    _count_waiting(stake.pool, ask, -1)
    for account in stake.accounts:
        account.waiting -= 1
        if not account.waiting:
            account.offer = 0
            if account.parent is not None and account.home is not None:
                account.parent.remove(account)
    _after_line_change(stake)


def _after_line_change(stake: Stake) -> None:
    if stake.leaf.queue.merges_users:
        stake.user.refile()
    if stake.leaf.crowd is not None:
        stake.leaf.crowd.recount(stake.user)


def line_up_again(stakes: list[Stake]) -> None:
    """After their queue's order has changed."""
    asks = [ask for stake in stakes for ask in stake.asks]
    for ask in asks:
        _leave_line(ask)
    for stake in stakes:
        stake.follow_queue()
    for ask in asks:
        _enter_line(ask)


def settle_slot(state: State, job: Job) -> None:
    """A job holds a slot while it runs, unless all its tasks rest, and while it has a claim."""
    job.seated = job.seated and job.state is JobState.WAITING
    wanted = job.seated or job.claims > 0 or (job.state is JobState.RUNNING and not 0 < job.resting == len(job.runs))
    if wanted == job.has_slot:
        return
    job.has_slot = wanted
    for tally in job.tallies:
        tally.slots += 1 if wanted else -1
        if not wanted and tally.parked:
            for account in tally.parked:
                account.wake()
            tally.parked.clear()
    for ask in job.all_asks():
        if ask.count:  # Most of the others never ask again, and a new shape is dear.
            reshape(state, ask)
        if (crowd := ask.stake.leaf.crowd) is not None:
            crowd.recount(ask.stake.user)  # Its user may now wait for nothing but a slot.
    for pool in state.pool_order:
        for crowd in list(pool.crowds_at_gates):
            crowd.review()


def count_master(stake: Stake, size: int, sign: int) -> None:
    lanes, task_size = stake.pool.lanes, stake.job.task_size
    for account in stake.accounts:
        account.masters += sign * size
        sizes = account.task_sizes = account.task_sizes or {}
        if masters := sizes.pop(task_size, 0) + sign:
            sizes[task_size] = masters
            account.task_size = lanes.most(account.task_size, task_size)
        else:
            account.task_size = reduce(lanes.most, sizes, 0)
    if stake.leaf.crowd is not None:
        stake.leaf.crowd.review()


def add_claim(state: State, ask: Ask, places: dict[Node, int], promised: bool) -> Claim:
    job, stake, pool = ask.job, ask.stake, ask.stake.pool
    job.claims += 1
    settle_slot(state, job)
    claim = Claim(ask, promised)
    claim.shape.holders += 1
    ask.claims.append(claim)
    pool.claim_line.add(claim, (not promised, 0, state.next_serial()))
    claim.announce(claim.offer)
    if promised:
        pool.promised[claim] = None
    else:
        pool.ordinary[claim] = stake.leaf.claims[claim] = None
    for node, count in places.items():
        add_hold(claim, node, count)
    _count_claim(claim, 1)
    stake.charge(claim.shape.demand, 0, state.next_serial())
    set_count(state, ask, ask.count)
    if ask.master:
        pool.masters_claims[claim] = None
    pool.make_due(claim)
    return claim


def lift_claim(claim: Claim) -> None:
    """Leaves its ask's place in line and its job's slot to the caller."""
    ask, pool = claim.ask, claim.ask.stake.pool
    ask.claims.remove(claim)
    ask.job.claims -= 1
    pool.claim_line.remove(claim)
    for claims in (pool.ordinary, pool.promised, pool.masters_claims, ask.stake.leaf.claims):
        claims.pop(claim, None)
    pool.strike_due(claim)
    unpark(pool, claim)
    claim.worst = None
    for hold in list(claim.holds.values()):
        remove_hold(hold)
    _count_claim(claim, -1)
    ask.stake.refund(claim.shape.demand, 0)
    pool.shapes.release(claim.shape)


def unpark(pool: Pool, claim: Claim) -> None:
    if (account := claim.limited_by) is not None:
        claim.limited_by = None
        del pool.over_limit[account][claim]
        if not pool.over_limit[account]:
            del pool.over_limit[account]


def drop_claim(state: State, claim: Claim) -> None:
    ask = claim.ask
    lift_claim(claim)
    if ask.count > len(ask.claims) and not ask.in_line:
        _enter_line(ask)
    settle_slot(state, ask.job)


def _count_claim(claim: Claim, sign: int) -> None:
    amount = sign * claim.shape.demand
    for account in claim.ask.stake.accounts:
        if claim.promised:
            account.promised += amount
        else:
            account.claimed += amount
    if claim.ask.master:
        count_master(claim.ask.stake, claim.shape.demand, sign)


def add_hold(claim: Claim, node: Node, count: int) -> None:
    node.pool.held_nodes += not node.holds
    hold = claim.holds[node] = Hold(claim, node, count)
    node.holds.append(hold)
    if claim.promised and claim.ask.master:
        # Tasks are killed for it, so no other master may count on the room that it will take.
        node.pool.count_master(node, claim.shape.size, claim.shape.form.task_size, 1)
        node.pool.review_masters()
    node.pool.touch(node)


def remove_hold(hold: Hold) -> None:
    node = hold.node
    del hold.claim.holds[node]
    node.holds.remove(hold)
    if hold.claim.promised and hold.claim.ask.master:
        node.pool.count_master(node, hold.claim.shape.size, hold.claim.shape.form.task_size, -1)
        node.pool.wake_masters()
    node.pool.held_nodes -= not node.holds
    node.pool.unclaimable = 0
    node.pool.touch(node)
    node.pool.gain(node)
