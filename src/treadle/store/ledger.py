"""Writes down what each run held and used, in a form that can be summed quickly.

An ended run becomes spans: stretches of one size within one UTC day. Each day's spans are also summed by user and
queue, so a long period reads spans only on the days of its two edges.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import itemgetter, mul, sub
from typing import Any, Final, TypeAlias

from msgspec import Struct

from treadle.model.jobs import RunRecord, RunState
from treadle.model.resources import CPUS, GPUS, MEMORY
from treadle.store.database import Database
from treadle.store.history import History

DAY: Final = 86400
RATES: Final = ("cpus", "memory", "gpus", "cpus_used", "cpus_measured", "memory_used", "memory_measured")
"""A span holds these as amounts, and a day as amounts times seconds. `measured` is what was held, if use is known."""

Holding: TypeAlias = tuple[float, float, float]
"""CPUs, memory and GPUs."""

_DAY_KEY: Final = itemgetter(4, 5, 6)  # Of a row of `spans`.
_ADD_SPAN: Final = f"INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?{', ?' * len(RATES)})"
_ADD_TO_DAY: Final = (
    f"INSERT INTO usage_days VALUES (?, ?, ?, ?{', ?' * len(RATES)}) ON CONFLICT (day, owner, queue) DO UPDATE SET "
    + ", ".join(f"{name} = usage_days.{name} + excluded.{name}" for name in ("spans", *RATES))
)


class Span(Struct, gc=False):
    started: float
    ended: float
    rates: tuple[float, ...]


def holding(run: RunRecord, state: RunState) -> Holding:
    size = run.size
    lends_cpus = state in (RunState.SUSPENDED, RunState.RESTING)
    lends_memory = state is RunState.RESTING and not run.memory_is_limit
    return 0 if lends_cpus else size.get(CPUS, 0), 0 if lends_memory else size.get(MEMORY, 0), size.get(GPUS, 0)


def spans_of(run: RunRecord, changes: Sequence[tuple[float, Holding]], end: float) -> list[Span]:
    """Its CPU time is spread over the CPUs that it held."""
    if not changes:
        held = holding(run, RunState.RUNNING)
        return [Span(run.started, end, _rates(run, held, 1 / (end - run.started)))] if end > run.started else []
    ends = [*(at for at, _ in changes[1:]), end]
    stretches = [(start, stop, held) for (start, held), stop in zip(changes, ends, strict=True) if stop > start]
    cpu_time = sum((stop - start) * held[0] for start, stop, held in stretches)
    return [
        Span(start, stop, _rates(run, held, held[0] / cpu_time if cpu_time else 1 / (end - run.started)))
        for start, stop, held in stretches
    ]


def _rates(run: RunRecord, held: Holding, cpu_time_share_a_second: float) -> tuple[float, ...]:
    cpus, memory, gpus = float(held[0]), float(held[1]), float(held[2])
    cpu_use = (0.0, 0.0) if run.cpu_seconds is None else (run.cpu_seconds * cpu_time_share_a_second, cpus)
    memory_use = (0.0, 0.0) if run.peak_memory is None else (float(run.peak_memory), memory)
    return (cpus, memory, gpus, *cpu_use, *memory_use)


class Ledger:
    def __init__(self, database: Database, history: History) -> None:
        self._database = database
        self._history = history
        self._changed: dict[int, list[tuple[float, Holding]]] | None = None

    def forget(self) -> None:
        """After a transaction that may have failed."""
        self._changed = None

    def changes(self) -> dict[int, list[tuple[float, Holding]]]:
        """For each live run that has not always held the same: what it held from when."""
        if self._changed is None:
            changed = defaultdict(list)
            query = "SELECT run, at, cpus, memory, gpus FROM run_changes ORDER BY job, run, step"
            for run, at, cpus, memory, gpus in self._database.execute(query):
                changed[run].append((at, (cpus, memory, gpus)))
            self._changed = dict(changed)
        return self._changed

    def note_change(self, run: RunRecord, now: float, *, resizable: bool) -> None:
        """Before the run's new record is stored."""
        known = self.changes().get(run.id, [])
        first = None
        if not known and (resizable or run.state is RunState.RUNNING):
            first = self._history.run(run.job, run.id)
            if first and first.state is RunState.ENDED:
                self._take_back(run)
        steps = [] if known else [(run.started, holding(first or run, RunState.RUNNING))]
        if (held := holding(run, run.state)) != (known or steps)[-1][1]:
            steps.append((now, held))
            rows = [(run.job, run.id, len(known) + n, at, *map(float, held)) for n, (at, held) in enumerate(steps)]
            self._database.executemany("INSERT INTO run_changes VALUES (?, ?, ?, ?, ?, ?, ?)", rows)
            self.changes().setdefault(run.id, []).extend(steps)

    def close_runs(self, ended: Iterable[tuple[RunRecord, str, str]]) -> None:
        """Each comes with its user and its queue."""
        rows, changed = [], self.changes()
        for run, user, queue in ended:
            if changes := changed.pop(run.id, []):
                self._database.execute("DELETE FROM run_changes WHERE job = ? AND run = ?", (run.job, run.id))
            for span in spans_of(run, changes, run.ended or run.started):
                start, day = span.started, int(span.started // DAY)
                while start < span.ended:
                    stop = min(span.ended, (day + 1.0) * DAY)
                    rows.append((run.job, run.id, start, stop, day, user, queue, *span.rates))
                    start, day = stop, day + 1
        if rows:
            self._database.executemany(_ADD_SPAN, rows)
            self._add_to_days(rows, 1)

    def _take_back(self, run: RunRecord) -> None:
        """It was taken for lost, and its node has come back with it."""
        where, key = "FROM spans WHERE job = ? AND run = ?", (run.job, run.id)
        self._add_to_days(self._database.execute(f"SELECT * {where}", key).fetchall(), -1)
        self._database.execute(f"DELETE {where}", key)

    def _add_to_days(self, spans: Iterable[Sequence[Any]], sign: int) -> None:
        days = []
        for key, of_a_day in groupby(sorted(spans, key=_DAY_KEY), _DAY_KEY):
            _, _, started, ended, _, _, _, *rates = zip(*of_a_day, strict=True)
            seconds = list(map(sub, ended, started))
            days.append((*key, sign * len(seconds), *[sign * sum(map(mul, rate, seconds)) for rate in rates]))
        self._database.executemany(_ADD_TO_DAY, days)
