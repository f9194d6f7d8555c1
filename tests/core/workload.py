"""A random cluster that stays as it is, and tasks that run for as long as they please."""

from msgspec import structs

from tests.core import naive_nodes
from tests.core import naive_preemption as rules
from tests.core.dice import GIB, NODES, USERS, Dice
from tests.core.rig import OPERATOR
from tests.core.watch import Watch
from treadle.model import events
from treadle.model.jobs import MASTER_TASK, AskSpec, JobSpec, RunState
from treadle.model.nodes import NodeSpec
from treadle.model.settings import Basis, Part


class Workload(Watch):
    """Three acts: queues come one after another with endless tasks; all stands still; then every task ends."""

    def __init__(self, seed):
        self.seed, self.breaches = seed, {}
        dice = self.dice = Dice(seed)
        super().__init__(self._settings(dice))
        for name in NODES[: dice.one(1, 2, 3, 4, 5)]:
            node = dice.node(name)
            partition = node.partition if name != NODES[0] else "default"
            self.apply(events.NodeJoined, NodeSpec(name=name, total=node.total, rack=node.rack, partition=partition))
        self.promises = {}  # By claim: for what, and since when.
        self.attempts = {}
        self.masters_moved = -1  # When one last started or asked, which changes where the next may go.
        self.children = {}
        self.timed = dice.chance(0.3)

    @staticmethod
    def _settings(dice):
        settings = dice.settings(densities=(0, 0, 0.05, 0.15), siblings=(1, 1, 2, 3))
        root, *queues = settings.queues
        for index, queue in enumerate(queues):
            if dice.chance(0.7):
                queues[index] = structs.replace(queue, guarantee={"*": Part(Basis.SHARES, dice.one(1, 1, 2, 4))})
            if dice.chance(0.15 * dice.taste("other grounds")):
                ground = dice.one({"preempt_by_priority": True}, {"fair_share_after": 0.0, "fair_share_threshold": 1.0})
                queues[index] = structs.replace(queues[index], **ground)
        scheduler = structs.replace(settings.scheduler, preemption_report_only=False, grace=dice.one(2.0, 8.0))
        return structs.replace(settings, queues=(root, *queues), scheduler=scheduler, excluded_nodes=())

    def expect(self, promise, holds, *detail):
        self.seen[promise] += 1
        if not holds:
            self.breaches.setdefault(promise, (f"seed {self.seed}, at {self.now}", *detail))

    def play(self):
        dice, queues = self.dice, [path for path, queue in self.core.queues.items() if queue.is_leaf]
        for count in (5, 1, 2, 1, 2, 1):
            queue = dice.choice(queues)
            for _ in range(count):
                self._submit(queue)
            self._run_for(dice.one(1, 5, 9))
            if self.timed:
                self._end_some(0.3)
        self.timed = any(job.time_limit for job in self.ledger.jobs.values())  # A queue may have a default.
        if not self.timed:
            self._stand_still()
        self._drain()
        return self

    def _submit(self, queue):
        dice = self.dice
        spec = dice.job([queue], list(self.ledger.nodes), masters=0.15)
        spec = structs.replace(spec, time_limit=dice.one(4.0, 8.0, 16.0, 40.0, 40.0, None) if self.timed else None)
        if dice.chance(0.7):
            spec = structs.replace(spec, partition=None, no_preempt=False, only=(), require={})
        if spec.master:
            spec = structs.replace(spec, master=structs.replace(spec.master, lease=1e6, unmanaged=False))
        self.settle()
        self.apply(events.Submit, events.Caller(dice.choice(USERS)), len(self.ledger.jobs) + 1, spec)

    def _play_masters(self):
        """Each attempt asks for three tasks, and starts what it gets."""
        for run in list(self.ledger.runs.values()):
            head = (OPERATOR, run.job, run.attempt)
            if run.state is RunState.GRANTED:
                self.apply(events.StartGrant, *head, run.id)
            elif run.task == MASTER_TASK and self.attempts.get(run.job) != run.attempt:
                self.attempts[run.job], self.masters_moved = run.attempt, self.now
                self.apply(events.SetAsks, *head, (AskSpec(count=3),))

    def _run_for(self, seconds):
        """Nothing happens but what the core brings about, until all its promises are due."""
        self.settle()
        self._play_masters()
        self.advance(seconds)

    def _end_some(self, probability):
        """A master ends only after its tasks, and a task that has submitted a job only after that job."""
        for run in list(self.ledger.runs.values()):
            if self._can_go_on(run) and self.dice.chance(probability):
                if run.state is RunState.RESTING:
                    self.apply(events.Wake, OPERATOR, run.job, run.id)
                elif run.id in self.children or not self._nests(run):
                    self.seen["a master ends"] += run.task == MASTER_TASK
                    self.apply(events.RunExited, run.id, 0)
                self.settle()

    def _nests(self, run):
        parent, child = self.ledger.jobs[run.job], len(self.ledger.jobs) + 1
        if not self.dice.chance(0.1 * self.dice.taste("nesting")) or parent.spec.master or child > 25:
            return False
        spec = JobSpec(queue=parent.queue, size={"cpus": 1, "memory": GIB})
        if self.apply(events.Submit, events.Caller(parent.user), child, spec):
            self.children[run.id] = child
            self.apply(events.Rest, OPERATOR, run.job, run.id)
        return run.id in self.children

    def _can_go_on(self, run):
        run = self.ledger.runs.get(run.id)
        if run is None or run.state not in (RunState.RUNNING, RunState.RESTING) or run.id in self.waking:
            return False
        if run.task == MASTER_TASK:
            return len(self.core.jobs[run.job].runs) == 1 and not self.ledger.jobs[run.job].asks
        return self.children.get(run.id) not in self.core.jobs

    def _stand_still(self):
        for _ in range(8):
            self._run_for(11)
        kills = self.seen["kill"]
        for _ in range(3):
            self._run_for(11)
        if kills:
            self.expect("preemption stops", self.seen["kill"] == kills)
        naive = self.naive()
        for want in naive.facts.wants.values() if self.ledger.settings.scheduler.preemption else ():
            partition = naive[want.partition]
            if rules.is_within_guarantee(partition, partition.leaf(want.job), want.demand):
                found = rules.node_to_reclaim(partition, want)
                self.expect("a guarantee is reclaimed", found is None, want, found)

    def _drain(self):
        """What is left in the end could not start even if nothing else were waiting."""
        idle = 0
        while idle < 3:
            assert self.now < 2000, "The work never ends."
            self._run_for(4 if idle else 1)
            busy = any(self._can_go_on(run) or run.outcome for run in self.ledger.runs.values())
            idle = 0 if busy else idle + 1
            self._end_some(0.8)
        naive = self.naive()
        for want in naive.facts.wants.values() if not self.timed or not self.ledger.runs else ():
            partition = naive[want.partition]
            machines = naive_nodes.machines_in(naive.facts, want.partition)
            usable = [machine for machine in machines if naive_nodes.suits(naive.facts, want, machine)]
            fit = rules.would_start(partition, want, (), usable) and not partition.refusals(want)
            self.expect("every job that fits starts", not fit and not naive.facts.claims, want)
        self.seen["a task waits for a job"] += len(self.children)

    def on_promise(self, naive, after, claim, victims):
        super().on_promise(naive, after, claim, victims)
        for key, (want, _) in self.promises.items():
            if key in after.facts.claims and after.facts.claims[key].places.keys() & claim.places:
                self.promises[key] = (want, self.now)  # Promises on one node start in the order in which they fit.
        if victims:
            [key] = [key for key, each in after.facts.claims.items() if each is claim]
            self.promises[key] = (claim.want, self.now)

    def on_grant(self, naive, after, choice, runs):
        super().on_grant(naive, after, choice, runs)
        if choice.want.master:
            self.masters_moved = self.now
        for key, claim in naive.facts.claims.items():
            if claim is choice.claim and self.promises.pop(key, None):
                self.expect("a kill is followed by a start", True)

    def check_reasons(self, naive):
        super().check_reasons(naive)
        facts = naive.facts
        for key, (want, at) in list(self.promises.items()):
            if key not in facts.claims or self.now > at + facts.scheduler.grace:
                del self.promises[key]
                job = self.core.jobs.get(want.job.id)
                changed = job is None or job.attempt != want.job.attempt or job.ending or key.ask not in job.all_asks()
                crowded_out = want.master and self.masters_moved >= at
                self.expect("a kill is followed by a start", changed or crowded_out, want)
        for job in facts.jobs.values():
            wants = [want for want in facts.wants.values() if want.job is job]
            if len(wants) == 1 and _has_idle_room(facts, wants[0]):
                reason = self.reason(job.id)
                named = reason.kind not in ("no_room", "no_suitable_node") or "claimed" in reason.text
                self.expect("idle room has a reason", named, wants[0], reason.text)


def _has_idle_room(facts, want):
    machines = [
        each for each in naive_nodes.machines_in(facts, want.partition) if naive_nodes.allowed(facts, want, each)
    ]
    return sum(min(each.room().holds(want.size), naive_nodes.most_on(want, each)) for each in machines) >= want.members
