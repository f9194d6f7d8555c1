"""Every event that can reach a core, at random, sensible or not."""

from msgspec import structs

from tests.core.dice import LOCALITY_WAIT, NODES, USERS, Dice
from tests.core.rig import OPERATOR
from tests.core.watch import Watch
from treadle.core import views
from treadle.core.entitlements import refresh_some
from treadle.model import events
from treadle.model.jobs import ENDED_STATES, MASTER_TASK, JobState, RunState

ACTIONS = {
    "submit": 12,
    "exit": 9,
    "wait": 4,
    "master": 9,
    "control": 4,
    "rest": 3,
    "update": 2,
    "retry": 1,
    "node": 3,
    "configure": 1,
    "burst": 2,
    "rebuild": 1,
}
"""With how often each happens."""


class Chaos(Watch):
    users = USERS

    def __init__(self, seed):
        self.dice = Dice(seed)
        super().__init__(self.dice.settings())
        for name in NODES[: self.dice.one(1, 2, 3, 3, 4, 7)]:
            self.apply(events.NodeJoined, self.dice.node(name))

    def act(self, action=None):
        self._do(action or self._any(ACTIONS))
        pace = self.dice.random()
        if pace < 0.85:
            self.settle()
        elif pace < 0.92:
            self.settle(decisions=1)

    def _any(self, actions):
        return self.dice.choices(list(actions), [ACTIONS[name] * (self.dice.taste(name) or 0.5) for name in actions])[0]

    def _do(self, action):
        getattr(self, f"do_{action}")(self.dice)

    def _job(self, suits=lambda job: True):
        jobs = [job for job in self.ledger.live_jobs().values() if suits(job)]
        return self.dice.choice(jobs) if jobs else None

    def _run(self, suits=lambda run: True):
        runs = [run for run in self.ledger.runs.values() if suits(run)]
        return self.dice.choice(runs) if runs else None

    def _caller(self, job):
        return self.dice.one(*[events.Caller(job.user, job.groups)] * 8, OPERATOR, events.Caller("bob"))

    def _queues(self):
        queues = self.ledger.settings.queues
        leaves = [queue.name for queue in queues if not any(each.name.startswith(f"{queue.name}.") for each in queues)]
        made = [f"{queue.name}.{child}" for queue in queues if queue.template for child in "xz"]
        return (leaves + made) * 5 + [None, "nowhere"]

    def _ended(self, spec):
        known = [self.ledger.jobs[job] for job in (*spec.after, *spec.after_any) if job in self.ledger.jobs]
        return {job.id: job.state for job in known if job.state in ENDED_STATES}

    def _dependencies(self, dice):
        others = [(dice.randint(1, len(self.ledger.jobs) + 1),)]
        return dice.some(0.04, after=others, after_any=others)

    def _before_admission(self):
        """A full queue makes a pass of its own before it refuses, which must not go unwatched."""
        if self.careful and any(queue.settings.max_waiting_jobs for queue in self.core.queues.values()):
            self.settle()

    def _outwait_locality(self):
        """An ask learns the racks of its preferred nodes when a wait begins, and the naive scheduler at every step."""
        if any(ask.nodes or ask.racks for job in self.core.jobs.values() for ask in job.all_asks()):
            self.advance(2 * LOCALITY_WAIT, with_passes=False)

    def do_submit(self, dice):
        self._before_admission()
        spec = structs.replace(dice.job(self._queues(), list(self.ledger.nodes)), **self._dependencies(dice))
        user = dice.choice(self.users)
        by = events.Caller(user, ("staff",) if user == "bob" else ())
        self.apply(events.Submit, by, len(self.ledger.jobs) + 1, spec, self._ended(spec))

    def do_exit(self, dice):
        if run := self._run(lambda run: run.task != MASTER_TASK or dice.chance(0.2)):
            code = dice.one(0, 0, 0, 0, 0, 0, 1, 127, None)
            self.apply(events.RunExited, run.id, code, launched=code != 127)

    def do_wait(self, dice):
        self.advance(dice.one(1, 1, 2, 4, 8, 20), with_passes=self.careful and dice.chance(0.9))

    def do_master(self, dice):
        job = self._job(lambda job: job.spec.master and job.attempt)
        if job is None:
            self.do_submit(dice)
            return
        head = (self._caller(job), job.id, job.attempt - dice.chance(0.03))
        runs = [run for run in self.ledger.runs.values() if run.job == job.id]
        granted = [run for run in runs if run.state is RunState.GRANTED]
        if granted and dice.chance(0.6):
            for run in granted[: dice.one(1, 9)]:
                self.apply(events.StartGrant, *head, run.id)
        elif runs and dice.chance(0.3):
            self.apply(events.ResizeRun, *head, dice.choice(runs).id, dice.size())
        elif dice.chance(0.04):
            self.apply(events.FailAttempt, *head)
        elif dice.chance(0.06):
            self.apply(events.FinishJob, *head, dice.one(JobState.SUCCEEDED, JobState.FAILED, JobState.RUNNING))
        else:
            asks = [dice.ask() for _ in range(dice.one(0, 1, 1, 2))]
            asks += [structs.replace(ask, count=dice.one(0, 1, 4)) for ask in job.asks if dice.chance(0.3)]
            release = tuple(run.id for run in runs if dice.chance(0.15))
            self.apply(events.SetAsks, *head, tuple(asks), release, dice.one(*[None] * 6, (), (dice.choice(NODES),)))

    def do_control(self, dice):
        if job := self._job(lambda job: job.held or job.state is JobState.SUSPENDED or dice.chance(0.3)):
            undo = [events.Release] * job.held + [events.Resume] * (job.state is JobState.SUSPENDED)
            kinds = [events.Kill, events.Hold, events.Suspend, events.Suspend, events.Release, events.Resume]
            self.apply(dice.one(*kinds, *undo * 8), self._caller(job), job.id)

    def do_rest(self, dice):
        if run := self._run(lambda run: run.state is RunState.RESTING or dice.chance(0.3)):
            wakes = dice.chance(0.9 if run.state is RunState.RESTING else 0.05)
            self.apply(events.Wake if wakes else events.Rest, OPERATOR, run.job, run.id)

    def _changed(self, spec, dice):
        terms = dice.terms(self._queues(), list(self.ledger.nodes))
        terms |= dice.some(0.3, time_limit=[None], max_parallel=[None, 1])
        changes = {name: value for name, value in terms.items() if dice.chance(0.4)}
        return structs.replace(spec, **changes, **self._dependencies(dice))

    def do_update(self, dice):
        if job := self._job():
            spec = self._changed(job.spec, dice)
            self.apply(events.Update, self._caller(job), job.id, spec, self._ended(spec))

    def do_retry(self, dice):
        self._before_admission()
        jobs = [job for job in self.ledger.jobs.values() if job.state in ENDED_STATES or dice.chance(0.05)]
        if jobs:
            job = dice.choice(jobs)
            spec = self._changed(job.spec, dice) if dice.chance(0.3) else job.spec
            runs = self.ledger.unfinished_runs(job.id)
            self.apply(events.Retry, self._caller(job), job, runs, spec, self._ended(spec))

    def do_node(self, dice):
        name = dice.choice([*self.ledger.nodes, *self.ledger.nodes, dice.choice(NODES)])
        known = self.ledger.nodes.get(name)
        kind = dice.one(
            *[events.NodeJoined, events.ChangeNode] * 3, events.NodeAway, events.NodeLost, events.RemoveNode
        )
        if kind in (events.NodeAway, events.NodeLost):
            self.apply(kind, name)
            return
        self._outwait_locality()
        if kind is events.NodeJoined:
            spec = structs.replace(known.spec, **dice.some(0.2, instance=["a", "b"])) if known else dice.node(name)
            self.apply(kind, spec)
        else:
            self.apply(kind, OPERATOR, name, *[dice.node_changes()] * (kind is events.ChangeNode))

    def do_configure(self, dice):
        settings = dice.settings() if dice.chance(0.5) else dice.amended(self.ledger.settings)
        self.apply(events.Configure, dice.one(*[OPERATOR] * 9, events.Caller("ann")), settings)

    def do_burst(self, dice):
        self.careful = False
        for _ in range(dice.one(2, 3, 6)):
            self._do(self._any([name for name in ACTIONS if name not in ("burst", "rebuild")]))
            refresh_some(self.core, dice.one(0, 1, 40))  # As among many queues, where events come between its turns.
        self.careful = True
        self.check()

    def do_rebuild(self, dice):
        self.restart() if dice.chance(0.5) else self.rebuilt()

    def wind_down(self):
        """With every job killed, nothing is left."""
        self.rebuilt()
        for job in list(self.core.jobs):
            if job in self.core.jobs:
                assert self.apply(events.Kill, OPERATOR, job)
        self.advance(100)
        core = self.core
        assert not (core.jobs or core.runs or core.user_tallies or any(core.dependents.values()))
        assert core.next_deadline() is None
        assert set(core.queues) == {queue.name for queue in self.ledger.settings.queues}
        for queue in views.queue_infos(core):
            assert not any((*queue.used.values(), *queue.claimed.values(), queue.waiting_jobs, queue.running_jobs))
        for node in views.node_infos(core):
            assert not any((*node.used.values(), *node.claimed.values()))


class Crowd(Chaos):
    """So many nodes, users and jobs that lines split into blocks, and nodes are found through the indexes."""

    users = tuple(f"user{number}" for number in range(60))

    def __init__(self, seed):
        super().__init__(seed)
        self.careful = False
        self.apply(events.Configure, OPERATOR, self.dice.settings(densities=(0,)))  # These let everyone in.
        for number in range(self.dice.one(12, 80)):
            self.apply(events.NodeJoined, structs.replace(self.dice.node(f"m{number}"), rack="r0"))
        for _ in range(90):
            self.do_submit(self.dice)
        while self.core.schedule():
            pass
        self.careful = True
        self.check()


class Hasty(Chaos):
    """Makes whole passes, as a manager does, and is asked nothing in between."""

    def settle(self, decisions=None):
        if decisions is not None:
            return super().settle(decisions)
        while self.core.schedule():
            pass
        return self.check()


def play(seed, actions=80, kind=Chaos):
    chaos = kind(seed)
    for _ in range(actions):
        chaos.act()
    chaos.wind_down()
    return chaos
