"""The Standard Workload Format of the Parallel Workloads Archive, version 2.2."""

import re
from functools import partial
from typing import Final

from treadle.model.errors import Invalid
from treadle.model.jobs import JobSpec
from treadle.model.nodes import NodeSpec
from treadle.model.resources import CPUS, MEMORY, Resources
from treadle.sim.entries import MOST_NODES
from treadle.sim.traces.tables import Table, split_lines
from treadle.sim.traces.trace import NEVER_RAN, Skip, Trace

_FIELDS: Final = 18
_MOST_HEADER_LINES: Final = 2000
_PARTIAL_RUNS: Final = (2, 3, 4)
_CANCELLED: Final = 5
_COMMENT: Final = re.compile(r'[\s,"]*[;#]')
_NUMERIC: Final = re.compile(r"\s*[-\u2212(]?\d[-\d.,eE+) \u00a0\u202f']*")


def read(lines: list[str]) -> Trace | None:
    for index, line in enumerate(lines[:_MOST_HEADER_LINES]):
        for separator in "\t;, " if len(line) < 100_000 and not _is_comment(line) else "":
            _, cells = next(split_lines([line], separator), (0, []))
            if len(fields := _fields(cells)) >= _FIELDS and all(map(_NUMERIC.fullmatch, fields[:_FIELDS])):
                first = next(at for at, text in enumerate(lines) if at == index or _is_broken_row(text))
                return _read(lines, first, separator)
    return None


def _is_comment(line: str) -> bool:
    """Between semicolons, a row that begins with an empty cell looks like one."""
    return bool(_COMMENT.match(line)) and not re.match(r";+\d+;", line)


def _is_broken_row(line: str) -> bool:
    """Before the first whole row, what is mostly numbers is no title."""
    numbers = [bool(_NUMERIC.fullmatch(field)) for field in re.findall(r"[^\s,;]+", line)]
    return not _is_comment(line) and sum(numbers) > max(len(numbers) * 0.8, 2)


def _fields(cells: list[str]) -> list[str]:
    """A spreadsheet makes an empty cell of the blanks that begin a line."""
    return [field for cell in cells if (field := cell.strip())]


def _read(lines: list[str], first: int, separator: str) -> Trace:
    trace = Trace("SWF")
    rows = split_lines(["" if _is_comment(line) else line for line in lines[first:]], separator)
    table = Table([], [(first + 1 + index, cells) for index, cells in rows], separator)
    _machine(trace, "".join(lines[:first]))
    return trace.read(table.rows, partial(_job, trace, table))


def _machine(trace: Trace, header: str) -> None:
    found = (re.search(rf"\b{key}\W*?:[^\w\n-]*(\d{{1,9}})", header, re.I) for key in ("MaxNodes", "MaxProcs"))
    nodes, processors = (int(match[1]) if match else 0 for match in found)
    processors = processors or nodes
    if not processors:
        return
    nodes = min(nodes, processors) or 1
    if nodes > MOST_NODES:
        raise Invalid(f"Its header gives {nodes:,} nodes, and at most {MOST_NODES:,} are simulated. Lower MaxNodes.")
    each, larger = divmod(processors, nodes)
    trace.nodes = [NodeSpec(name=f"n{index + 1}", total={CPUS: each + (index < larger)}) for index in range(nodes)]
    trace.nodes_from = "as the header gives"


def _job(trace: Trace, table: Table, cells: list[str]) -> None:
    fields = cells if table.separator == " " else _fields(cells)
    if len(fields) < _FIELDS:
        raise Skip(f"it has fewer than {_FIELDS} fields")
    numbers = [number for field in fields[:11] if (number := table.number(field)) is not None]
    if len(numbers) < 11:
        raise Skip("one of its fields is not a number")
    job, at, wait, ran, allocated, _, used_kib, requested, limit, asked_kib, status = numbers
    processors = int(allocated if allocated > 0 else requested)
    if status in _PARTIAL_RUNS:
        raise Skip("it is one part of a job that has a line of its own")
    if ran < 0 or (status == _CANCELLED and not ran):
        raise Skip(NEVER_RAN if status == _CANCELLED else "its run time is unknown")
    if processors <= 0:
        raise Skip("its number of processors is unknown")
    user, group, _, queue = (_known(table, field) for field in fields[11:15])
    memory = (asked_kib if asked_kib > 0 else used_kib) * 1024
    if len(fields) > _FIELDS + 1 and fields[_FIELDS].startswith("{"):
        # The Alea simulator's dialect: bytes for the whole job, and after the CPUs' ids, the queue's name.
        memory, queue = asked_kib / processors, next((field for field in fields[_FIELDS:] if field[0].isalpha()), "")
    size: Resources = {CPUS: 1, MEMORY: int(memory)} if memory > 0 else {CPUS: 1}
    if limit <= 0:
        trace.counted["asked for no time, and were given their run time as their limit"] += 1
    spec = JobSpec(
        name=str(job),
        queue=queue or None,
        size=size,
        tasks=processors,
        gang=processors > 1,
        time_limit=trace.limit_for(limit, ran) if limit > 0 else max(ran, 1),
    )
    trace.add(spec, at, ran, user=user and f"user{user}", groups=(f"group{group}",) if group else (), wait=wait)


def _known(table: Table, field: str) -> str:
    number = table.number(field)
    return field if number is None else "" if number < 0 else str(number)
