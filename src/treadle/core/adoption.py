"""Takes back the runs of a node that was given up and has returned, where their tasks still wait to run again."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import structs

from treadle.core import jobs
from treadle.core.demand import settle_slot
from treadle.core.entities import Job, Node
from treadle.core.lives import Trigger
from treadle.core.seating import seat_run
from treadle.core.state import State
from treadle.model.jobs import JobState, RunRecord, RunState


def adopt(state: State, node: Node, lost: Iterable[RunRecord]) -> None:
    by_job: defaultdict[Job, dict[tuple[int, int], RunRecord]] = defaultdict(dict)
    for record in lost:
        job = state.jobs.get(record.job) if record.time_left != 0 else None  # With none left, it was told to stop.
        if job and job.round == record.round and job.ending is None and job.state is not JobState.SUSPENDED:
            by_job[job][record.task, record.attempt + 1] = record
    for job, records in by_job.items():
        if not job.again:  # Gangs and masters have none: they start anew as a whole.
            continue
        for _ in range(len(job.again)):
            again = job.again.popleft()
            match = records.get((again.task, again.attempt))
            if match and len(job.runs) < (job.spec.max_parallel or job.spec.tasks):
                _revive(state, node, job, match)
            else:
                job.again.append(again)
        jobs.ask_for_tasks(state, job)
    # A loss that nobody has heard of yet must not be stored, or acted on, after the adoption.
    state.effects.ended = [run for run in state.effects.ended if run.id not in node.runs]


def _revive(state: State, node: Node, job: Job, lost: RunRecord) -> None:
    borrowed = node.pool.borrower is not None and node.pool.borrower.name == lost.partition
    record = structs.replace(
        lost,
        partition=lost.partition if borrowed else node.pool.name,
        state=RunState.RUNNING,
        outcome=None,
        message=None,
        failures=lost.failures - 1,
        time_left=None,
        deadline=None if job.time_limit is None else lost.started + job.time_limit,
    )
    seat_run(state, job, record)
    if job.state is JobState.WAITING:
        jobs.transition(state, job, Trigger.START)
    settle_slot(state, job)
    state.effects.changed.append(job.runs[record.id])
    state.effects.jobs[job.id] = job
    state.note(job, f"Run {record.id} is adopted: node {node.name} came back before its task had started again.")
