"""The page of `treadle simulate --report`. Its size follows neither the jobs nor the queues."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Final, NamedTuple

from treadle.model.resources import CPUS, GPUS, MEMORY
from treadle.sim.comparison import Comparison, extremes
from treadle.sim.history import REJECTED
from treadle.sim.recorder import Recorder, Steps, column_means
from treadle.sim.report import JobResult, Report, Summary, slowdown, summarize
from treadle.web import charts, words
from treadle.web.assets import asset
from treadle.web.render import render

COLUMNS: Final = 120
MOST_QUEUE_CHARTS: Final = 12
MOST_ROWS: Final = 20
_OTHERS: Final = "all others"
_WAITS: Final = {"None": 0, "≤ 1m": 60, "≤ 10m": 600, "≤ 1h": 3600, "≤ 6h": 21600, "≤ 1d": 86400, "> 1d": math.inf}
_SLOWDOWNS: Final = {"None": 1, "≤ 2": 2, "≤ 5": 5, "≤ 10": 10, "≤ 100": 100, "≤ 1,000": 1000, "> 1,000": math.inf}
_TICKS: Final = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, *(3600 * hours for hours in (1, 2, 3, 6, 12)))
_TICKS_IN_DAYS: Final = (1, 2, 3, 5, 7, 10, 15, 20, 30, 45, 60, 90, 120, 180, 365, 730, 1825, 3650, 7300)


class Played(NamedTuple):
    label: str
    recorder: Recorder
    report: Report


class QueueRow(NamedTuple):
    name: str
    summary: Summary
    lost: float


class Side:
    """The figures of one configuration."""

    def __init__(self, played: Played, end: float) -> None:
        self.label, self._recorder, self.report = played
        self._end = end
        self.jobs: defaultdict[str, list[JobResult]] = defaultdict(list)
        for job in self.report.jobs:
            if job.queue and job.submitted is not None and job.state != REJECTED:
                self.jobs[job.queue].append(job)
        self.states = Counter(job.state for job in self.report.jobs)
        self.unsettled = Counter(why for job in self.report.jobs if (why := job.waiting_on or job.reason))
        self.resources = self._recorder.core.lanes.unpack(max(self._recorder.capacity.amounts))
        self.capacity = {name: self._line(self._recorder.capacity, name) for name in self.resources}
        self.used = {
            name: {queue: self._means(steps, name) for queue, steps in self._recorder.used.items() if steps.amounts[1:]}
            for name in self.resources
        }

    def _means(self, steps: Steps, resource: str) -> list[float]:
        return column_means(self._recorder.stretches(steps, resource, self._recorder.now), self._end, COLUMNS)

    def _line(self, steps: Steps, resource: str) -> list[float]:
        """It goes on past the simulation's end, to the chart's."""
        return column_means(self._recorder.stretches(steps, resource, self._end), self._end, COLUMNS)

    def percent(self, columns: Sequence[Sequence[float]], resource: str) -> float:
        """Of the capacity, up to its own end."""
        whole = sum(self._means(self._recorder.capacity, resource))
        return 100 * sum(map(sum, columns)) / whole if whole else 0.0

    def use_percent(self, resource: str) -> float:
        return self.percent(list(self.used.get(resource, {}).values()), resource)

    def guarantee(self, queue: str, resource: str) -> list[float]:
        means = self._line(self._recorder.guaranteed[queue], resource)
        return means if any(means) else []

    def idle(self, resource: str) -> dict[str, list[float]]:
        parts = {"On partly used nodes": self._recorder.scattered, "On empty nodes": self._recorder.vacant}
        return {name: self._means(steps, resource) for name, steps in parts.items()}

    def fragmentation(self, resource: str) -> float:
        return self.percent([self._means(self._recorder.scattered, resource)], resource)

    def waiting(self) -> dict[str, list[float]]:
        def stretch(job: JobResult) -> tuple[float, float, float]:
            stop = next(at for at in (job.started, job.finished, self._recorder.now) if at is not None)
            return job.submitted or 0.0, stop, 1

        return {queue: column_means(map(stretch, jobs), self._end, COLUMNS) for queue, jobs in self.jobs.items()}

    def lost_hours(self, resource: str, queue: str | None = None) -> float:
        seconds = sum(lost[resource] for path, lost in self._recorder.lost.items() if queue in (None, path))
        return seconds / 3600 / (1 << 30 if resource == MEMORY else 1)

    def rows(self, queues: Sequence[str], resource: str) -> list[QueueRow]:
        present = (name for name in queues if name in self.jobs)
        return [QueueRow(name, summarize(self.jobs[name]), self.lost_hours(resource, name)) for name in present]

    def spread(self) -> dict[str, dict[str, int]]:
        jobs = [job for job in self.report.jobs if job.started is not None]
        waits = [(job.started or 0) - (job.submitted or 0) for job in jobs]
        slowdowns = [slowdown(job) for job in jobs if job.finished is not None]
        return {"Wait": _counted(waits, _WAITS), "Bounded slowdown": _counted(slowdowns, _SLOWDOWNS)}


def page(title: str, played: Sequence[Played], comparison: Comparison | None) -> str:
    tick, ticks = _axis(max(each.recorder.now for each in played))
    sides = [Side(each, tick * ticks) for each in played]
    shown = [name for name in (CPUS, MEMORY, GPUS) if any(side.use_percent(name) for side in sides)] or [CPUS]
    main = max(shown, key=lambda name: round(sides[0].use_percent(name)))
    weights: dict[str, float] = {queue: 0.0 for side in sides for queue in side.jobs}
    for side in sides:
        for queue, means in side.used.get(main, {}).items():
            weights[queue] = weights.get(queue, 0) + sum(means)
    queues = sorted(weights, key=lambda queue: (-weights[queue], queue))
    by_queue = partial(_by_queue, queues)
    nothing = [0.0] * COLUMNS
    return render(
        "report",
        title=title,
        style="\n".join(asset(f"{name}.css")[0].decode() for name in ("base", "charts", "report")),
        script=asset("report.js")[0].decode(),
        sides=sides,
        comparison=comparison,
        extremes=partial(extremes, most=MOST_ROWS),
        main=main,
        queues=queues,
        most_rows=MOST_ROWS,
        moments=[words.span(tick * number) if number else "0" for number in range(ticks + 1)],
        use={
            name: _alike([(by_queue(side.used.get(name, {})), side.capacity.get(name, ())) for side in sides], name)
            for name in shown
        },
        shares={
            queue: _alike(
                [
                    ({"Used": side.used.get(main, {}).get(queue, nothing)}, side.guarantee(queue, main))
                    for side in sides
                ],
                main,
                rules=2,
            )
            for queue in queues[:MOST_QUEUE_CHARTS]
        },
        waiting=_alike([(by_queue(side.waiting()), ()) for side in sides]),
        idle=_alike([(side.idle(main), ()) for side in sides], main),
    )


def _axis(end: float) -> tuple[float, int]:
    """A round step, and how many of them reach the end."""
    steps = [step for step in (*_TICKS, *(86400 * days for days in _TICKS_IN_DAYS)) if end <= 8 * step]
    return steps[0], max(math.ceil(end / steps[0]), 1)


def _by_queue(queues: list[str], series: dict[str, list[float]]) -> dict[str, list[float]]:
    """In one order for all charts, so that a queue keeps its colour."""
    nothing = [0.0] * COLUMNS
    named = {words.short_queue(queue): series.get(queue, nothing) for queue in queues[: charts.COLORS]}
    if rest := queues[charts.COLORS :]:
        named[_OTHERS] = list(map(sum, zip(*(series.get(queue, nothing) for queue in rest), strict=True)))
    return named or {"none": nothing}


def _alike(
    data: list[tuple[dict[str, list[float]], Sequence[float]]], resource: str = "", rules: int = 4
) -> list[charts.Chart]:
    """A chart for each side, on one scale."""
    label: Callable[[float], str] = partial(words.amount, resource=resource)
    top = max(max([*map(sum, zip(*series.values(), strict=True)), *line]) for series, line in data)
    return [charts.stacked(series, label, line, rules, resource == MEMORY, reach=top) for series, line in data]


def _counted(values: Sequence[float], bounds: dict[str, float]) -> dict[str, int]:
    edges = list(bounds.values())
    counts = Counter(bisect_left(edges, round(value, 6)) for value in values)
    return {name: counts[place] for place, name in enumerate(bounds)}
