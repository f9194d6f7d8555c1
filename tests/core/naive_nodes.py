"""Which nodes an ask may use and gets, found by looking at every one."""

import math
from collections import Counter

from tests.core.amounts import CPUS, DEVICE, GPUS, MEMORY, copies, fits, less, times, total
from tests.core.facts import Room
from treadle.model.jobs import MASTER_TASK


def lenders(facts, partition):
    return [each.name for each in facts.settings.partitions if not each.exclusive] if partition == "default" else []


def machines_in(facts, *partitions):
    return [machine for machine in facts.machines.values() if machine.partition in partitions]


def preferred_racks(facts, want):
    return {*want.racks, *(facts.machines[name].rack for name in want.nodes if name in facts.machines)}


def awaited_places(facts, want):
    """The names that it still holds out for, if any."""
    until, on_nodes = want.since, sum(want.nodes.values())
    stages = [(set(want.nodes), on_nodes), (preferred_racks(facts, want), max(on_nodes, sum(want.racks.values())))]
    for names, preferring in stages if not want.strict else ():
        until += facts.scheduler.locality_wait if names else 0
        if names and facts.now < until and preferring >= max(want.wanted, 1) * want.members:
            return names
    return None


def allowed(facts, want, machine):
    spec, user = want.job.spec, want.job.user
    places = {*want.nodes, *want.racks} if want.strict else awaited_places(facts, want)
    return (
        machine.open
        and (not spec.only or machine.named(spec.only))
        and (places is None or machine.named(places))
        and not machine.named(spec.avoid + want.job.avoid)
        and all(machine.attributes.get(key) in values.split("|") for key, values in spec.require.items())
        and machine.spec.only_user in (None, user)
        and (user != "root" or machine.spec.allow_root)
    )


def _masters(machine, but):
    """The job and size of each that runs there, or has been promised room."""
    running = [(task.job, task.held) for task in machine.tasks if task.record.task == MASTER_TASK]
    promised = [claim.want for claim in machine.claims if claim.promised and claim.want.master and claim is not but]
    return running + [(want.job, want.size) for want in promised]


def leaves_room_for_tasks(facts, want, machine, own):
    def beside_masters(each):
        return less(each.size, total(size for _, size in _masters(each, own)))

    everywhere = machines_in(facts, machine.partition)
    others = [each for each in everywhere if each.open and each is not machine]
    masters = [job for each in everywhere for job, _ in _masters(each, own)]
    task = facts.task_sizes[want.job.id]
    large_enough = [each for each in everywhere if each.open and fits(task, each.size)]
    if masters and large_enough and not any(fits(task, beside_masters(each)) for each in large_enough):
        return False
    before = beside_masters(machine)
    takes_last_room = any(
        fits(size, before)
        and not fits(size, less(before, want.size))
        and not any(fits(size, beside_masters(each)) for each in others)
        for size in (facts.task_sizes[job.id] for job in (want.job, *masters))
    )
    if not takes_last_room:
        return True
    return not masters and not any(fits(want.size, each.size) and allowed(facts, want, each) for each in others)


def suits(facts, want, machine, own=None):
    if want.grows:
        return machine.up and machine.name in pinned(want)
    if not allowed(facts, want, machine):
        return False
    own = own if own in machine.claims and own.promised else None
    return not want.master or ((own or not machine.barred) and leaves_room_for_tasks(facts, want, machine, own))


def pinned(want):
    return Counter(task.record.node for task in want.grows)


def most_on(want, machine):
    return pinned(want)[machine.name] if want.grows else 1 if want.job.spec.one_per_node else want.members


def ready_at(facts, machine, size, count):
    """When that many tasks fit, by declared limits."""
    for at in [-math.inf, *sorted(task.ends for task in machine.tasks if task.ends < math.inf)]:
        if Room(machine.size, [task for task in machine.tasks if task.ends > at]).holds(size) >= count:
            return max(at, facts.now)
    return math.inf


def start_of(facts, claim):
    return max(ready_at(facts, facts.machines[name], claim.want.size, count) for name, count in claim.places.items())


def _room_after(machine, sizes, gone):
    """None if tasks of these sizes do not all fit."""
    room = machine.room(without=gone)
    return room.for_one if all(room.take(size) is not None for size in sizes) else None


def _rooms_after_promises(machine):
    """Each starts as soon as enough of the leaving tasks have gone."""
    leaving, sizes = [task for task in machine.tasks if task.leaving], []
    ends = [-math.inf, *sorted(task.ends for task in leaving)]
    for claim in machine.claims:
        sizes += [claim.want.size] * claim.places[machine.name]
        rooms = (_room_after(machine, sizes, [task for task in leaving if task.ends <= at]) for at in ends)
        yield next((room for room in rooms if room), None)


def _beside_claims(facts, machine):
    """The room that the node's claims will not need, and the time by which a task must be gone to take more."""
    claim, window, now = machine.claims[0], -math.inf, machine.room().for_one
    sizes = [each.want.size for each in machine.claims for _ in range(each.places[machine.name])]
    if claim.promised:
        later = list(_rooms_after_promises(machine))
    else:
        if (until := start_of(facts, claim)) < math.inf:
            window = until
        else:
            until = ready_at(facts, machine, claim.want.size, len(sizes))
        later = [_room_after(machine, sizes, [task for task in machine.tasks if task.ends <= until < math.inf])]
    spare = list(map(min, now, *later) if all(later) else less(now, total(sizes)))
    if total(sizes)[GPUS]:
        spare[GPUS] = min(now[GPUS], *(room[GPUS] // DEVICE * DEVICE for room in later)) if all(later) else 0
    return spare, window


def seats(facts, want, machine, own):
    count = min(machine.room().holds(want.size), most_on(want, machine))
    if not count or not suits(facts, want, machine, own):
        return 0
    if own in machine.claims:
        return count if len(machine.claims) == 1 else min(count, own.places[machine.name])
    if not machine.claims:
        return count
    spare, window = _beside_claims(facts, machine)
    job = want.job
    timed = job.time_limit is not None and not want.grows and job.spec.master is None
    if timed and facts.now + job.time_limit + facts.scheduler.grace <= window:
        return count
    return min(count, copies(want.size, spare), 1 if 0 < want.size[GPUS] < DEVICE else count)


def _offered(facts, machine):
    promised = machine.claims and machine.claims[0].promised
    return _beside_claims(facts, machine)[0] if promised else machine.room().for_one


def _spreads(facts, want):
    return facts.scheduler.spread if want.job.spec.spread is None else want.job.spec.spread


def _by_preference(facts, want, own):
    """Groups of machines, each in order."""
    spec, sign = want.job.spec, -1 if _spreads(facts, want) else 1

    def in_order(partition):
        def fit(machine):
            room = _offered(facts, machine)
            return (machine.size[GPUS] > 0, *times((room[GPUS], room[CPUS], room[MEMORY]), sign), machine.joined)

        return sorted(machines_in(facts, partition), key=fit)

    racks = preferred_racks(facts, want)
    home = in_order(want.partition)
    preferred = [[each for each in home if each.named(names)] for names in (want.nodes, racks)]
    waited_for = {each.partition for each in facts.wants.values() if each.unclaimed}
    may_borrow = not (want.master or spec.no_preempt)
    idle = [name for name in lenders(facts, want.partition) if name not in waited_for and may_borrow]
    claimed = [facts.machines[name] for name in own.places] if own else []
    return [claimed, *preferred, home, *map(in_order, idle)]


def _worth(facts, want, machine, room):
    """To the common GPU tasks: what each kind could take, and seven times what it could reach."""
    worth, own_kind = 0, (want.size, {key: set(values.split("|")) for key, values in want.job.spec.require.items()})
    for size, require, weight in facts.gpu_mixes[machine.partition]:
        parts = sum(free // min(size[GPUS], DEVICE) for free in room.devices) * min(size[GPUS], DEVICE) // size[GPUS]
        tasks = min([parts, *(room.free[index] // size[index] for index in (CPUS, MEMORY) if size[index])])
        reach = sum(free for free in room.devices if tasks and free >= min(size[GPUS], DEVICE))
        if all(machine.attributes.get(key) in values for key, values in require):
            taken = tasks * size[GPUS]
            worth += weight * (taken + 7 * (taken if (size, dict(require)) == own_kind else reach))
    return worth


def _sparing_gpus(facts, want, machines):
    """Of machines on which it fits, tightest first. No cluster here has more rooms than the core weighs."""
    firsts = {}
    for machine in machines:
        room = _offered(facts, machine)
        firsts.setdefault((room[GPUS], room[CPUS], room[MEMORY]), machine)

    def loss(machine):
        after = machine.room()
        after.take(want.size)
        return _worth(facts, want, machine, machine.room()) - _worth(facts, want, machine, after)

    return min(firsts.values(), key=loss)


def place(facts, want, own=None):
    """The node of each task of one grant, or None."""
    found, groups = (
        [],
        [[facts.machines[name] for name in pinned(want)]] if want.grows else _by_preference(facts, want, own),
    )
    if want.members == 1 and not want.grows and not _spreads(facts, want):
        fitting = next(
            filter(None, ([each for each in group if seats(facts, want, each, own)] for group in groups)), []
        )
        if fitting and fitting[0].size[GPUS]:
            return [_sparing_gpus(facts, want, fitting).name]
    for machine in dict.fromkeys(machine for group in groups for machine in group):
        found += [machine.name] * seats(facts, want, machine, own)
        if len(found) >= want.members:
            return found[: want.members]
    return None


def seats_in_time(machine, size):
    return Room(machine.size, [task for task in machine.tasks if task.lasting]).holds(size)


def could_claim(facts, want):
    machines = [each for each in machines_in(facts, want.partition) if not each.claims and suits(facts, want, each)]
    return sum(min(seats_in_time(each, want.size), most_on(want, each)) for each in machines) >= want.members
