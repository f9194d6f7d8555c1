"""The rules of docs/scheduling.md with nothing cached: every decision looks at every ask, limit and node again."""

import math
from typing import NamedTuple

from tests.core import naive_nodes
from tests.core.amounts import EACH, MEMORY, NAMES, NOTHING, fits, less, plus, share, steps, total
from tests.core.facts import Claimed, Want
from tests.core.naive_queues import Queue, Tree, part_for, whole_steps
from treadle.model.jobs import MASTER_TASK, JobRecord, JobState, RunState
from treadle.model.settings import Basis, Order

YEAR = 365 * 86400.0


class Charge(NamedTuple):
    job: JobRecord
    amount: tuple
    master: bool
    source: object  # A task or a claim.


class Limit(NamedTuple):
    kind: str
    queue: Queue
    most: tuple
    charges: list


class Choice(NamedTuple):
    want: Want
    nodes: list
    claim: Claimed | None = None


def use(charges):
    return total(charge.amount for charge in charges)


class Partition:
    def __init__(self, facts, name):
        self.facts, self.name = facts, name
        own = naive_nodes.machines_in(facts, name)
        reach = own + naive_nodes.machines_in(facts, *naive_nodes.lenders(facts, name))
        size = total(machine.size for machine in own if machine.counts)
        self.tree = Tree(facts, name, size, total(machine.size for machine in reach if machine.counts))
        free = total(machine.room().free for machine in reach if machine.open)
        self.used_up = [index for index in EACH if size[index] and not free[index]]
        self.claims = [claim for claim in facts.claims.values() if claim.want.partition == name]
        self.waiting = [want for want in facts.wants.values() if want.partition == name and want.unclaimed]
        self.tasks = [task for task in facts.tasks.values() if task.record.partition == name]
        self.charges = [Charge(task.job, task.held, task.record.task == MASTER_TASK, task) for task in self.tasks]
        self.charges += [Charge(each.want.job, each.want.demand, each.want.master, each) for each in self.claims]

    def leaf(self, job):
        return self.tree.queues[job.queue]

    def of_queue(self, queue):
        return [charge for charge in self.charges if queue.holds(charge.job)]

    def of_user(self, leaf, user):
        return [charge for charge in self.of_queue(leaf) if charge.job.user == user]

    # Limits

    def size_limits(self, job):
        leaf = self.leaf(job)
        limits = [Limit("queue_limit", each, each.limit, self.of_queue(each)) for each in leaf.lineage if each.limit]
        if portion := leaf.settings.user_limit:
            most = self.tree.limit(portion, leaf.ceiling)
            limits.append(Limit("user_limit", leaf, most, self.of_user(leaf, job.user)))
        return limits

    def refusals(self, want):
        """The kinds of all the limits that refuse it."""
        job, leaf = want.job, self.leaf(want.job)
        limits = self.size_limits(job)
        kinds = {limit.kind for limit in limits if not fits(want.demand, less(limit.most, use(limit.charges)))}
        kinds |= self.kept_from(want)
        if want.master:
            kinds |= self._master_refusals(want, leaf)
        if job.spec.no_preempt and self._guarantees_stated():
            bound = tuple(amount or math.inf for amount in leaf.guarantee) if any(leaf.guarantee) else NOTHING
            if not fits(want.demand, less(bound, use(self.of_queue(leaf)))):
                kinds.add("outside_guarantee")
        if not self._has_slot(job) and self._slots_taken(job, leaf):
            kinds.add("running_jobs")
        only_masters = not any(use(charge for charge in self.of_user(leaf, job.user) if not charge.master))
        return kinds if only_masters and not want.master else kinds | self._user_refusals(leaf, job.user)

    def kept_from(self, want):
        """The kinds of the limits that keep from it what is earmarked for another."""
        job, leaf, kinds = want.job, self.leaf(want.job), set()
        for limit in self.size_limits(job) if want not in self.facts.earmarked else ():
            owner = job.user if limit.kind == "user_limit" else None
            kept = self.facts.earmarks.get((self.name, job.queue, owner)) if limit.queue is leaf else None
            if kept and not fits(want.demand, less(limit.most, plus(use(limit.charges), kept.demand))):
                kinds.add(limit.kind)
        return kinds

    def _guarantees_stated(self):
        queues = self.facts.settings.queues
        return any(each.guarantee for queue in queues for each in (queue, *queue.partitions.values()))

    def _master_refusals(self, want, leaf):
        job, kinds = want.job, set()
        for _, _, limit, held in self.size_limits(job):
            masters = [charge for charge in held if charge.master]
            sizes = [self.facts.task_sizes[each.id] for each in (job, *(charge.job for charge in masters))]
            largest = tuple(map(max, NOTHING, *sizes))
            if any(use(masters)) and not fits(plus(want.size, largest), less(limit, use(masters))):
                kinds.add("task_room")
        for portion, held, user in (
            (self.tree.stated(leaf, "master_limit"), self.of_queue(leaf), None),
            (self.tree.stated(leaf, "user_master_limit"), self.of_user(leaf, job.user), job.user),
        ):
            if not portion:
                continue
            masters = use(charge for charge in held if charge.master)
            spared = self.of_queue(leaf) if any(part.basis is Basis.GUARANTEE for part in portion.values()) else held
            cap = tuple(self._master_cap(portion, leaf, user, index) for index in EACH)
            if any(use(charge for charge in spared if charge.master)) and not fits(want.size, less(cap, masters)):
                kinds.add("master_limit")
        return kinds

    def _master_cap(self, portion, leaf, user, index):
        part, step = part_for(portion, index), steps(NAMES[index], self.facts.scheduler.task_step.get(NAMES[index], 0))
        if part is None:
            return math.inf
        if part.basis is Basis.ABSOLUTE:
            amount = steps(NAMES[index], part.value)
        elif part.basis is Basis.GUARANTEE:
            amount, least = part.value * leaf.guarantee[index], leaf.settings.user_least_share
            if user is not None and least is not None and leaf.settings.user_guarantee_multiple is not None:
                sharing = {charge.job.user for charge in self.of_queue(leaf) if charge.master and any(charge.amount)}
                amount *= min(max(least, 1 / max(len(sharing), 1)) * weight_of(leaf, user), 1)
        else:
            amount = part.value * (self.tree.size if part.basis is Basis.CLUSTER else leaf.ceiling)[index]
        return math.ceil(amount / step - 1e-9) * step if step else whole_steps(amount)

    def _multiple_bound(self, leaf, multiple):
        bound, scheduler = multiple * share(leaf.guarantee, leaf.scale), self.facts.scheduler
        step = steps("memory", scheduler.task_step.get("memory", 0))
        if not (scheduler.soft_user_limits and step and MEMORY in leaf.scale):
            return bound
        rounded = math.ceil(max(leaf.guarantee[MEMORY], step) * multiple / step - 1e-9) * step
        return max(bound, rounded / leaf.scale[MEMORY])

    def _has_slot(self, job):
        states = {task.record.state for task in self.facts.tasks.values() if task.job is job}
        claims = any(claim.want.job is job for claim in self.facts.claims.values())
        return claims or job.id in self.facts.seated or (job.state is JobState.RUNNING and states != {RunState.RESTING})

    def _slots_taken(self, job, leaf):
        def full(most, counts):
            jobs = self.facts.jobs.values()
            return most is not None and sum(counts(each) and self._has_slot(each) for each in jobs) >= most

        anywhere = self.facts.scheduler.user_max_running_jobs
        return (
            any(full(queue.settings.max_running_jobs, queue.holds) for queue in leaf.lineage)
            or full(leaf.settings.user_max_running_jobs, lambda each: each.user == job.user and leaf.holds(each))
            or full(anywhere.get(job.user, anywhere.get("*")), lambda each: each.user == job.user)
        )

    def _competes(self, want, leaf):
        capped = want.master and "master_limit" in self._master_refusals(want, leaf)
        return not capped and (self._has_slot(want.job) or not self._slots_taken(want.job, leaf))

    def _user_refusals(self, leaf, user):
        settings, kinds = leaf.settings, set()
        if settings.user_guarantee_multiple is None and settings.user_least_share is None:
            return kinds
        held = use(self.of_user(leaf, user))
        level = share(held, leaf.scale) / weight_of(leaf, user)

        def below(bound):
            return level <= bound + 1e-9 if self.facts.scheduler.soft_user_limits else level < bound - 1e-9

        multiple = settings.user_guarantee_multiple
        if (
            multiple is not None
            and any(held)
            and any(leaf.guarantee)
            and not below(self._multiple_bound(leaf, multiple))
        ):
            kinds.add("user_guarantee_multiple")
        waiting = sorted(
            {want.job.user for want in self.waiting if leaf.holds(want.job) and self._competes(want, leaf)}
        )
        if settings.user_least_share is not None and user in waiting:
            shares = [share(use(self.of_user(leaf, each)), leaf.scale) for each in waiting]
            average = sum(shares) / sum(weight_of(leaf, each) for each in waiting)
            due = leaf.guarantee if any(leaf.guarantee) else leaf.ceiling
            size = max(share(due, leaf.scale), share(use(self.of_queue(leaf)), leaf.scale))
            if not below(settings.user_least_share * size) and level > average + 1e-9:
                kinds.add("user_least_share")
        return kinds

    def within_limits(self, claim):
        """Other claims do not count against one that has its room."""
        return all(
            fits(claim.want.demand, less(limit, use(charge for charge in held if charge.source not in self.claims)))
            for _, _, limit, held in self.size_limits(claim.want.job)
        )

    # Order

    def _measured(self, charges):
        return tuple(0 if index in self.used_up else amount for index, amount in enumerate(use(charges)))

    def need(self, want):
        """Lower is needier."""
        job, leaf, turns = want.job, self.leaf(want.job), self.facts.turns
        key = [
            (*self.tree.need(queue, self._measured(self.of_queue(queue))), turns[self.name, queue.path])
            for queue in reversed(leaf.lineage[:-1])
        ]
        order, aging = leaf.settings.order or Order.FAIR, leaf.settings.aging
        priority = (job.submitted / aging - job.priority) if aging else -job.priority
        if order is Order.FAIR:
            weight = weight_of(leaf, job.user)
            held = share(self._measured(self.of_user(leaf, job.user)), leaf.scale) / weight
            key.append((held, self._past(job) - math.log2(weight), turns[self.name, job.queue, job.user]))
        elif order is Order.FAIR_JOBS:
            key.append((share(self._measured(each for each in self.charges if each.job is job), leaf.scale),))
        if order is Order.SHORTEST:
            doublings = math.log2(job.time_limit or YEAR)
            key.append((round(priority + doublings, 9),) if aging else (priority, job.submitted + 86400 * doublings))
        else:
            key.append((round(priority, 9),))
        return [*key, (job.id, not want.grows, -want.priority, want.request_id, want.since)]

    def _past(self, job):
        """The logarithm of the user's past use, as it would stand at time 0."""
        past, half_life = self.facts.past_use.get((job.queue, job.user, self.name)), self.facts.scheduler.half_life
        recorded = math.log2(past.amount) + past.at / half_life if past and past.amount else -math.inf
        exact = self.facts.pasts[self.name, job.queue, job.user]  # Its last bit may break a tie.
        assert math.isclose(exact, recorded, abs_tol=1e-9)
        return exact

    def in_order(self):
        """The asks that pass their limits, the neediest first."""
        return sorted((want for want in self.waiting if not self.refusals(want)), key=self.need)

    def choices(self):
        """What may be granted next: nothing, one thing, or asks of one job that the rules do not tell apart."""
        for claim in self.claims:
            if self.within_limits(claim) and (nodes := naive_nodes.place(self.facts, claim.want, claim)):
                return [Choice(claim.want, nodes, claim)]
        placed = {want: nodes for want in self.waiting if (nodes := naive_nodes.place(self.facts, want))}
        needs = {want: self.need(want) for want in placed if not self.refusals(want)}
        return [Choice(want, placed[want]) for want in needs if needs[want] == min(needs.values())]


def weight_of(leaf, user):
    return (leaf.settings.user_weights or {}).get(user, 1.0)


class Naive(dict):
    """The partitions, by name."""

    def __init__(self, facts):
        self.facts = facts

    def __missing__(self, name):
        self[name] = Partition(self.facts, name)
        return self[name]

    def choices(self):
        names = dict.fromkeys(want.partition for want in self.facts.wants.values())
        return [choice for name in names for choice in self[name].choices()]
