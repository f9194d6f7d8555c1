"""The facts on the map of nodes, and on one node's page."""

import asyncio
import math
from collections import Counter
from itertools import groupby, islice
from typing import Final, NamedTuple

from treadle.core import views
from treadle.core.entities import Node
from treadle.core.lanes import LANE, from_steps
from treadle.manager.console.query import Page, Query
from treadle.manager.gpus import gpu_infos
from treadle.manager.identity import Identity
from treadle.manager.journal import SICK_STATES, EventFilter, node_standing
from treadle.manager.manager import Manager
from treadle.manager.overview import sick_node, survey_nodes
from treadle.manager.permissions import is_admin
from treadle.model.errors import NotFound
from treadle.web import words
from treadle.web.render import address

_MOST_CELLS: Final = 640
_MOST_ROWS: Final = 40
_MOST_GPUS: Final = 40
_MOST_JOBS: Final = 100
_RACK: Final = "rack:"
_GROUPS: Final = {"up": ("up",), "sick": SICK_STATES, "drained": ("draining", "drained")}


class _Cell(NamedTuple):
    name: str
    link: str
    state: str
    load: float
    tone: str
    tip: str


async def node_map(manager: Manager, who: Identity, query: Query) -> Page:
    counts, state, text = survey_nodes(manager.core)[0], query.choice("state", _GROUPS), query.text("q").lower()
    nodes = list(manager.core.nodes.values())
    if state:
        nodes = [node for node in nodes if node_standing(node) in _GROUPS[state]]
    if text.startswith(_RACK):  # Exactly, or rack-1 would bring rack-10 with it.
        nodes = [node for node in nodes if node.rack.lower() == text.removeprefix(_RACK)]
    elif text:
        nodes = [node for node in nodes if text in f"{node.name} {node.rack} {node.pool.name}".lower()]
    await asyncio.sleep(0)
    nodes.sort(key=lambda node: (len(node.rack), node.rack, len(node.name), node.name))  # So n9 is before n10.
    await asyncio.sleep(0)
    core = manager.core
    known = core.lanes.unpack(sum(pool.known for pool in core.pools.values()))
    resource, window = query.resource(known), query.window(len(nodes), _MOST_CELLS)
    shown = nodes[window.first : window.end]
    rows = [*islice((node for node in nodes if not node.open), _MOST_ROWS), *(node for node in shown if node.open)]
    gpus = gpu_infos(manager, list(islice((node for node in shown if node.devices), _MOST_GPUS + 1)))
    tabs = [(name, name.capitalize(), sum(counts.get(each, 0) for each in group)) for name, group in _GROUPS.items()]
    values = {
        "any_nodes": bool(core.nodes),
        "state": state,
        "states": [("", "All", len(core.nodes)), *tabs],
        "resource": resource,
        "resources": list(known),
        "window": window,
        "racks": [
            (rack, [_cell(node, resource) for node in members]) for rack, members in groupby(shown, lambda n: n.rack)
        ],
        "rows": [
            (views.node_info(core, node), node_standing(node), _sickness(node), node) for node in rows[:_MOST_ROWS]
        ],
        "gpus": gpus[:_MOST_GPUS],
        "more_gpus": len(gpus) > _MOST_GPUS,
        "admin": is_admin(core, who),
    }
    return Page("Nodes", "nodes", values)


def _sickness(node: Node) -> str | None:
    return sick_node(node).text if node_standing(node) in SICK_STATES else None


def _cell(node: Node, resource: str) -> _Cell:
    shift, state = node.lanes.shifts[resource], node_standing(node)
    used, total = (from_steps(resource, packed >> shift & LANE) for packed in (node.used, node.total))
    load = min(used / total, 1) if total else 0
    amounts = f"{words.resource_name(resource)}: {words.amount(used, resource)} of {words.amount(total, resource)}"
    tone = f"load{math.ceil(load * 4)}" if state == "up" else state
    return _Cell(node.name, address("nodes", node.name), state, load, tone, f"{node.name}: {state}\n{amounts}")


async def one_node(manager: Manager, who: Identity, query: Query) -> Page:
    core, name = manager.core, query.parts[1]
    if (node := core.nodes.get(name)) is None:
        raise NotFound(f"There is no node {name[:200]!r}.")
    values = {
        "node": views.node_info(core, node),
        "live": node,
        "standing": node_standing(node),
        "sickness": _sickness(node),
        "jobs": Counter(run.job for run in node.runs.values()).most_common(_MOST_JOBS),
        "gpus": gpu_infos(manager, [node])[:_MOST_GPUS],
        "events": manager.commits.monitor.journal.page(EventFilter(node=name), None, 8).events[::-1],
        "admin": is_admin(core, who),
    }
    return Page(name, "node", values)
