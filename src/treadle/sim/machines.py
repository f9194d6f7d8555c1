"""Machines described on the command line, or in a file that it names."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain

from treadle.config.files import parse_toml
from treadle.config.kinds import Reading
from treadle.model.errors import Invalid
from treadle.model.nodes import NodeSpec
from treadle.sim.entries import MOST_NODES, NODE
from treadle.sim.scenario import NodePlan
from treadle.sim.traces import alibaba, keyed, rumen, sls
from treadle.sim.traces.documents import documents, is_json
from treadle.sim.traces.files import as_text, is_toml, lines_of, naming, read_data
from treadle.sim.traces.tables import Cells, Table, find_table
from treadle.sim.traces.trace import Skip


def parse_machines(texts: Sequence[str]) -> list[NodeSpec]:
    return [plan.spec for plan in read_machines(texts)]


def read_machines(texts: Sequence[str]) -> list[NodePlan]:
    """Each is a file, or COUNTxSPEC such as `100xcpus=8,memory=32G,partition=gpu`. Any other key is a resource."""
    nodes: list[NodePlan] = []
    for number, text in enumerate(texts, 1):
        if os.path.exists(text):
            nodes += _from_file(text)
            continue
        match = re.fullmatch(r"\s*(\d{1,9})\s*[xX]((?:[^=,]+=[^=,]+(?:,|$))+)", text)
        if not match:
            raise Invalid(f"--nodes {text!r} is not COUNTxSPEC, nor a file. Write it like 100xcpus=8,memory=32G.")
        pairs = {key.strip(): value.strip() for key, value in re.findall(r"([^=,]+)=([^=,]+)", match[2])}
        labels = {key: pairs.pop(key) for key in ("rack", "partition") if key in pairs}
        nodes += _plans([{"name": f"n{number}-", "count": int(match[1]), "resources": pairs} | labels], "--nodes")
    if len(nodes) > MOST_NODES:
        raise Invalid(f"--nodes gives {len(nodes):,} nodes. Give at most {MOST_NODES:,}.")
    for name, count in Counter(node.spec.name for node in nodes).items():
        if count > 1:
            raise Invalid(f"--nodes gives {count} nodes named {name}. Give each its own name.")
    return nodes


def _plans(entries: Iterable[object], source: str, numbered: bool = False) -> list[NodePlan]:
    reading = Reading(bare_seconds=True)
    nodes: list[NodePlan] = []
    for number, entry in enumerate(entries, 1):
        nodes += NODE.try_read(entry, f"node[{number}]" if numbered else "", reading) or ()
        if len(nodes) > MOST_NODES:
            break
    reading.raise_any(source)
    if not nodes:
        raise Invalid(f"{source} gives no node. Give at least one.")
    return nodes


def _from_file(path: str) -> list[NodePlan]:
    data = read_data(path)
    if is_toml(data):
        entries = parse_toml(data, path).get("node", [])
    else:
        with naming(path):
            entries = list(_entries(as_text(data)))
    return _plans(entries if isinstance(entries, list) else [entries], path, numbered=True)


def _entries(text: str) -> Iterable[object]:
    if is_json(text):
        rest = documents(text)
        if sls.is_node_list(first := next(rest)):
            return sls.node_entries(chain([first], rest))
        if rumen.is_topology(first):
            return rumen.node_entries(first)
    elif table := alibaba.node_list(lines := lines_of(text)):
        return _rows(table, partial(alibaba.node_entry, table))
    elif table := find_table(lines, partial(keyed.is_header, keyed.keys_by_column(NODE))):
        return _rows(table, keyed.Keyed(table, NODE, "node").entry)
    raise Invalid(
        "This is not a list of machines. Give a file with [[node]] entries, a CSV with their keys as columns, "
        "or the nodes of SLS, Rumen or Alibaba."
    )


def _rows(table: Table, entry: Callable[[Cells], object]) -> Iterator[object]:
    """A cluster that silently lacked a node would give wrong results, so no row is left out."""
    for line, row in table.rows:
        try:
            yield entry(table.named(row))
        except Skip as skip:
            raise Invalid(f"line {line}: {skip}. Mend the row, or remove it.") from None
