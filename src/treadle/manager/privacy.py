"""What others are shown of a job. Words that come from its tasks can hold its command, its files' names or its data."""

from msgspec import structs

from treadle.core.access import is_trusted
from treadle.core.cluster import Cluster
from treadle.manager.identity import Identity, Kind
from treadle.model.jobs import JobRecord, RunRecord
from treadle.model.views import JobInfo


def may_read(core: Cluster, who: Identity, job: JobInfo | JobRecord) -> bool:
    if who.confined:
        return job.id == who.job
    return who.caller.user == job.user or (who.kind is Kind.USER and is_trusted(core, who.caller, job.user, job.queue))


def shown_job(core: Cluster, who: Identity, job: JobInfo) -> JobInfo:
    if may_read(core, who, job):
        return job
    progress = job.progress and structs.replace(job.progress, message="")
    return structs.replace(job, reason=None, address=None, progress=progress)


def shown_runs(core: Cluster, who: Identity, job: JobInfo, runs: list[RunRecord]) -> list[RunRecord]:
    return runs if may_read(core, who, job) else [structs.replace(run, message=None, address=None) for run in runs]
