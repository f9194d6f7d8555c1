"""Keeps part of a full limit for the neediest ask, so that smaller ones cannot starve it.

It is to a limit what a claim is to a node, but it holds no room, so other queues lose nothing by it.
"""

from collections.abc import Iterable
from itertools import takewhile
from typing import Final

from treadle.core.accounts import Account
from treadle.core.claims import seats_in_time
from treadle.core.entities import Ask, Node
from treadle.core.gates import SizeLimit
from treadle.core.placement import named_nodes, suits
from treadle.core.pool import Earmark, Pool

_PATIENCE: Final = 3600.0  # Without aging: the least that an ask waits,
_BETWEEN_LOOKS: Final = 60.0  # and how often one limit is looked at.


def set_aside(pool: Pool, next_ask: Ask, now: float) -> bool:
    """Called before `next_ask` is granted. True if a needier ask now has what it would have taken."""
    shapes, aging = pool.shapes, next_ask.job.queue.aging
    for account in (next_ask.stake.leaf, next_ask.stake.user):
        if not aging:
            if now < account.next_look:
                continue
            account.next_look = now + _BETWEEN_LOOKS
        for gate in account.gates if account not in pool.earmarks else ():
            if isinstance(gate, SizeLimit):
                refused = shapes.wanted ^ shapes.wanted & (gate.passes(shapes.wanted) | shapes.patient)
                while refused and (ask := _first_without(gate, refused, next_ask)) is not None:
                    nodes: list[Node] = []
                    if (aging or _is_starved(gate, ask, now)) and _could_start(ask, nodes):
                        pool.earmarks[account] = Earmark(ask, ask.count - len(ask.claims), nodes)
                        _wake(pool)
                        return True
                    refused ^= ask.shape.bit if aging else refused
    return False


def _first_without(gate: SizeLimit, refused: int, next_ask: Ask) -> Ask | None:
    """The first ask of these shapes that would be ahead of `next_ask` but for the gate."""
    account = gate.account
    gates, account.gates = account.gates, tuple(other for other in account.gates if other is not gate)
    account.loosen()
    ask = account.first(refused | next_ask.shape.bit)
    account.gates = gates
    return None if ask is next_ask else ask


def _is_starved(gate: SizeLimit, ask: Ask, now: float) -> bool:
    """It has waited long, and only for tasks that began after it. Others may never end, and the limit would idle."""
    if now < ask.since + _PATIENCE:
        return False
    held, users = 0, ask.stake.leaf.users.values() if gate.account is ask.stake.leaf else [ask.stake.user]
    for stake in (stake for user in users for stake in user.stakes):
        earlier = takewhile(lambda run: run.started <= ask.since, stake.job.runs.values())
        held += sum(run.held for run in earlier if run.stake is stake)
        if gate.short_by(held, ask.shape.demand):
            return False
    return True


def _could_start(ask: Ask, nodes: list[Node]) -> bool:
    """Once the runs that end by themselves have. Waiting for any other could keep out the work that it waits for.

    `nodes` are tried first, and are left as those where it could.
    """
    stake, shape = ask.stake, ask.shape
    for account in stake.accounts:
        for gate in account.gates:
            if isinstance(gate, SizeLimit):
                if gate.short_by(account.lasting, shape.demand):
                    return False
            elif not gate.passes(shape.bit):
                return False
    if ask.grows is not None:
        return all(suits(run.node, shape.form) for run in ask.grows)
    if _enough_of(nodes, ask):
        return True
    only = shape.form.where.only
    nodes[:] = _enough_of(stake.pool.nodes.values() if only is None else named_nodes(stake.pool, only), ask)
    return bool(nodes)


def _enough_of(nodes: Iterable[Node], ask: Ask) -> list[Node]:
    form, pool = ask.shape.form, ask.stake.pool
    found, missing, most = [], ask.members, 1 if form.one_per_node else ask.members
    for node in nodes:
        if node.pool is pool and (seats := seats_in_time(node, form.size, most)) and suits(node, form):
            found.append(node)
            if (missing := missing - seats) <= 0:
                return found
    return []


def lift_used(pool: Pool) -> bool:
    """Each is good for one grant or claim. True if one has gone."""
    for account, (ask, wanted, _) in pool.earmarks.items():
        if not ask.in_line or ask.count - len(ask.claims) < wanted:
            _lift(pool, account)
            return True
    return False


def lift_hopeless(pool: Pool) -> bool:
    """Before a pass rests. True if one has gone."""
    hopeless = [account for account, earmark in pool.earmarks.items() if not _could_start(earmark.ask, earmark.nodes)]
    for account in hopeless:
        _lift(pool, account)
    return bool(hopeless)


def _lift(pool: Pool, account: Account) -> None:
    _wake(pool)
    del pool.earmarks[account]


def _wake(pool: Pool) -> None:
    for account in pool.earmarks:
        account.loosen()
