"""When a node whose agent is away is given up.

Its time is counted in spans, each of which begins when the last is seen to be over. So however long the manager is
frozen or held up, that costs a node one span at most.
"""

from typing import Final

from treadle.core.entities import Node
from treadle.core.state import State
from treadle.model.nodes import NodeState

SPANS: Final = 20
LARGE_CLUSTER: Final = 10


def count(state: State, node: Node, sign: int) -> None:
    """Drained nodes are left out, since they are often switched off together."""
    if node.counts():
        state.nodes_expected += sign
        state.nodes_silent += sign * (node.state is NodeState.AWAY)


def is_paused(state: State) -> bool:
    """So many at once points to the network, and their tasks probably run on."""
    return state.nodes_expected >= LARGE_CLUSTER and 3 * state.nodes_silent >= state.nodes_expected


def is_spared(state: State, node: Node) -> bool:
    return node.state is NodeState.AWAY and not node.drained and is_paused(state)


def pause_notice(state: State) -> str | None:
    if not is_paused(state):
        return None
    return (
        f"Expiry is paused: {state.nodes_silent} of {state.nodes_expected} nodes are silent at once, so their tasks "
        "are taken to run on. Check the network, and give up those that are gone with `treadle node remove`."
    )


def follow(state: State, node: Node) -> None:
    """After each change of the node, which may also end a pause."""
    state.nodes_spared.pop(node, None)
    if node.state is not NodeState.AWAY:
        node.deadline, node.silent_spans = None, 0
    elif node.deadline is None:
        _begin_span(state, node)
    if state.nodes_spared and not is_paused(state):
        for spared in state.nodes_spared:
            _begin_span(state, spared)
        state.nodes_spared.clear()


def has_expired(state: State, node: Node) -> bool:
    """Call it at the end of each span."""
    if is_spared(state, node):
        state.nodes_spared[node] = None
        return False
    node.silent_spans += 1
    if node.silent_spans < SPANS:
        _begin_span(state, node)
    return node.silent_spans >= SPANS


def _begin_span(state: State, node: Node) -> None:
    state.timers.set(node, state.now + state.scheduler.node_timeout / SPANS)
