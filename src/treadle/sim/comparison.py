"""Who gains and who loses when the same jobs are played under a second configuration."""

import math
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Final, Literal, TypeAlias

from msgspec import Struct

from treadle.model.jobs import JobState, Outcome
from treadle.sim.history import REJECTED
from treadle.sim.report import JobResult, Report

Pair: TypeAlias = tuple[JobResult, JobResult]
Verdict: TypeAlias = Literal["gains", "loses", "same"]

_NOTICEABLE: Final = 0.01


class Group(Struct, kw_only=True):
    """Each pair is of the first configuration and the second. Means are over the jobs that have a value in both."""

    name: str
    verdict: Verdict
    jobs: int
    sooner: int
    later: int
    started: tuple[int, int]
    succeeded: tuple[int, int]
    preemptions: tuple[int, int]
    mean_wait: tuple[float, float] | None
    mean_turnaround: tuple[float, float] | None  # From submit to success.

    @property
    def change(self) -> float:
        """In the seconds that a job takes."""
        first, second = self.mean_turnaround or self.mean_wait or (0, 0)
        return second - first


class Comparison(Struct):
    configs: list[str]
    queues: list[Group]  # From the greatest gain to the greatest loss. A job counts in its queue under the first.
    users: list[Group]
    results: list[Report]


def compare(configs: Sequence[str], first: Report, second: Report) -> Comparison:
    queues, users = defaultdict(list), defaultdict(list)
    for pair in zip(first.jobs, second.jobs, strict=True):
        if pair[0].submitted is not None:
            queues[next((job.queue for job in pair if job.queue and job.state != REJECTED), REJECTED)].append(pair)
            users[pair[0].user].append(pair)
    return Comparison(list(configs), _ranked(queues), _ranked(users), [first, second])


def extremes(groups: list[Group], most: int) -> list[Group]:
    """All, or else those that gain and lose most."""
    if len(groups) <= most:
        return groups
    moved = [group for group in groups if group.verdict != "same"]
    return moved if len(moved) <= most else moved[: most // 2] + moved[-(most // 2) :]


def _ranked(groups: dict[str, list[Pair]]) -> list[Group]:
    rank = {"gains": 0, "same": 1, "loses": 2}
    made = (_group(name, pairs) for name, pairs in groups.items())
    return sorted(made, key=lambda group: (rank[group.verdict], group.change * group.jobs, group.name))


def _group(name: str, pairs: list[Pair]) -> Group:
    times = [(_times(first), _times(second)) for first, second in pairs]
    turnarounds, waits = ([(first[part], second[part]) for first, second in times] for part in (0, 1))
    succeeded, started, turnaround, wait = _counts(turnarounds), _counts(waits), _means(turnarounds), _means(waits)
    preempted = [sum(run.outcome is Outcome.PREEMPTED for pair in pairs for run in pair[side].runs) for side in (0, 1)]
    preemptions = (preempted[0], preempted[1])
    # The first of these that differs decides. In each, less is better.
    measures = (succeeded[::-1], started[::-1], turnaround or wait, None if turnaround else preemptions)
    decisive = next((pair for pair in measures[:2] if pair and pair[0] != pair[1]), None) or next(
        (pair for pair in measures[2:] if pair and not math.isclose(*pair, rel_tol=_NOTICEABLE)), None
    )
    return Group(
        name=name,
        verdict="same" if decisive is None else "gains" if decisive[1] < decisive[0] else "loses",
        jobs=len(pairs),
        sooner=sum(second < first for first, second in times),
        later=sum(second > first for first, second in times),
        started=started,
        succeeded=succeeded,
        preemptions=preemptions,
        mean_wait=wait,
        mean_turnaround=turnaround,
    )


def _times(job: JobResult) -> tuple[float, float]:
    """To its success, and to its start."""
    ends = (job.finished if job.state == JobState.SUCCEEDED else None, job.started)
    turnaround, wait = (math.inf if end is None else round(end - (job.submitted or 0), 6) for end in ends)
    return turnaround, wait


def _counts(pairs: list[tuple[float, float]]) -> tuple[int, int]:
    return sum(first < math.inf for first, _ in pairs), sum(second < math.inf for _, second in pairs)


def _means(pairs: list[tuple[float, float]]) -> tuple[float, float] | None:
    both = [pair for pair in pairs if max(pair) < math.inf]
    return (fmean(first for first, _ in both), fmean(second for _, second in both)) if both else None
