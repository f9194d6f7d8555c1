"""Clears a reservation's room for the jobs that wait in it, from one grace before its start.

Free room comes first, then what others have borrowed. If neither will do, the reservation's own nodes always do: the
planner left it room there, and whatever has been put in that room since gives way.
"""

from collections.abc import Iterator
from typing import Final

from treadle.core import scheduler
from treadle.core.accounts import Account, QueueShare, Stake, Tier
from treadle.core.booked_gates import NotYet
from treadle.core.claims import replan
from treadle.core.demand import drop_claim
from treadle.core.diary import FIRM, Booking, in_whole_gpus, standing_of
from treadle.core.entities import Ask, Claim, Hold, Node, Run
from treadle.core.gates import SizeLimit
from treadle.core.grounds import Ground, headroom
from treadle.core.placement import find, suits
from treadle.core.preemption import carry_out
from treadle.core.rights import Rights
from treadle.core.state import State
from treadle.core.trial import Trial, Verdict, Victim

_MOST_SHAPES: Final = 32


def schedule(state: State, steps: int) -> bool:
    """The pass, for a cluster with reservations at hand. Those about to start go first, or their room would be lent."""
    if _review(state, started=False) or scheduler.run(state, steps):
        return True
    return _review(state, started=True) or scheduler.schedule(state, steps)


def _review(state: State, started: bool) -> bool:
    """Of the reservations that have started, or of those that are about to. True if it has promised room to an ask."""
    for booking in state.diary.due:
        if booking.open != started:
            continue
        leaf = state.queues[booking.path].shares[booking.record.partition]
        if not (leaf.waiting or leaf.claimed):
            continue
        scheduler.catch_up(state)
        gates, leaf.gates = leaf.gates, tuple(gate for gate in leaf.gates if not isinstance(gate, NotYet))
        if leaf.gates != gates:
            leaf.loosen()
        acted = any(_clear_for(state, booking, ask, claim) for ask, claim in _within_booking(leaf))
        leaf.gates = gates
        if acted:
            return True
    return False


def _within_booking(leaf: QueueShare) -> Iterator[tuple[Ask, Claim | None]]:
    lanes, shapes = leaf.pool.lanes, leaf.pool.shapes
    room, booked = headroom(leaf, leaf.guarantee), lanes.present(leaf.guarantee)
    for claim in list(leaf.claims):
        if claim.shape.demand & booked and lanes.fits(claim.shape.demand, room):
            yield claim.ask, claim
    mask = shapes.within(shapes.wanted & ~shapes.patient, room) if leaf.waiting else 0
    for _ in range(_MOST_SHAPES):
        if not mask or (ask := leaf.first(mask)) is None:
            return
        mask ^= ask.shape.bit
        if ask.shape.demand & booked:
            yield ask, None


def _clear_for(state: State, booking: Booking, ask: Ask, claim: Claim | None) -> bool:
    rights = Rights(state, ask.stake, ask.shape.demand, [Ground.GUARANTEE])
    own = _OnItsNodes(state, ask, claim, rights, booking).run()
    verdict = own
    if own is None or own.victims:
        only_borrowers = own is not None and all(rights[each.runs[0].stake.tier] for each in own.victims)
        verdict = _elsewhere(state, ask, claim, rights, preempts=not only_borrowers)
        if verdict is None or (own is not None and _on_booked_nodes(state, booking, verdict)):
            verdict = own
    if verdict is None:
        return False
    for node in verdict.places if verdict is own else ():
        for other in [hold.claim for hold in node.holds if hold.claim.promised and _gives_way(hold.claim)]:
            drop_claim(state, other)
    carry_out(state, ask, claim, verdict)
    for account in ask.stake.leaf.path if verdict is own else ():
        for other in _giving_way_in(account):
            if any(isinstance(gate, SizeLimit) and _overdrawn(gate, ask) for gate in account.gates):
                drop_claim(state, other)
    return True


def _on_booked_nodes(state: State, booking: Booking, verdict: Verdict) -> bool:
    """There it could keep another reservation out of its own room, or be preempted for it."""
    until = booking.until + state.scheduler.grace
    return any(node.calendar and node.calendar.booked.peak(state.now, until) for node in verdict.places)


def _overdrawn(gate: SizeLimit, ask: Ask) -> bool:
    return bool(gate.short_by(gate.account.firm - ask.shape.demand, ask.shape.demand))


def _giving_way_in(account: Account) -> list[Claim]:
    """The promises to others that a reservation may undo to get its part of this account's limit, newest first."""
    limited = account.promised and any(isinstance(gate, SizeLimit) for gate in account.gates)
    promised = reversed(account.pool.promised) if limited else ()
    return [claim for claim in promised if _gives_way(claim) and account in claim.ask.stake.accounts]


def _elsewhere(state: State, ask: Ask, claim: Claim | None, rights: Rights, preempts: bool) -> Verdict | None:
    """On free room or, if it `preempts`, on borrowed room."""
    if ask.stake.pool.unplanned:
        replan(state, ask.stake.pool)
    ask.stake.pool.take_in_gains(state.now + state.scheduler.grace)
    nodes, verdict = find(state, ask), None
    if nodes and all(node.pool is ask.stake.pool for node in nodes):
        verdict = _OnTheseNodes(state, ask, claim, rights, nodes).run()
    if verdict is None and preempts:
        verdict = Trial(state, ask, claim, rights).run()
    return None if verdict and verdict.victims and state.scheduler.preemption_report_only else verdict


def _gives_way(claim: Claim) -> bool:
    booking = claim.ask.job.queue.booking
    return booking is None or not booking.due


class _OnTheseNodes(Trial):
    """They have room, but the limits may not."""

    def __init__(self, state: State, ask: Ask, claim: Claim | None, rights: Rights, nodes: list[Node]) -> None:
        super().__init__(state, ask, claim, rights)
        self.nodes = nodes

    def _options(self) -> list[Node]:
        return list(dict.fromkeys(self.nodes))


class _AnyOtherQueue(Rights):
    def __init__(self, state: State, stake: Stake, demand: int) -> None:
        super().__init__(state, stake, demand, [])

    def __missing__(self, tier: Tier) -> tuple[Ground, list[QueueShare]] | None:
        return None if tier.leaf is self.stake.leaf else (Ground.RESERVATION, [])


class _OnItsNodes(Trial):
    def __init__(self, state: State, ask: Ask, claim: Claim | None, ordinary: Rights, booking: Booking) -> None:
        super().__init__(state, ask, claim, _AnyOtherQueue(state, ask.stake, ask.shape.demand))
        self.ordinary, self.booking = ordinary, booking
        self.clearing: Node | None = None  # None while it frees limits.
        for account in ask.stake.leaf.path:
            self.freed[account] = sum(each.shape.demand for each in _giving_way_in(account))

    def _options(self) -> list[Node]:
        due, nodes = self.booking.due, self.pool.nodes
        if self.form.members > 1:
            return [nodes[name] for name in due if name in nodes and self._may_use(nodes[name])]
        for _ in range(len(due)):
            name = next(iter(due))
            if name in nodes and self._may_use(nodes[name]) and self._clear(nodes[name], 1):
                return [nodes[name]]
            due[name] = due.pop(name)  # Full nodes go last, so that each task finds its own at once.
        return []

    def _may_use(self, node: Node) -> bool:
        named = self.pinned is None or node.name in self.pinned
        return named and node.name in self.booking.due and suits(node, self.form)

    def _promises_on(self, node: Node) -> list[Hold]:
        return [hold for hold in node.holds if hold.claim.promised and not _gives_way(hold.claim)]

    def _clear(self, node: Node, count: int) -> bool:
        self.clearing = node
        cleared = super()._clear(node, count)
        self.clearing = None
        return cleared

    def _is_ripe(self, run: Run) -> bool:
        return True

    def _rank(self, run: Run) -> int:
        """Borrowers go first. The last three kinds are in the way only if terms have changed since they started."""
        leaf, lanes = run.stake.leaf, self.state.lanes
        if leaf.queue.booking in self.state.diary.due:
            return 4 if lanes.fits(leaf.firm & lanes.present(leaf.guarantee), leaf.guarantee) else 2
        if standing_of(self.state, run.job) == FIRM:
            return 5 if run.job.spec.no_preempt else 3
        return int(self.ordinary[run.stake.tier] is None)

    def _take(self, victim: Victim) -> bool:
        return self._intrudes(victim) and super()._take(victim)

    def _intrudes(self, victim: Victim) -> bool:
        lanes, node, other = self.state.lanes, self.clearing, victim.runs[0].job.queue.booking
        if node is None:
            leaf = victim.runs[0].stake.leaf
            return other is None or not lanes.fits(leaf.firm - self.freed.get(leaf, 0), sum(other.due.values()))
        leaf = self.ask.stake.leaf
        staying = [run for run in node.runs.values() if run.outcome is None and run not in self.gone]
        foreign = sum(in_whole_gpus(run.held) for run in staying if run.stake.leaf is not leaf)
        for hold in node.holds:
            if hold.claim.promised and not _gives_way(hold.claim) and hold.claim.ask.stake.leaf is not leaf:
                foreign += hold.amount
        seats = self.booking.due[node.name]
        excess = lanes.present(lanes.minus(foreign + seats, node.total)) & lanes.present(seats)
        if other is not None:
            held = sum(run.held for run in staying if run.job.queue.booking is other)
            excess &= lanes.present(lanes.minus(held, other.due.get(node.name, 0)))
        return any(run.held & excess for run in victim.runs if run.node is node)
