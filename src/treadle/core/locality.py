"""Where an ask may go now: its preferred nodes, then their racks, then anywhere.

The waits run from when the ask began, and no grant restarts them, so one busy node cannot serialise a job.
"""

from collections import Counter
from collections.abc import Collection

from treadle.core.diary import standing_of
from treadle.core.entities import Ask, Node
from treadle.core.shapes import Where
from treadle.core.state import State
from treadle.model.jobs import JobSpec


def where_of(state: State, spec: JobSpec, user: str, avoid: tuple[str, ...] = ()) -> Where:
    return Where(
        only=frozenset(spec.only) if spec.only else None,
        avoid=frozenset(spec.avoid + avoid),
        require=tuple(
            (key, frozenset(value.strip() for value in values.split("|")))
            for key, values in sorted(spec.require.items())
        ),
        account=user if user in state.accounts_named else "",
        by_rpc=spec.master is not None and spec.master.must_finish,
    )


def where_now(state: State, ask: Ask) -> tuple[Where, bool]:
    """Also says whether it will widen, and sets the ask's deadline for that."""
    if ask.grows is not None:
        return Where(pinned=tuple(Counter(run.node.name for run in ask.grows).items())), False
    where = where_of(state, ask.job.spec, ask.job.user, ask.job.avoid)
    if state.diary.in_use:
        where = where._replace(standing=standing_of(state, ask.job))
    if ask.strict:
        return _narrowed(where, {*ask.nodes, *ask.racks}), False
    if ask.nodes or ask.racks:
        # Tasks beyond those that want a place have nothing to wait for.
        tasks, until = max(ask.wanted, 1) * ask.members, ask.since
        on_nodes = sum(ask.nodes.values())
        stages = [(set(ask.nodes), on_nodes), (preferred_racks(state, ask), max(on_nodes, sum(ask.racks.values())))]
        for names, wanted in stages:
            if names:
                until += state.scheduler.locality_wait
                if state.now < until and wanted >= tasks:
                    if ask.deadline != until:
                        state.timers.set(ask, until)
                    return _narrowed(where, names), True
    ask.deadline = None
    return where, False


def may_narrow(state: State, ask: Ask) -> bool:
    """Whether its preferred places could still bound where it goes. Working that out costs a step for each."""
    return ask.strict or ask.shape.form.patient or state.now < ask.since + 2 * state.scheduler.locality_wait


def _narrowed(where: Where, names: set[str]) -> Where:
    return where._replace(only=frozenset(names), also_in=where.only)


def is_named(node: Node, names: Collection[str]) -> bool:
    return node.name in names or node.rack in names


def preferred_racks(state: State, ask: Ask) -> set[str]:
    return {*ask.racks, *(state.nodes[name].rack for name in ask.nodes if name in state.nodes)}


def count_down(ask: Ask, node: Node) -> None:
    for wanted, name in ((ask.nodes, node.name), (ask.racks, node.rack)):
        if wanted.get(name, 0) > 1:
            wanted[name] -= 1
        else:
            wanted.pop(name, None)
