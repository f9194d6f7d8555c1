"""A cluster's own history, as a trace."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Final

from msgspec import structs

from treadle.model.events import Caller
from treadle.model.jobs import MASTER_TASK, AskSpec, JobSpec, MasterSpec, Outcome
from treadle.model.nodes import NodeSpec
from treadle.model.past import PastJob, PastRun
from treadle.model.resources import CPUS, GPUS, MEMORY
from treadle.model.views import NodeInfo
from treadle.sim.loop import HORIZON
from treadle.sim.scenario import AskPlan, JobPlan, NodePlan, Work
from treadle.sim.traces.trace import NEVER_RAN, Skip, Trace

_CUT_SHORT: Final = (Outcome.PREEMPTED, Outcome.LOST, Outcome.EXPIRED)
_OUTSIDE: Final = {CPUS: 0.001, MEMORY: 1 << 20}  # Stands for a master that ran outside the cluster.


def machines(nodes: Iterable[NodeInfo]) -> list[NodePlan]:
    """Those that take work, or soon will again."""
    return [
        NodePlan(
            0.0,
            NodeSpec(
                name=node.name,
                total=node.total,
                rack=node.rack,
                partition=node.partition,
                attributes=node.attributes,
                gpu_ids=tuple(map(str, range(math.ceil(node.total.get(GPUS, 0))))),
            ),
        )
        for node in nodes
        if node.state in ("up", "away")
    ]


def read(jobs: Sequence[PastJob]) -> Trace:
    trace, uses = Trace("the cluster's history"), Counter(job.spec.name for job in jobs)
    names: dict[int, str] = {}
    # No time is rounded, so what happened in one commit happens at one instant, before one pass.
    first = min((job.submitted for job in jobs if job.runs), default=0)

    def read_job(job: PastJob) -> None:
        if not job.runs:
            raise Skip(NEVER_RAN)
        name = job.spec.name
        name = name if name and uses[name] == 1 and "#" not in name else f"{name}#{job.id}"
        spec = structs.replace(job.spec, name=name, size=job.size, retries=0, after=(), after_any=(), reservation=None)
        if job.spec.reservation:
            trace.counted["ran in a reservation, which is not replayed"] += 1
            spec = structs.replace(spec, queue=job.queue.rpartition(".")[0])
        if any(run.outcome is None for run in job.runs):
            trace.counted["still run, and count with their time so far"] += 1
        spec, work, asks = _with_master(job, spec) if spec.master else _listed(spec, job.runs)
        earlier = tuple(names[each] for each in (*job.spec.after, *job.spec.after_any) if each in names)
        by = Caller(job.user, job.groups)
        plan = JobPlan(at=job.submitted - first, by=by, spec=spec, work=work, asks=asks, after_any=earlier)
        trace.add_plan(plan, job.runs[0].started - job.submitted)
        names[job.id] = name

    return trace.read(((job.id, job) for job in sorted(jobs, key=lambda job: (job.submitted, job.id))), read_job, "job")


def _listed(spec: JobSpec, runs: list[PastRun]) -> tuple[JobSpec, Work, tuple[AskPlan, ...]]:
    """A task takes as long as its tries together. What was preempted or lost is the replay's to decide."""
    whole: defaultdict[int, float] = defaultdict(float)
    longest: defaultdict[int, float] = defaultdict(float)
    for run in runs:
        longest[run.task] = max(longest[run.task], run.seconds)
        whole[run.task] += 0 if run.outcome in _CUT_SHORT else run.seconds
    durations = tuple(whole[task] or longest[task] for task in sorted(longest))
    limit = spec.time_limit and max(spec.time_limit, *durations)
    return structs.replace(spec, tasks=len(durations), time_limit=limit), Work(durations=durations), ()


def _with_master(job: PastJob, spec: JobSpec) -> tuple[JobSpec, Work, tuple[AskPlan, ...]]:
    """It asks for each task when, from its own start, it got it."""
    own = next((run for run in job.runs if run.task == MASTER_TASK), None)
    tasks = [run for run in job.runs if run is not own]
    if own and not tasks:
        return _listed(structs.replace(spec, master=None, size=own.size or job.size), [own])
    began = own.started if own else job.submitted
    alike = defaultdict(list)
    for run in tasks:
        alike[round(max(run.started - began, 0), 1), frozenset((run.size or job.size).items())].append(run)
    asks = tuple(
        AskPlan(
            delay,
            AskSpec(count=len(runs), size=runs[0].size or job.size, request_id=number),
            Work(durations=tuple(run.seconds for run in runs)),
        )
        for number, ((delay, _), runs) in enumerate(alike.items())
    )
    master = MasterSpec(size=(own.size or job.size) if own else _OUTSIDE, lease=HORIZON)
    return structs.replace(spec, master=master), Work(), asks
