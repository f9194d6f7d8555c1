"""Drives a core, and holds each of its decisions against the naive scheduler and the ledger."""

from collections import Counter

from tests.core import naive_nodes
from tests.core.amounts import counted, share, total
from tests.core.facts import Facts, holding
from tests.core.ledger import Ledger
from tests.core.naive import Naive
from treadle.core import invariants, views
from treadle.core.cluster import Cluster
from treadle.model import events
from treadle.model.errors import TreadleError
from treadle.model.jobs import EXIT_KILLED, JobState, RunState
from treadle.model.nodes import NodeState

OPERATOR = events.Caller("operator", operator=True)
LIMITS = {
    "queue_limit",
    "user_limit",
    "user_least_share",
    "user_guarantee_multiple",
    "running_jobs",
    "master_limit",
    "outside_guarantee",
}
MOST_STEPS = 5000


class Rig:
    def __init__(self, settings):
        self.ledger = Ledger(settings)
        self.core = Cluster(self.ledger.snapshot(), 0.0)
        self.seen = Counter()  # Which cases have occurred.
        self.careful = True  # False: no check comes between events, since checks make the core catch up.
        self.waking = set()
        self._checked = None

    @property
    def now(self):
        return self.core.now

    def naive(self):
        return Naive(Facts(self.core, self.ledger))

    def apply(self, kind, *fields, **named):
        """False if the core refused."""
        event = kind(self.now, *fields, **named)
        before = self._fingerprint() if self.careful else None
        try:
            self.core.apply(event)
        except TreadleError:
            self.seen["refused"] += 1
            self._write()
            assert not self.careful or self._fingerprint() == before, f"The refused {event} changed something."
            return False
        self.seen[kind.__name__] += 1
        self.ledger.journal.append(event)
        if kind is events.Configure:
            self.ledger.settings = event.settings
        elif kind is events.Wake:
            self.waking.add(event.run)
        elif kind is events.Rest:
            self.waking.discard(event.run)
        self._write()
        if self.careful:
            self.check()
        return True

    def _write(self):
        runs = self.ledger.write(self.core.take_effects())
        resting = {run.id for run in self.ledger.runs.values() if run.state is RunState.RESTING}
        self.waking &= resting
        return runs

    def _fingerprint(self):
        core = self.core
        asks = [
            (job.record(), job.deadline, [(a.count, a.spec()) for a in job.all_asks()]) for job in core.jobs.values()
        ]
        runs, nodes = [run.record() for run in core.runs.values()], [node.record() for node in core.nodes.values()]
        return asks, runs, nodes, self._claims(), list(core.queues), core.settings, len(self.ledger.journal)

    def _claims(self):
        claims = (claim for pool in self.core.pool_order for claim in (*pool.promised, *pool.ordinary))
        return {claim: list(claim.holds) for claim in claims}

    # What must hold at any moment

    def check(self):
        core, ledger = self.core, self.ledger
        core.schedule(steps=0)
        self._write()
        invariants.check(core)
        assert_recorded(core.jobs, ledger.live_jobs())
        assert_recorded(core.runs, ledger.runs)
        assert_recorded(core.nodes, ledger.nodes)
        for job in core.jobs.values():
            self._check_asks(job, ledger.jobs[job.id])
        self._checked = (self.now, len(ledger.journal))

    def _check_asks(self, job, record):
        """The job asks for all that its record leaves to do, and nothing else."""
        spec, runs = record.spec, [run for run in self.ledger.runs.values() if run.job == job.id]
        if record.held or record.ending or record.waiting_for or record.state is JobState.SUSPENDED:
            due = 0
        elif spec.master or spec.gang:
            due = not (runs or job.deadline is not None or (spec.master and spec.master.unmanaged))
        else:
            ended = [run for run in self.ledger.unfinished_runs(job.id) if run.state is RunState.ENDED]
            again = sum(run.again or run.round < record.round for run in ended) - len(job.cooling)
            assert job.deadline is not None or not job.cooling
            due = min(spec.tasks - record.next_task + again, max((spec.max_parallel or spec.tasks) - len(runs), 0))
        assert (job.main.count if job.main else 0) == due
        assert not (due and (spec.master or spec.gang)) or record.state is JobState.WAITING
        assert all(ask.count == ask.wanted * (not record.held) for ask in job.asks.values() if ask.grows is None)
        growing = {run.id for ask in job.asks.values() if ask.count for run in ask.grows or ()}
        assert growing >= {run.id for run in runs if run.id in self.waking and record.ending is None}
        all_stopping = runs and all(run.state is RunState.STOPPING for run in runs)  # A preempted gang.
        assert bool(growing) or not record.resuming or record.ending is not None or all_stopping

    def reason(self, job):
        return views.job_info(self.core, job).waiting_on

    def check_reasons(self, naive):
        """Only at rest."""
        for job in self.core.jobs.values():
            reason = self.reason(job.id)
            wants = [want for want in naive.facts.wants.values() if want.job.id == job.id]
            if job.ending is None and (wants or job.state is not JobState.RUNNING):
                assert reason is not None and reason.text and reason.until, f"Job {job.id} waits for no reason."
            if reason is None:
                continue
            self.seen[f"why {reason.kind}"] += 1
            refusals = [naive[want.partition].refusals(want) for want in wants]
            if reason.kind in LIMITS:
                assert any(reason.kind in kinds for kinds in refusals), (reason, refusals)
            elif reason.kind in ("no_room", "locality", "no_suitable_node"):
                assert not all(refusals), (reason, refusals)
        for claim in naive.facts.claims.values():
            for name, count in claim.places.items() if not claim.promised else ():
                seats = naive_nodes.seats_in_time(naive.facts.machines[name], claim.want.size)
                assert seats >= count, f"The claim for {claim.want} waits for work that it may keep out."
            if naive[claim.want.partition].within_limits(claim):
                machines = [naive.facts.machines[name] for name in claim.places]
                assert all(naive_nodes.suits(naive.facts, claim.want, machine, claim) for machine in machines)
        views.queue_infos(self.core)
        views.node_infos(self.core)

    def rebuilt(self):
        """A core made from the ledger, which must stand where this one does."""
        self.check()
        ledger = self.ledger
        core = Cluster(ledger.snapshot(), self.now)
        invariants.check(core)
        assert_recorded(core.jobs, ledger.live_jobs())
        assert_recorded(core.runs, ledger.runs)
        enforced = ledger.settings.scheduler.enforced
        for info in views.queue_infos(core):
            runs = [run for run in ledger.runs.values() if run.partition == info.partition]
            beneath = [run for run in runs if f"{ledger.jobs[run.job].queue}.".startswith(f"{info.name}.")]
            assert counted(info.used, None) == total(holding(run, ledger.jobs[run.job], enforced) for run in beneath)
        return core

    def restart(self):
        up = [node.spec for node in self.ledger.nodes.values() if node.state is NodeState.UP]
        self.core = self.rebuilt()
        self.ledger.nodes = {node.name: node.record() for node in self.core.nodes.values()}
        self.waking.clear()
        self.check()
        self.seen["restart"] += 1
        for spec in up:
            self.apply(events.NodeJoined, spec)

    # The pass, one decision at a time

    def settle(self, decisions=MOST_STEPS):
        if self._checked != (self.now, len(self.ledger.journal)):
            self.check()
        naive, claims = self.naive(), self._claims()
        for _ in range(MOST_STEPS):
            counts = {ask: ask.count for ask in naive.facts.wants}
            bars = self._bars()
            more = self.core.schedule(steps=1)
            runs, before, claims = self._write(), claims, self._claims()
            if runs or claims != before or any(ask.count != count for ask, count in counts.items()):
                self.check()
                after = self.naive()
                self._judge(naive, after, runs, [ask for ask, count in counts.items() if ask.count < count])
                naive = after
                decisions -= 1
                if not decisions:
                    return
            elif bars != self._bars():
                naive = self.naive()
                self.seen["earmark" if naive.facts.earmarks else "bar"] += 1
            if not more:
                assert not naive.choices(), f"The core rests, but could grant {naive.choices()}."
                self.check_reasons(naive)
                return
        raise AssertionError("The pass does not end.")

    def _bars(self):
        return [(pool.bar, {key: each[:2] for key, each in pool.earmarks.items()}) for pool in self.core.pools.values()]

    def _judge(self, naive, after, runs, granted):
        new = [claim for key, claim in after.facts.claims.items() if key not in naive.facts.claims]
        if new and new[0].promised:
            self.seen["promise"] += 1
            self.on_promise(naive, after, new[0], [naive.facts.tasks[run.id] for run in runs])
        elif new:
            [key] = [key for key in after.facts.claims if key not in naive.facts.claims]
            self._judge_claim(naive, naive.facts.wants[key.ask])
        elif granted:
            [ask] = granted
            choice = self._judge_grant(naive, naive.facts.wants[ask], runs)
            self._judge_turns(after.facts, choice.want)
            self.on_grant(naive, after, choice, runs)
        else:
            self.seen["claim moved"] += 1

    def on_promise(self, naive, after, claim, victims):
        """For tests of preemption."""

    def on_grant(self, naive, after, choice, runs):
        """For tests of backfill and gangs."""

    def _judge_claim(self, naive, want):
        self.seen["claim"] += 1
        partition = naive[want.partition]
        assert not partition.refusals(want) and naive_nodes.place(naive.facts, want) is None
        [choice, *_] = partition.choices()
        assert choice.claim is None and partition.need(want) <= partition.need(choice.want), (want, choice)

    def _judge_grant(self, naive, want, runs):
        facts, partition, nodes = naive.facts, naive[want.partition], [run.node for run in runs]
        choices = partition.choices()
        same = [each for each in choices if each.want is want and sorted(each.nodes) == sorted(nodes)]
        assert same, f"The core granted {want} on {nodes}; the rules give {choices}."
        [choice] = same
        rooms = {name: facts.machines[name].room() for name in nodes}
        for run in runs if not want.grows else ():
            assert run.gpus == rooms[run.node].take(want.size)
        ordinary = [claim.want.demand for claim in partition.claims if not claim.promised]
        may_claim = not ordinary or share(total(ordinary), partition.tree.scale) < facts.scheduler.claim_share
        for other in partition.in_order() if may_claim and choice.claim is None else ():
            if partition.need(other) < partition.need(want) and not naive_nodes.awaited_places(facts, other):
                assert not naive_nodes.could_claim(facts, other), f"{want} overtook {other}, which got no claim."
        self.seen["grant"] += 1
        cases = {
            "grant to a claim": choice.claim,
            "grant beside a claim": any(set(facts.machines[name].claims) - {choice.claim} for name in nodes),
            "grant on a borrowed node": any(facts.machines[name].partition != want.partition for name in nodes),
            "grant to a gang": want.members > 1,
            "grant to grow": want.grows,
            "grant of a GPU": runs[0].gpus,
        }
        self.seen.update(case for case, occurred in cases.items() if occurred)
        return choice

    def _judge_turns(self, facts, want):
        if not want.grows:
            job, turns = want.job, facts.turns
            assert turns[want.partition, job.queue] == turns[want.partition, job.queue, job.user] == max(turns.values())

    # Time

    def advance(self, seconds, with_passes=True):
        """Agents kill each task whose grace has ended."""
        end = self.now + seconds
        while True:
            if with_passes:
                self.settle()
            stopping = [run.deadline for run in self.ledger.runs.values() if run.state is RunState.STOPPING]
            deadline = self.core.next_deadline()
            if self.now >= end and not any(at <= end for at in stopping):
                return
            self.core.apply(events.Tick(min(end, *stopping, end if deadline is None else deadline)))
            self._write()
            for run in list(self.ledger.runs.values()):
                if run.state is RunState.STOPPING and run.deadline <= self.now:
                    self.apply(events.RunExited, run.id, EXIT_KILLED)


def assert_recorded(live, records):
    assert live.keys() == records.keys()
    for key, stored in records.items():
        if (record := live[key].record()) != stored:
            pairs = {name: (getattr(record, name), getattr(stored, name)) for name in record.__struct_fields__}
            differences = {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}
            raise AssertionError(f"{type(record).__name__} {key}, in the core and as stored: {differences}")
