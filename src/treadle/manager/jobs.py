"""Finding, submitting and changing jobs, whether they live in the core or only in the store."""

from collections.abc import Callable
from typing import Any, Final

import msgspec
from msgspec import structs

from treadle.core import views
from treadle.hadoop.ids import parse_application
from treadle.manager.identity import Identity
from treadle.manager.launches import checked_job_launch
from treadle.manager.manager import Manager
from treadle.manager.permissions import require_manage
from treadle.manager.privacy import shown_job
from treadle.manager.questions import Question
from treadle.model.api import SubmitRequest, Unavailable, Why
from treadle.model.errors import Invalid, NotFound, Refused, TreadleError, did_you_mean, listed
from treadle.model.events import Event, Hold, Retry, Submit, Update
from treadle.model.jobs import JobSpec, JobState, Note
from treadle.model.views import Estimate, JobInfo, job_info
from treadle.store.history import JOB_LAUNCH, JobFilter

LAST: Final = "last"
_MOST_ID_DIGITS: Final = 15
_NAMES_SEARCHED: Final = 2000
_MOST_NOTES: Final = 10_000


def find(manager: Manager, who: Identity, reference: int | str) -> JobInfo:
    """By id, by YARN's id, as `last`, or by name."""
    text = str(reference)
    if text.isascii() and text.isdigit():
        return info(manager, int(text) if len(text) <= _MOST_ID_DIGITS else 0, text)
    if named := parse_application(text):
        if named[0] != manager.keyring.stamp:
            raise NotFound(
                f"{text} is another cluster's: the ids here begin with application_{manager.keyring.stamp}_."
            )
        return info(manager, named[1], text)
    history, user = manager.store.history, who.caller.user
    if text == LAST:
        if not (rows := history.jobs(JobFilter(owner=user), limit=1)):
            raise NotFound(f"There is no last job: {user} has submitted none.")
    else:
        rows = history.jobs(JobFilter(owner=user, name=text), limit=11) or history.jobs(JobFilter(name=text), limit=11)
    if not rows:
        hint = did_you_mean(text[:200], {LAST, *history.recent_names(_NAMES_SEARCHED)})
        raise NotFound(f"No job is named {text[:200]!r}.{hint or ' `treadle ls` lists the jobs.'}")
    if len(rows) > 1:
        ids = ", ".join(str(row.id) for row in rows[:10]) + (" and more" if len(rows) > 10 else "")
        raise Invalid(f"Several jobs are named {text!r}: {ids}. Give an id, or `last`.")
    return info(manager, rows[0].id)


def info(manager: Manager, job: int, spelled: str = "") -> JobInfo:
    if job in manager.core.jobs:
        return views.job_info(manager.core, job)
    if record := manager.store.history.job(job):
        return job_info(record)
    newest = manager.store.next_job - 1
    hint = f"The newest is {newest}." if newest else "None has been submitted yet."
    if 0 < job <= newest:
        hint = "It was pruned from the history, lost in a restore, or never submitted."
    raise NotFound(f"There is no job {spelled[:40] or job}. {hint}")


def queue_path(manager: Manager, name: str) -> str:
    """Also of a queue that is gone, while history has jobs of it."""
    try:
        return views.queue_path(manager.core, name)
    except NotFound:
        path = "root." + name.removeprefix("root.")
        if manager.store.history.jobs(JobFilter(queue=path), limit=1):
            return path
        raise


def timeline(manager: Manager, job: JobInfo) -> list[Note]:
    notes = [Note(job.id, job.submitted, f"Submitted by {job.user}.")]
    if job.started is not None:
        notes.append(Note(job.id, job.started, "Started."))
    notes += manager.store.history.notes(job.id, _MOST_NOTES)
    if job.finished is not None:
        notes.append(Note(job.id, job.finished, f"{_ending(job.state, job.exit_code)} {job.reason or ''}".strip()))
    return sorted(notes, key=lambda note: note.at)


def _ending(state: JobState, exit_code: int | None) -> str:
    return state.capitalize() + (f" with status {exit_code}." if exit_code else ".")


async def why(manager: Manager, who: Identity, job: JobInfo, with_estimate: bool) -> Why:
    if job.waiting_on is None or not with_estimate:
        return Why(job, None)
    try:
        estimate = (await manager.forecaster.ask(Question(manager.commits.clock(), job=job.id))).estimate
    except TreadleError as error:
        estimate = Estimate(start=None, text=f"Its start cannot be known. {error}")
    job = shown_job(manager.core, who, info(manager, job.id))
    return Why(job, estimate if job.waiting_on else None)


async def dry_run(manager: Manager, who: Identity, request: SubmitRequest) -> Why:
    checked_job_launch(request)
    now, spec = manager.commits.clock(), request.spec
    event = Submit(now, who.caller, manager.store.next_job, spec, _ended_dependencies(manager, spec))
    try:
        answer = await manager.forecaster.ask(Question(now, submit=event))
    except Unavailable as error:
        raise Refused(str(error)) from None  # Asking again would fare no better.
    assert answer.job is not None
    return Why(structs.replace(answer.job, id=0), answer.estimate)


async def submit(manager: Manager, who: Identity, request: SubmitRequest) -> JobInfo:
    spec, store = request.spec, manager.store
    if request.launch is None and not (spec.master and spec.master.unmanaged):
        raise Invalid("The job has no command. Give `launch.command`; only an unmanaged master needs none.")
    launch = checked_job_launch(request)

    def admit() -> int:
        if request.key is not None and (earlier := store.history.job_with_key(who.caller.user, request.key)):
            return earlier
        store.require_room()
        store.uploads.require(who.caller.user, launch)
        job, ended = store.next_job, _ended_dependencies(manager, spec)
        manager.core.apply(Submit(manager.commits.now, who.caller, job, spec, ended))
        store.add_submission(job, who.caller.user, launch, request.key)
        store.uploads.attach(job, who.caller.user, launch, manager.commits.now)
        if request.values:
            store.values.put(job, request.values)
        if request.hold and job in manager.core.jobs:
            manager.core.apply(Hold(manager.commits.now, who.caller, job))
        return job

    job = await manager.commits.change(admit)
    return views.job_info(manager.core, job, brief=True) if job in manager.core.jobs else info(manager, job)


async def act_on(
    manager: Manager, who: Identity, reference: str, action: str, event: Callable[[int], Event]
) -> JobInfo:
    """Applies the event that is made for the live job's id."""
    job = find(manager, who, reference)
    require_manage(manager.core, who, job, action)

    def act() -> None:
        if job.id not in manager.core.jobs:
            manager.commits.level_store()
            raise Refused(
                f"Job {job.id} has already ended: {info(manager, job.id).state}. There is nothing to {action}."
            )
        manager.core.apply(event(job.id))

    await manager.commits.change(act)
    return shown_job(manager.core, who, info(manager, job.id))


async def update(manager: Manager, who: Identity, reference: str, changes: dict[str, Any]) -> JobInfo:
    def event(job: int) -> Update:
        spec = _changed(manager.core.jobs[job].spec, changes)
        return Update(manager.commits.now, who.caller, job, spec, _ended_dependencies(manager, spec))

    return await act_on(manager, who, reference, "move" if changes.keys() == {"queue"} else "update", event)


async def retry(manager: Manager, who: Identity, reference: str, changes: dict[str, Any]) -> JobInfo:
    job, history = find(manager, who, reference), manager.store.history
    require_manage(manager.core, who, job, "retry")

    def reopen() -> None:
        if job.id in manager.core.jobs:
            raise Refused(f"Job {job.id} has not ended. Wait for it, or kill it, and then retry.")
        manager.store.require_room()
        manager.commits.level_store()
        if (record := history.intact_job(job.id)) is None:
            raise Refused(f"Job {job.id} cannot be retried. {job.reason} Submit it anew.")
        manager.store.uploads.require(job.user, history.launch(job.id, JOB_LAUNCH))
        spec = _changed(record.spec, changes)
        last_runs, ended = history.unsuccessful_last_runs(job.id), _ended_dependencies(manager, spec)
        manager.core.apply(Retry(manager.commits.now, who.caller, record, last_runs, spec, ended))
        # Without the reason, which may quote the command: every user can read a note.
        count = f" {record.failed} of {job.tasks} tasks failed." if record.failed and job.tasks > 1 else ""
        ending = _ending(record.state, record.exit_code) + count
        manager.store.add_notes([Note(job.id, record.finished or manager.commits.now, ending)])
        if (launch := history.launch(job.id, JOB_LAUNCH)) and launch.stdin:
            # Whoever fed it has gone, and a task that read on would wait for ever.
            manager.store.put_launch(job.id, JOB_LAUNCH, structs.replace(launch, stdin=False))
            manager.store.add_notes([Note(job.id, manager.commits.now, "Its standard input is empty from now on.")])
            manager.launches.forget()

    await manager.commits.change(reopen)
    return info(manager, job.id)


def _changed(spec: JobSpec, changes: dict[str, Any]) -> JobSpec:
    if unknown := sorted(changes.keys() - set(JobSpec.__struct_fields__)):
        hint = did_you_mean(unknown[0][:100], JobSpec.__struct_fields__)
        raise Invalid(f"A job has no {listed(repr(name[:100]) for name in unknown)}.{hint}")
    fields = msgspec.to_builtins(spec) | changes
    if isinstance(changes.get("size"), dict):
        fields["size"] = spec.size | changes["size"]
    try:
        return msgspec.convert(fields, JobSpec)
    except msgspec.ValidationError as error:
        raise Invalid(f"The change is not valid: {error}.") from None


def _ended_dependencies(manager: Manager, spec: JobSpec) -> dict[int, JobState]:
    gone = [job for job in dict.fromkeys((*spec.after, *spec.after_any)) if job not in manager.core.jobs]
    if gone:
        manager.commits.level_store()  # One may have ended in this very cycle.
    return {job: info(manager, job if 0 < job < manager.store.next_job else 0, str(job)).state for job in gone}
