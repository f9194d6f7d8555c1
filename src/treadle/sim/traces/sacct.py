"""The output of Slurm's `sacct`: parsable or in columns with its header, or XDMoD's selection without one."""

import math
import re
from itertools import combinations_with_replacement, islice
from typing import Final

from treadle.model.errors import Invalid
from treadle.model.jobs import JobSpec
from treadle.model.resources import CPUS, GPUS, MEMORY, Resources
from treadle.sim.traces.dates import EPOCH_AS_DAYS, Dates
from treadle.sim.traces.tables import MOST_TITLE_LINES, Cells, Table, column_name, find_table, split_lines
from treadle.sim.traces.trace import NEVER_RAN, NOT_ENDED, Skip, Trace

_COMMAND: Final = "sacct -aXP -S START -o JobID,User,Partition,Submit,Start,End,State,NNodes,NCPUS,AllocTRES,Timelimit"
_XDMOD: Final = (
    *("JobID", "JobIDRaw", "Cluster", "Partition", "QOS", "Account", "Group", "GID", "User", "UID", "Submit"),
    *("Eligible", "Start", "End", "Elapsed", "ExitCode", "State", "NNodes", "NCPUS", "ReqCPUS", "ReqMem", "ReqTRES"),
    *("AllocTRES", "Timelimit", "NodeList", "JobName"),
)
_OWN_COLUMNS: Final = {"submit", "elapsed", "elapsedraw", "alloccpus", "ncpus", "alloctres", "reqtres", "nnodes"}
_FREE_TEXT: Final = {"jobname", "constraints", "comment", "admincomment", "systemcomment", "workdir", "submitline"}
_SHAPES: Final = {
    column: re.compile(pattern)
    for pattern, columns in [
        (r"\d[\w.+\[\],%-]*", "jobid jobidraw"),
        (r"[\d.]+[KM]?|", "ncpus nnodes alloccpus reqcpus elapsedraw uid gid"),
        (r"\d.*|Unknown|None", "submit start end elapsed"),
        (r"[A-Z][A-Z_]+\b.*", "state"),
    ]
    for column in columns.split()
}
_UNFINISHED: Final = ("PENDING", "RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING")
_STEP_NAMES: Final = ("batch", "extern")
_PER_CPU_FLAG: Final = 1 << 31  # Some releases print it as part of the megabytes.
_MOST_TRIES: Final = 500
_COUNT: Final = re.compile(r"(\d{1,15}(?:\.\d+)?)([KMGTP]?)([NC]?)\??", re.IGNORECASE)
_TRES: Final = re.compile(r"(?:billing|cpu|mem|node|energy|vmem|pages|\w+/[\w:.-]+)=[\w.]+")
_SPAN: Final = re.compile(r"(?:(\d{1,6})-)?(?:(\d{1,6}):)?(\d{1,6}):(\d\d(?:\.\d+)?)(?: ?([AP])M)?", re.IGNORECASE)


def read(lines: list[str]) -> Trace | None:
    table = _in_columns(lines) or find_table(lines, _is_header) or _from_xdmod(lines)
    if table is None:
        return None
    columns = set(table.columns)
    needed = {
        "Submit": {"submit", "eligible"} & columns,
        "Elapsed, or Start and End": {"elapsed", "elapsedraw"} & columns or {"start", "end"} <= columns,
        "NCPUS": {"ncpus", "alloccpus", "reqcpus", "alloctres", "reqtres"} & columns,
    }
    if missing := [name for name, found in needed.items() if not found]:
        raise Invalid(f"This output of sacct lacks the column {missing[0]}. Make it with: {_COMMAND}")
    reader = _Reader(table)
    return reader.trace.read(table.rows, reader.job)


def _is_header(columns: set[str]) -> bool:
    own = columns & _OWN_COLUMNS
    return len(own) > 1 or bool(own and columns & {"jobid", "jobidraw"})


def _in_columns(lines: list[str]) -> Table | None:
    """Without --parsable, a line of dashes under the header marks the columns."""
    for index, line in enumerate(lines[1:MOST_TITLE_LINES], 1):
        if re.fullmatch(r"-+(?: -+)+\s*", line):
            spans = [slice(*dashes.span()) for dashes in re.finditer("-+", line)]
            headings = [lines[index - 1][span] for span in spans]
            if _is_header(set(map(column_name, headings))):
                rest = enumerate(lines[index + 1 :], index + 2)
                return Table(headings, [(number, [text[span] for span in spans]) for number, text in rest], " ")
    return None


def _from_xdmod(lines: list[str]) -> Table | None:
    for index, line in enumerate(lines[:10]):
        for separator in "|\t;," if len(line) < 100_000 else "":
            quoted = separator != "|" or '"|' in line
            _, cells = next(split_lines([line], separator, quoted), (0, []))
            if len(cells) >= len(_XDMOD) and _fits(dict(zip(map(str.lower, _XDMOD), cells, strict=False))):
                rows = split_lines(lines[index:], separator, quoted)
                return Table(list(_XDMOD), [(index + 1 + row, cells) for row, cells in rows], separator)
    return None


def _fits(cells: Cells) -> bool:
    return all(shape.fullmatch(cells[column].strip()) for column, shape in _SHAPES.items() if column in cells)


def _span(text: str) -> float | None:
    """[days-][hours:]minutes:seconds. A spreadsheet may have taken it for a time of day."""
    if (match := _SPAN.fullmatch(text)) is None:
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[:4])
    if match[5]:
        hours = hours % 12 + 12 * (match[5].upper() == "P")
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def _scaled(text: str, unit: str = "") -> float:
    """Slurm shortens counts, like sizes, by powers of 1024."""
    match = _COUNT.fullmatch(text)
    return float(match[1]) * (1 << 10 * " KMGTP".index((match[2] or unit or " ").upper())) if match else 0.0


def _with_lists_whole(row: list[str]) -> list[str]:
    """With --delimiter=, the commas in TRES and in a list of nodes part cells too. Each TRES names a resource once."""
    joined: list[str] = []
    for cell in row:
        last = joined[-1] if joined else ""
        name = cell.partition("=")[0]
        same_tres = _TRES.fullmatch(cell) and _TRES.match(last) and f",{name}=" not in f",{last}"
        if same_tres or re.search(r"\[[\d,%-]*$", last):
            joined[-1] += f",{cell}"
        else:
            joined.append(cell)
    return joined


class _Reader:
    def __init__(self, table: Table) -> None:
        self.trace, self._table = Trace("sacct"), table
        columns = table.columns
        dated = [index for index, column in enumerate(columns) if column in ("submit", "eligible", "start", "end")]
        self._dates = Dates(cells[index] for _, cells in table.rows for index in dated if index < len(cells))
        self._last_job = ""
        self._resaved = table.separator not in "| "
        self._has_ids = not {"jobid", "jobidraw"}.isdisjoint(columns)
        self._has_no_owners = {"user", "partition"}.isdisjoint(columns)
        self._free = [index for index, column in enumerate(columns) if column in _FREE_TEXT]

    def job(self, row: list[str]) -> None:
        cells = self._cells(row)
        name = cells.get("jobid") or cells.get("jobidraw") or f"job{self.trace.rows}"
        if self._is_step(name, cells):
            raise Skip("it is a step, whose job has a row of its own")
        state = cells.get("state", "").upper()
        began, ended = self._time(cells, "start"), self._time(cells, "end")
        ran = self._run_time(cells, began, ended)
        if state.startswith(_UNFINISHED) or (began is not None and cells.get("end", "").lower() == "unknown"):
            raise Skip(NOT_ENDED)
        unplaced = cells.get("nodelist", "").lower().startswith("none as") or (began is None and "start" in cells)
        if not ran and (unplaced or state.startswith("CANCELLED")):
            raise Skip(NEVER_RAN)
        at = self._time(cells, "submit" if "submit" in self._table.columns else "eligible")
        if at is None:
            raise Skip("its Submit is not a date", repr(cells.get("submit", "")))
        if ran is None:
            raise Skip("its run time is not written as [DD-]HH:MM:SS", repr(cells.get("elapsed", "")))
        nodes, size = self._size(cells)
        minutes = self._table.number(cells.get("timelimitraw", ""))
        limit = 60 * minutes if minutes else self._duration(cells.get("timelimit", ""))
        spec = JobSpec(
            name=name,
            queue=cells.get("partition", "").split(",")[0] or None,
            size=size,
            tasks=nodes,
            gang=nodes > 1,
            one_per_node=nodes > 1,
            time_limit=self.trace.limit_for(limit, ran) if limit else None,
        )
        groups = tuple(dict.fromkeys(cells[column] for column in ("account", "group") if column in cells))
        user = cells.get("user") or cells.get("uid", "")
        self.trace.add(spec, at, ran, user=user, groups=groups, wait=(began or at) - at)

    def _is_step(self, name: str, cells: Cells) -> bool:
        """To a spreadsheet, the step 101.0 is the number 101. It is then told by following its job, with no owner."""
        previous, self._last_job = self._last_job, re.split("[.,]", name)[0]
        owned = "user" in cells or "partition" in cells
        if not self._has_ids:
            return cells.get("jobname") in _STEP_NAMES if self._has_no_owners else not owned
        return (previous == self._last_job and not owned) or "." in (name.removesuffix(".0") if owned else name)

    def _cells(self, row: list[str]) -> Cells:
        """Slurm does not escape the separator in free text, so a long row is tried each way that it could be meant."""
        table = self._table
        if table.separator == "," and len(row) > len(table.columns):
            row = _with_lists_whole(row)
        extra = len(row) - len(table.columns)
        if extra < 0 and table.separator == "|" and any(table.columns[len(row) :]):
            raise Skip("it has fewer cells than the header")
        if extra <= 0 or (table.separator != "|" and not any(row[-extra:])):
            return table.named(row)
        for places in islice(combinations_with_replacement(self._free, extra), _MOST_TRIES if extra < 100 else 0):
            joined = row.copy()
            for place in places:
                joined[place : place + 2] = [table.separator.join(joined[place : place + 2])]
            if _fits(dict(zip(table.columns, joined, strict=True))):
                return table.named(joined)
        return table.named(row)

    def _time(self, cells: Cells, column: str) -> float | None:
        """A date; seconds since the epoch, as SLURM_TIME_FORMAT=%s gives; or a spreadsheet's count of days."""
        text = cells.get(column, "")
        if (seconds := self._dates.seconds(text)) is None and (seconds := self._table.number(text)) is not None:
            return round((seconds - EPOCH_AS_DAYS) * 86400) if EPOCH_AS_DAYS < seconds < 100_000 else seconds
        return seconds

    def _run_time(self, cells: Cells, began: float | None, ended: float | None) -> float | None:
        """Elapsed is right across a change of the clocks, and the difference of the dates is not."""
        if "elapsedraw" in cells and (ran := self._table.number(cells["elapsedraw"])) is not None:
            return ran
        elapsed = cells.get("elapsed", "")
        if elapsed.count(":") == 2 and (ran := _span(elapsed)) is not None:
            return ran
        if began is not None and ended is not None:
            return ended - began
        return None if self._resaved and re.fullmatch(r"\d+:\d\d", elapsed) else self._duration(elapsed)

    def _duration(self, text: str) -> float | None:
        """A spreadsheet may have dropped the seconds, or saved a fraction of a day."""
        if (days := self._table.number(text)) is not None:
            return round(days * 86400) if 0 <= days <= 1 else None
        return _span(re.sub(r"^((?:\d+-)?\d+:\d\d)(?![:\d])", r"\1:00", text) if self._resaved else text)

    def _count(self, cells: Cells, *columns: str) -> float:
        for text in (cells[column] for column in columns if column in cells):
            count = self._table.number(text)
            if (count is None and not _COUNT.fullmatch(text)) or (count or 0) < 0:
                raise Skip("its count of nodes or CPUs is not a number", repr(text))
            if count := count or _scaled(text):
                return count
        return 0

    def _size(self, cells: Cells) -> tuple[int, Resources]:
        """The number of nodes, and an equal part of the job for each."""
        listed = f"{cells.get('reqtres', '')},{cells.get('alloctres', '')}".lower()
        if "+" in listed:
            raise Skip("sacct cut its TRES short; use --parsable2")
        tres = dict(re.findall(r"([\w/:.-]+)=([\w.]+)", listed))
        nodes = int(self._count(cells, "nnodes", "allocnodes") or _scaled(tres.get("node", "")))
        nodes = nodes or _listed_nodes(cells.get("nodelist", "")) or int(self._count(cells, "reqnodes")) or 1
        cpus = self._count(cells, "ncpus", "alloccpus") or _scaled(tres.get("cpu", "")) or self._count(cells, "reqcpus")
        if cpus <= 0:
            raise Skip("its number of CPUs is unknown")
        memory = _scaled(tres.get("mem", ""), "M") or _requested_memory(cells.get("reqmem", ""), nodes, cpus)
        typed = sum(_scaled(count) for name, count in tres.items() if name.startswith("gres/gpu:"))
        gpus = _scaled(tres.get("gres/gpu", "")) or typed or _generic_gpus(cells, nodes)
        # Rounded down, so that no node is asked for more than the job had there.
        size = {CPUS: cpus * 1000 // nodes / 1000, MEMORY: int(memory / nodes), GPUS: gpus and max(gpus // nodes, 1)}
        return nodes, {name: amount for name, amount in size.items() if amount}


def _listed_nodes(text: str) -> int:
    """Such as `cn[01-03,07],gpu1`."""
    total = 0
    for name in re.findall(r"(?:[^,\[]|\[[^\]]*\]?)+", text):
        ranges = [re.findall(r"(\d{1,9})(?:-(\d{1,9}))?", each) for each in re.findall(r"\[[^\]]*", name)]
        total += math.prod(sum(abs(int(last or first) - int(first)) + 1 for first, last in each) for each in ranges)
    return total


def _generic_gpus(cells: Cells, nodes: int) -> int:
    """In all, from columns that older releases have. Both count for the whole job, unless they say PER_NODE."""
    for column in ("allocgres", "reqgres"):
        if counts := re.findall(r"\b(PER_NODE:)?gpu(?::[\w.-]+)?:(\d{1,9})\b", cells.get(column, "")):
            return sum(int(count) * (nodes if per_node else 1) for per_node, count in counts)
    return 0


def _requested_memory(text: str, nodes: int, cpus: float) -> float:
    """In all. Before Slurm 21.08, ReqMem ended in `n` for each node or `c` for each CPU."""
    amount, per = _scaled(text, "M"), text.rstrip("?")[-1:].lower()
    if amount >= _PER_CPU_FLAG << 20:
        amount, per = amount - (_PER_CPU_FLAG << 20), "c"
    return amount * {"n": nodes, "c": cpus}.get(per, 1)
