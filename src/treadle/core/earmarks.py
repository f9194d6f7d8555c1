"""In a queue with aging, keeps part of a full limit for the neediest ask, so that smaller ones cannot starve it.

It is to a limit what a claim is to a node, but it holds no room, so other queues lose nothing by it.
"""

from treadle.core.accounts import Account
from treadle.core.claims import seats_in_time
from treadle.core.entities import Ask
from treadle.core.gates import SizeLimit
from treadle.core.placement import suits
from treadle.core.pool import Earmark, Pool


def set_aside(pool: Pool, next_ask: Ask) -> bool:
    """Called before `next_ask` is granted. True if a needier ask now has what it would have taken."""
    shapes = pool.shapes
    for account in (next_ask.stake.leaf, next_ask.stake.user):
        for gate in account.gates if account not in pool.earmarks else ():
            if isinstance(gate, SizeLimit):
                refused = shapes.wanted ^ shapes.wanted & (gate.passes(shapes.wanted) | shapes.patient)
                while refused and (ask := _first_without(gate, refused, next_ask)) is not None:
                    if _could_start(ask):
                        pool.earmarks[account] = Earmark(ask, ask.count - len(ask.claims))
                        _wake(pool)
                        return True
                    refused ^= ask.shape.bit
    return False


def _first_without(gate: SizeLimit, refused: int, next_ask: Ask) -> Ask | None:
    """The first ask of these shapes that would be ahead of `next_ask` but for the gate."""
    account = gate.account
    gates, account.gates = account.gates, tuple(other for other in account.gates if other is not gate)
    account.loosen()
    ask = account.first(refused | next_ask.shape.bit)
    account.gates = gates
    return None if ask is next_ask else ask


def _could_start(ask: Ask) -> bool:
    """Once the runs that end by themselves have. Waiting for any other could keep out the work that it waits for."""
    stake, shape = ask.stake, ask.shape
    nodes = [node for pool in (stake.pool, *stake.pool.lenders) for node in pool.nodes.values()]
    lasting = [run for node in nodes for run in node.lasting]
    for account in stake.accounts:
        for gate in account.gates:
            if isinstance(gate, SizeLimit):
                if gate.short_by(sum(run.held for run in lasting if account in run.stake.accounts), shape.demand):
                    return False
            elif not gate.passes(shape.bit):
                return False
    if ask.grows is not None:
        return all(suits(run.node, shape.form) for run in ask.grows)
    missing, most = ask.members, 1 if shape.form.one_per_node else ask.members
    for node in stake.pool.nodes.values():
        missing -= seats_in_time(node, shape.size, most) if suits(node, shape.form) else 0
        if missing <= 0:
            return True
    return False


def lift_used(pool: Pool) -> bool:
    """Each is good for one grant or claim. True if one has gone."""
    for account, (ask, wanted) in pool.earmarks.items():
        if not ask.in_line or ask.count - len(ask.claims) < wanted or not ask.job.queue.aging:
            _lift(pool, account)
            return True
    return False


def lift_hopeless(pool: Pool) -> bool:
    """Before a pass rests. True if one has gone."""
    hopeless = [account for account, earmark in pool.earmarks.items() if not _could_start(earmark.ask)]
    for account in hopeless:
        _lift(pool, account)
    return bool(hopeless)


def _lift(pool: Pool, account: Account) -> None:
    _wake(pool)
    del pool.earmarks[account]


def _wake(pool: Pool) -> None:
    for account in pool.earmarks:
        account.loosen()
