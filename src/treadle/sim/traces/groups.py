"""YARN's logs name no groups, though its ACLs and placement rules mostly go by them."""

from collections import Counter
from contextlib import suppress

from msgspec import structs

from treadle.core.access import may_submit
from treadle.core.cluster import Cluster
from treadle.core.queue_tree import lookup
from treadle.core.queues import Queue
from treadle.core.routing import destination
from treadle.model.errors import TreadleError, listed
from treadle.model.events import Caller
from treadle.sim.scenario import JobPlan


def with_likely_groups(jobs: list[JobPlan], cluster: Cluster, notes: list[str]) -> list[JobPlan]:
    """Each job did run, so its user was in a group that let it into its queue."""
    callers: dict[tuple[str | None, str], Caller] = {}
    assumed: Counter[str] = Counter()
    fitted = jobs.copy()
    for index, job in enumerate(jobs):
        if job.by.groups:
            continue
        if (key := (job.spec.queue, job.by.user)) not in callers:
            callers[key] = _likely_caller(cluster, job)
        if callers[key].groups:
            fitted[index] = structs.replace(job, by=callers[key])
            assumed.update(callers[key].groups)
    if assumed:
        notes.append(
            "The log names no groups. Jobs whose user is taken to be in one that lets them into their queue: "
            f"{assumed.total():,} ({listed(assumed)})."
        )
    return fitted


def _likely_caller(cluster: Cluster, job: JobPlan) -> Caller:
    logged = None
    with suppress(TreadleError):
        logged = lookup(cluster, job.spec.queue) if job.spec.queue else None
    placed = destination(cluster, job.by, job.spec)
    for queue in filter(None, (logged, placed)):
        for groups in ((), *((name,) for name in _groups_of(cluster, queue))):
            caller = Caller(job.by.user, groups)
            reached = destination(cluster, caller, job.spec)
            if reached and reached.path == queue.path and may_submit(cluster, caller, queue):
                return caller
    return job.by


def _groups_of(cluster: Cluster, queue: Queue) -> dict[str, None]:
    """Those that may submit to it, those that rules name, and its own names where a rule makes paths of groups."""
    rules = cluster.settings.placement
    names = [name[1:] for each in queue.lineage for name in each.settings.submitters or () if name.startswith("@")]
    names += [name for rule in rules for name in rule.groups]
    if any("{group}" in (rule.queue or "") for rule in rules):
        names += queue.path.split(".")[:0:-1]
    return dict.fromkeys(names)
