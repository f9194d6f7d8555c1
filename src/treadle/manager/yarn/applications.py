"""Submitting, finding and changing jobs as YARN's applications. Every job is one; those that came as one have more."""

import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Collection
from typing import Any, Final, NamedTuple

from msgspec import structs

from treadle.core.access import is_among, may_manage
from treadle.core.entities import Job
from treadle.core.queues import Queue
from treadle.hadoop import errors, ids
from treadle.hadoop import messages as pb
from treadle.hadoop.acls import people_in
from treadle.hadoop.errors import RpcError
from treadle.hadoop.launch import launch_of
from treadle.hadoop.records import from_resource
from treadle.manager.identity import Identity, Kind
from treadle.manager.launches import checked_launch
from treadle.manager.manager import Manager
from treadle.manager.privacy import may_read
from treadle.manager.turns import taking_turns
from treadle.manager.yarn.door import is_application
from treadle.manager.yarn.launcher import with_context
from treadle.manager.yarn.lifetimes import end_of_life
from treadle.manager.yarn.logins import Client
from treadle.manager.yarn.reservations import number_of
from treadle.model.applications import Application
from treadle.model.errors import Invalid, Refused
from treadle.model.events import Caller, Event, FailAttempt, Kill, Submit, Update
from treadle.model.jobs import ENDED_STATES, JobRecord, JobSpec, JobState, MasterSpec, RunRecord, RunState
from treadle.model.settings import People
from treadle.store.feeds import MOST_AT_ONCE
from treadle.store.history import JobFilter

OWN_TYPE: Final = "TREADLE"
MOST_ENDED_LISTED: Final = 1000
MOST_TEXT: Final = 4096
_MOST_LIST_TEXT: Final = 1 << 16
_MOST_TAGS, _MOST_TAG_LENGTH, _MOST_TYPE_LENGTH = 10, 100, 20  # As in YARN.


class Found(NamedTuple):
    job: JobRecord
    application: Application

    @property
    def ended(self) -> bool:
        return self.job.state in ENDED_STATES

    @property
    def expires(self) -> float | None:
        return end_of_life(self.job)


class Applications:
    def __init__(self, manager: Manager) -> None:
        self._manager = manager
        self._live: dict[int, tuple[Job, Application]] = {}
        self._unsaved: Counter[int] = Counter()  # By job, the runs that were counted since it was last stored.
        self._ended: Counter[str] | None = None

    def of(self, job: Job) -> Application:
        """A failed commit replaces the core's jobs, and so what was changed here in its course is read anew."""
        known, application = self._live.get(job.id, (None, None))
        if known is not job or application is None:
            application = self._stored(job.id)
            self._live[job.id] = job, application
        return application

    def _stored(self, job: int) -> Application:
        return self._manager.store.applications.get(job) or Application(type=OWN_TYPE)

    def find(self, stamp: int, job: int) -> Found:
        manager = self._manager
        if stamp == manager.keyring.stamp and 0 < job < manager.store.next_job:
            if live := manager.core.jobs.get(job):
                return Found(live.record(), self.of(live) if is_application(live) else Application(type=OWN_TYPE))
            if record := manager.store.history.job(job):
                return Found(record, self._stored(job))
        problem = f"Application with id '{ids.application_text(stamp, job)}' doesn't exist in this cluster."
        raise RpcError(errors.APPLICATION_NOT_FOUND, problem)

    async def listed(
        self, with_ended: bool, queues: list[Queue] | None, users: Collection[str]
    ) -> AsyncIterator[Found]:
        """The newest first, and the live ones before the others. Each is true only until the next is asked for.

        Live jobs that are outside these queues, or that are other users', are left out.
        """
        manager, jobs = self._manager, self._manager.core.jobs
        if queues is not None:
            jobs = {job.id: job for queue in queues for each in queue.walk() for job in each.jobs.values()}
        live = sorted([job.id for job in jobs.values() if job.user in users] if users else jobs, reverse=True)
        async for found in self._in_turns(live):
            yield found
        if with_ended:
            rows = manager.store.history.jobs(JobFilter(states=list(ENDED_STATES)), MOST_ENDED_LISTED)
            async for found in self._in_turns(sorted({row.id for row in rows}.difference(live), reverse=True)):
                yield found

    async def _in_turns(self, jobs: list[int]) -> AsyncIterator[Found]:
        async for job in taking_turns(jobs):
            try:
                found = self.find(self._manager.keyring.stamp, job)
            except RpcError:  # It has been pruned meanwhile.
                continue
            yield found

    def counted(self, job: Job) -> Application:
        """With the use of all runs that have ended."""
        application, history = self.of(job), self._manager.store.history
        while True:
            runs, change = history.runs_changed(job.id, after=application.counted, limit=MOST_AT_ONCE)
            self._count(job, application, runs, change)
            if len(runs) < MOST_AT_ONCE:
                return application

    def count_news(self, job: Job, runs: list[RunRecord], after: int, change: int) -> None:
        """Inside a commit, with the runs that a master is told of. So no report, and no end, must read them all."""
        application = self.of(job)
        if application.counted == after:
            self._count(job, application, runs, change)
        else:
            self.counted(job)
        if self._unsaved[job.id] >= MOST_AT_ONCE:
            del self._unsaved[job.id]
            self._manager.store.applications.put(job.id, application)

    def _count(self, job: Job, application: Application, runs: list[RunRecord], change: int) -> None:
        seconds, application.counted = application.seconds, change
        self._unsaved[job.id] += len(runs)
        for run in runs:
            if run.ended is not None and run.state is RunState.ENDED:
                held = run.ended - run.started
                for name, amount in run.size.items():
                    seconds[name] = seconds.get(name, 0) + amount * held

    def ended(self, job: Job) -> None:
        if is_application(job):
            self._manager.store.applications.put(job.id, self.counted(job))
            self._manager.store.applications.forget_told(job.id)
        self._live.pop(job.id, None)
        self._unsaved.pop(job.id, None)
        if self._ended is not None:
            self._ended[job.state] += 1

    def ended_by_state(self) -> Counter[str]:
        """The store is asked once, since it counts them one by one. As in YARN, these figures then only grow."""
        if self._ended is None:
            stored = self._manager.store.history.jobs_by_state()
            self._ended = Counter({state: stored.get(state, 0) for state in ENDED_STATES})
        return self._ended

    def forget_counts(self) -> None:
        """After a failed commit."""
        self._ended = None

    def may_view(self, who: Identity, found: Found) -> bool:
        """It takes more than killing: a master's page and its last words can show the job's secrets."""
        return may_read(self._manager.core, who, found.job) or _is_listed(who, found.application.viewers)

    # Submission

    async def new_id(self) -> int:
        """The client needs it before it submits, and it is never given to another job."""

        def take() -> int:
            self._manager.store.next_job += 1
            return self._manager.store.next_job - 1

        return await self._manager.commits.change(take)

    async def submit(self, client: Client, context: pb.ApplicationSubmissionContext) -> None:
        manager, caller, job = self._manager, client.who.caller, context.application_id.id
        store, text = manager.store, ids.application_text(context.application_id.cluster_timestamp, job)
        lifetime = next((entry.timeout for entry in context.application_timeouts if entry.timeout > 0), None)
        spec, application = self._spec(context, lifetime), _application(context, client.address)
        given = context.am_container_spec
        launch = None if context.unmanaged_am else with_context(checked_launch(launch_of(given)), given)

        def admit() -> None:
            if context.application_id.cluster_timestamp != manager.keyring.stamp or not store.is_given_out(job):
                raise Invalid(f"This cluster did not give out {text}. Get an id with getNewApplication.")
            manager.commits.level_store()
            if (earlier := store.history.job(job)) is not None:
                if earlier.user != caller.user or store.applications.get(job) is None:
                    raise Refused(f"{text} is taken. Get another id with getNewApplication.")
                return  # A repeat.
            store.require_room()
            manager.core.apply(Submit(manager.commits.now, caller, job, spec))
            store.add_submission(job, caller.user, launch, None)
            admitted = manager.core.jobs[job]
            manager.core.note(admitted, f"It is the YARN application {text}, of type {application.type}.")
            store.applications.put(job, application)

        await manager.commits.change(admit)

    def _spec(self, context: pb.ApplicationSubmissionContext, lifetime: int | None) -> JobSpec:
        settings = self._manager.core.settings.hadoop
        booked = str(number_of(self._manager, context.reservation_id)) if context.HasField("reservation_id") else None
        ask = next(iter(context.am_container_resource_request), pb.ResourceRequest(capability=context.resource))
        size = {} if context.unmanaged_am else from_resource(ask.capability)
        attempts = min(context.max_app_attempts, settings.max_attempts)
        return JobSpec(
            name=context.application_name,
            queue=None if context.queue in ("", "default") else context.queue,  # Clients send it when none is named.
            priority=context.priority.priority if context.HasField("priority") else None,
            reservation=booked,
            time_limit=lifetime,
            retries=0 if context.unmanaged_am else (attempts if attempts > 0 else settings.max_attempts) - 1,
            partition=ask.node_label_expression.strip() or context.node_label_expression.strip() or None,
            master=MasterSpec(
                size=size, lease=settings.master_timeout, unmanaged=context.unmanaged_am, must_finish=True
            ),
        )

    # Changes

    def require_modify(self, who: Identity, found: Found, action: str) -> Caller:
        """Who acts. One whom only MODIFY_APP lets in does as the owner, but could move the job to where they rule."""
        caller, job, by_list = who.caller, found.job, action != "move"
        if caller.user == job.user or (
            who.kind is Kind.USER and may_manage(self._manager.core, caller, job.user, job.queue)
        ):
            return caller
        if by_list and _is_listed(who, found.application.modifiers):
            return Caller(job.user, job.groups)
        raise RpcError(
            errors.ACCESS_DENIED,
            f"{caller.user} may not {action} job {job.id}. That is for its owner, {job.user}, and the administrators "
            f"of {job.queue}{', and those in its MODIFY_APP list' if by_list else ''}.",
        )

    async def _change(self, who: Identity, found: Found, action: str, act: Callable[[Job, Caller], None]) -> None:
        """Nothing happens to a job that has ended."""
        by = self.require_modify(who, found, action)

        def if_live() -> None:
            if live := self._manager.core.jobs.get(found.job.id):
                act(live, by)

        await self._manager.commits.change(if_live)

    def _apply(self, event: Callable[..., Event], by: Caller, job: Job, *fields: Any) -> None:
        self._manager.core.apply(event(self._manager.commits.now, by, job.id, *fields))

    async def kill(self, who: Identity, found: Found, diagnostics: str) -> None:
        reason = f"Killed by {who.caller.user}. {diagnostics[:MOST_TEXT]}".strip()
        await self._change(who, found, "kill", lambda job, by: self._apply(Kill, by, job, None, reason))

    async def fail_attempt(self, who: Identity, found: Found, attempt: int) -> None:
        await self._change(who, found, "fail an attempt of", lambda job, by: self._apply(FailAttempt, by, job, attempt))

    async def update(self, who: Identity, found: Found, **changes: Any) -> None:
        action = "move" if "queue" in changes else "change"
        await self._change(
            who, found, action, lambda job, by: self._apply(Update, by, job, structs.replace(job.spec, **changes))
        )

    async def set_lifetime(self, who: Identity, found: Found, expires: float) -> None:
        job = found.job
        if not is_application(job) or job.round:
            raise Refused(f"Job {job.id} has no lifetime. Use `treadle update {job.id} --time-limit`.")
        if expires < time.time():
            raise Invalid("The end of the lifetime is in the past. Give a later time, or kill the application.")
        await self.update(who, found, time_limit=expires - job.submitted)


def _is_listed(who: Identity, people: People) -> bool:
    return who.kind is Kind.USER and is_among(who.caller, people)


def final_state(status: int) -> JobState:
    """A master that finishes without saying how has not succeeded."""
    succeeded = status in (pb.APP_SUCCEEDED, pb.APP_ENDED)
    return JobState.SUCCEEDED if succeeded else JobState.KILLED if status == pb.APP_KILLED else JobState.FAILED


def _application(context: pb.ApplicationSubmissionContext, address: str) -> Application:
    tags = sorted({tag.lower() for tag in context.application_tags})
    if len(tags) > _MOST_TAGS or any(len(tag) > _MOST_TAG_LENGTH for tag in tags):
        raise Invalid(f"An application has at most {_MOST_TAGS} tags, each of at most {_MOST_TAG_LENGTH} characters.")
    if any(len(entry.acl) > _MOST_LIST_TEXT for entry in context.am_container_spec.application_acls):
        raise Invalid(f"An application's access list holds at most {_MOST_LIST_TEXT} characters. Name groups instead.")
    lists = {entry.access_type: people_in(entry.acl) for entry in context.am_container_spec.application_acls}
    return Application(
        type=context.application_type[:_MOST_TYPE_LENGTH],
        tags=tuple(tags),
        viewers=lists.get(pb.APPACCESS_VIEW_APP, ()),
        modifiers=lists.get(pb.APPACCESS_MODIFY_APP, ()),
        partition=context.node_label_expression.strip() or None,
        address=address,
    )
