"""A real manager with a full cluster, in a process of its own. At scale 1 it is of the usual size.

Its nodes have no agents: they join, and their tasks end, by events that go through the commit loop.
"""

import asyncio
import gc
import random
import time
from contextlib import ExitStack
from functools import partial

import uvloop
from msgspec import structs

from bench import past
from bench.rig import size
from bench.wide.meter import LoopMeter
from treadle.config.load import load_settings
from treadle.manager import admin
from treadle.manager.garbage import Garbage
from treadle.manager.http.app import make_app
from treadle.manager.http.gate import Gate
from treadle.manager.http.server import serving
from treadle.manager.listen import hold_lock, listen_tcp, listen_unix
from treadle.manager.main import ManagerOptions
from treadle.manager.manager import Manager
from treadle.manager.term import Term
from treadle.model.api import PREFIX, TokenInfo
from treadle.model.events import Caller, NodeJoined, Reserve, RunExited, Submit
from treadle.model.jobs import JobSpec, JobState, Launch, Note, Outcome
from treadle.model.nodes import NodeSpec
from treadle.model.reservations import ReservationSpec, Stage
from treadle.store import place
from treadle.store.store import Store

NODES, TEAMS, USERS, LIVE, ENDED, TASKS, RESERVATIONS, AUDITED = 500, 10, 100, 5000, 50_000, 5000, 50, 50_000
"""Each is multiplied by the scale. A team has 30 queues, each node and each user has a token, and TASKS have ended."""
_QUEUES_EACH = 30


def leaves(scale):
    return [f"root.t{team}.q{queue}" for team in range(TEAMS * scale) for queue in range(_QUEUES_EACH)]


def configuration(scale, weight=1):
    text = '[[queue]]\nname = "root"\nuser_max_running_jobs = 200\n[[queue]]\nname = "default"\n'
    text += '[[queue]]\nname = "booked"\nguarantee = "20%"\nreservable = true\n'
    text += '[[queue]]\nname = "late"\nguarantee = "5%"\n[[partition]]\nname = "real"\n'
    for team in range(TEAMS * scale):
        text += f'[[queue]]\nname = "t{team}"\nguarantee = "{70 / (TEAMS * scale)}%"\nuser_limit = "50%"\n'
    return text + "".join(
        f'[[queue]]\nname = "{path}"\nguarantee = "3%"\nweight = {weight}\n' for path in leaves(scale)
    )


class Crowd:
    """Each message on its pipe names a method, and is answered with what that gives."""

    def __init__(self, home, config, scale):
        self._home, self._config, self._scale = home, config, scale
        self._users, self._leaves = [f"user{n}" for n in range(USERS * scale)], leaves(scale)
        self._chance, self._routes, self._jobs = random.Random(2), {}, {}

    def __call__(self, pipe):
        uvloop.run(self._serve(pipe))

    async def _serve(self, pipe):
        gc.disable()
        place.private_folder(self._home)
        store, tcp = Store(self._home.store), listen_tcp(None, 0)
        past.fill(store, ENDED * self._scale, self._users, self._leaves)
        with store.transaction():
            self._add_sweep(store)
            self._add_tokens_and_audit(store)
        self._manager = manager = Manager(ManagerOptions(self._home.path), store, Term(0), tcp.url, "")
        await self._fill()
        with ExitStack() as stack:
            stack.enter_context(hold_lock(self._home))  # Or a command would start a manager of its own.
            manager.door.listen(stack)
            gate = Gate(manager, partial(self._timed, make_app()))
            async with (
                serving(gate, stack.enter_context(listen_unix(self._home)), tcp.sock, None),
                manager.door.serving(),
            ):
                manager.commits.after_cycle = Garbage(lambda: manager.core).tend
                self._meter, asked = LoopMeter(), asyncio.Event()
                asyncio.get_running_loop().add_reader(pipe.fileno(), asked.set)
                pipe.send(self._jobs)
                while await asked.wait():
                    asked.clear()
                    if pipe.poll():
                        pipe.send(await getattr(self, pipe.recv())())

    def _add_sweep(self, store):
        """An ended array with a value for each task. One task in a hundred has failed, and left a note."""
        (job, run), count, now = past.ended_job_and_run(), TASKS * self._scale, time.time()
        number = self._jobs["sweep"] = store.next_job
        spec = JobSpec(name="sweep", queue=self._leaves[0], tasks=count, size=job.size)
        job = structs.replace(job, id=number, spec=spec, queue=spec.queue, state=JobState.FAILED, exit_code=1)
        store.put_jobs([structs.replace(job, next_task=count, succeeded=count - count // 100, failed=count // 100)])
        store.add_submission(number, job.user, Launch(command=("work", "{}"), each=True), None)
        store.values.put(number, [f"input-{task}.csv" for task in range(count)])
        run = structs.replace(run, job=number, started=now - 60, ended=now)
        failure = structs.replace(run, outcome=Outcome.FAILED, exit_code=1, failures=1)
        first = store.next_run
        store.put_runs(structs.replace(run if n % 100 else failure, id=first + n, task=n) for n in range(count))
        store.add_notes(Note(number, now, f"Task {task} failed.") for task in range(0, count, 100))

    def _add_tokens_and_audit(self, store):
        now, entries = time.time(), AUDITED * self._scale
        token = TokenInfo(id="", kind="user", user=None, created_by="ann", created=now, expires=now + 86400)
        tokens = [structs.replace(token, user=user) for user in self._users]
        tokens += [structs.replace(token, kind="agent", node=f"n{n}") for n in range(NODES * self._scale)]
        for number, each in enumerate(tokens):
            store.tokens.add(f"{number:064x}", structs.replace(each, id=f"{number:012x}"))
        for number in range(entries):
            user = self._users[number % len(self._users)]
            store.audit.add(now - entries + number, user, "account", "socket", "POST /jobs", f"submit job {number}")

    async def _fill(self):
        manager, scale = self._manager, self._scale
        await manager.commits.change(self._join)
        await manager.commits.change(lambda: [self._submit(self._any_job()) for _ in range(LIVE * scale)])
        submitted = time.monotonic()
        await self._finish_pass()
        await asyncio.sleep(submitted + manager.core.settings.scheduler.locality_wait - time.monotonic())
        await self._finish_pass()
        late = {
            "array": JobSpec(queue=self._leaves[1], size=size(8, 32), tasks=100_000 * scale, time_limit=3600),
            "preempting": JobSpec(queue="late", size=size(32, 128), tasks=4, gang=True, time_limit=3600),
            "waiting": JobSpec(name="needle", queue=self._leaves[2], size=size(16, 64), time_limit=3600),
        }
        for name, spec in late.items():
            self._jobs[name] = await manager.commits.change(partial(self._submit, spec))
        await self._finish_pass()

    async def _finish_pass(self):
        """The commit loop makes the decisions, so that they come in its own slices."""
        while await self._manager.commits.change(lambda: self._manager.core.schedule(1)):
            pass

    def _join(self):
        manager, core, now = self._manager, self._manager.core, self._manager.commits.now
        admin.configure(manager, Caller("operator", operator=True), load_settings(self._config))
        for index in range(NODES * self._scale):
            total = size(32, 128) | ({"gpus": 8} if index % 10 == 0 else {})
            core.apply(NodeJoined(now, NodeSpec(name=f"n{index}", total=total, rack=f"rack-{index // 40}")))
        for number in range(1, RESERVATIONS * self._scale + 1):
            start, stages = now + 86400 + 600 * number, (Stage(size=size(8, 32), tasks=8),)
            spec = ReservationSpec(name=f"booking-{number}", arrival=start, deadline=start + 7200, stages=stages)
            core.apply(Reserve(now, Caller(self._users[number % len(self._users)]), number, spec))
        manager.store.reservations.use_id(number)

    def _any_job(self):
        chance, cpus = self._chance, self._chance.choice([2, 4, 8, 8, 16])
        racks = NODES * self._scale // 40
        kinds = [{}, {"tasks": 4, "gang": True}, {"tasks": 20}, {"prefer": (f"rack-{chance.randrange(racks)}",)}]
        kinds.append({"size": size(cpus, 4 * cpus) | {"gpus": 1}})
        options = {"size": size(cpus, 4 * cpus)} | chance.choices(kinds, [80, 3, 2, 10, 5])[0]
        name, limit = f"job-{self._manager.store.next_job}", chance.uniform(3600, 36_000)
        return JobSpec(name=name, queue=chance.choice(self._leaves), time_limit=limit, **options)

    def _submit(self, spec):
        manager, user = self._manager, self._chance.choice(self._users)
        manager.core.apply(Submit(manager.commits.now, Caller(user), job := manager.store.next_job, spec))
        manager.store.add_submission(job, user, Launch(command=("work",)), None)
        return job

    async def _timed(self, app, scope, receive, send):
        began = time.perf_counter()
        await app(scope, receive, send)
        route = f"{scope['method']} {scope.get('path_template', '').removeprefix(PREFIX)}"
        self._routes[route] = max(self._routes.get(route, 0), 1000 * (time.perf_counter() - began))

    async def begin(self):
        """A task ends first, so that no answer is left in a cache."""
        core, commits = self._manager.core, self._manager.commits
        await commits.change(lambda: core.apply(RunExited(commits.now, next(iter(core.runs)), 0)))
        await self._finish_pass()
        self._routes = {}
        self._meter.begin()

    async def end(self):
        """The pass that a change sets off counts with it."""
        await self._finish_pass()
        return self._meter.end(), self._routes
