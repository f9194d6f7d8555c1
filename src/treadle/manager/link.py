"""The manager's end of the agents' links. It does no I/O: `wire.py` joins it to sockets.

Each turn of the commit loop goes:

    links.feed(cluster, now)                      # what agents said becomes events
    ... apply other events, schedule, effects = cluster.take_effects() ...
    outbox = links.stage(cluster, effects, now)   # before the core gets another event
    ... store and sync ...
    outbox.send()                                 # also when there was nothing to store; before clients are woken

After a failed or doubtful commit, drop the outbox and call `links.reset()`.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Final

from msgspec import DecodeError, structs

from treadle.core.cluster import Cluster
from treadle.core.effects import Effects
from treadle.core.entities import Run
from treadle.manager.connection import Connection, Outbox
from treadle.manager.gangs import Gang
from treadle.manager.streams import Streams
from treadle.model.errors import Refused, TreadleError
from treadle.model.events import NodeAway, NodeJoined, RunExited, RunListens
from treadle.model.jobs import ENDED_STATES, EXIT_KILLED, Launch, RunState
from treadle.model.link import (
    PROTOCOL,
    Define,
    Exited,
    Expect,
    FindPort,
    Forget,
    FromManager,
    GrantCall,
    Hello,
    Listening,
    NodeKeys,
    OutputEnd,
    PortFound,
    Rejected,
    Report,
    Resize,
    Signal,
    Start,
    Stop,
    Suspend,
    Undefine,
    Welcome,
    decode_from_agent,
)
from treadle.model.nodes import GpuReading, NodeState
from treadle.model.resources import CPUS, MEMORY

_OTHER_RELEASE: Final = "This agent and the manager speak different protocols. Install the same release on both."
_UNDEFINED_AT_ONCE: Final = 16  # Nodes. For a job on more, a frame to each would double the frames of its tasks.
_ForCore = Exited | Hello | PortFound | Listening | Report


class Links:
    def __init__(
        self,
        cluster_id: str,
        *,
        wake: Callable[[], None],
        launch_of: Callable[[Run], Launch],
        variables_of: Callable[[Run], dict[str, str]],
    ) -> None:
        """`cluster_id` is made once and kept in the store. `wake` asks the commit loop for a turn.

        `launch_of` gives what a live run executes, also after a restart: its job's Launch or, for a master's task, its
        own. `variables_of` gives further variables, such as a scoped token. Both are called in `feed` and `stage`.
        """
        self.streams = Streams()
        self.keys_of: Callable[[str], NodeKeys] | None = None  # By the node's name. Set by the YARN front door.
        self.on_grant_call: Callable[[Connection, GrantCall], None] = lambda *_: None
        self.hurry: Callable[[], None] = lambda: None  # Set by the commit loop.
        self.restored_runs = 0  # Runs with lower ids come from a backup.
        self.silent: set[int] = set()  # Of the runs that have ended since the last `stage`, those with no output.
        self._cluster_id = cluster_id
        self._wake = wake
        self._launch_of = launch_of
        self._variables_of = variables_of
        self._connections: dict[Connection, None] = {}
        self._numbers = count(1)
        self._newest: dict[str, int] = {}  # By node, the number of the last connection that was welcomed.
        self._by_node: dict[str, Connection] = {}
        self._inbox: list[tuple[Connection, _ForCore | None]] = []  # None: it has closed.
        self._never_started: list[int] = []
        self._outbox = Outbox()
        self._forget: dict[Connection, list[int]] = defaultdict(list)
        self._defined_on: dict[int, list[str]] = defaultdict(list)  # Nodes, by job. Some may have come anew since.
        self._gangs: dict[int, Gang] = {}  # By job.

    def connect(self, on_change: Callable[[], None]) -> Connection:
        connection = Connection(on_change, next(self._numbers))
        self._connections[connection] = None
        return connection

    def received(self, connection: Connection, frame: bytes) -> None:
        if connection.closed:
            return
        try:
            messages = decode_from_agent(frame)
        except DecodeError:
            connection.send(Rejected(_OTHER_RELEASE))
            connection.close()
            return
        for message in messages:
            if isinstance(message, _ForCore):
                self._inbox.append((connection, message))
            elif self._by_node.get(connection.node) is not connection:
                continue
            elif isinstance(message, GrantCall):
                self.on_grant_call(connection, message)
            else:
                self.streams.received(connection.node, message)
        if self._inbox:
            self._wake()
            if OutputEnd in map(type, messages):  # Its reader will look for the run's end in the store.
                self.hurry()

    def disconnected(self, connection: Connection) -> None:
        connection.closed = True
        self._connections.pop(connection, None)
        self._inbox.append((connection, None))
        self._wake()

    def gpu_readings(self, node: str) -> list[GpuReading]:
        return self._by_node[node].gpus if node in self._by_node else []

    def renew_keys(self) -> None:
        """Call it when a new key is stored, and before any token that it signs goes out."""
        if self.keys_of:
            for node, connection in self._by_node.items():
                connection.send(self.keys_of(node))

    def signal(self, run: Run, number: int) -> bool:
        """False if its agent is not connected."""
        if connection := self._by_node.get(run.node.name):
            connection.send(Signal(run.id, number))
        return connection is not None

    def reset(self) -> None:
        """Hangs up on every agent. They come back, and are reconciled with the rebuilt core."""
        for connection in self._connections:
            connection.close()
        for node in self._by_node:
            self.streams.detach(node)
        self._outbox = Outbox()
        self.silent.clear()
        for held in (self._by_node, self._inbox, self._never_started, self._forget, self._defined_on, self._gangs):
            held.clear()

    def feed(self, cluster: Cluster, now: float) -> None:
        """Applies NodeJoined, RunExited and NodeAway for all that has come in, and reconciles agents that joined."""
        inbox, self._inbox = self._inbox, []
        for connection, message in inbox:
            if isinstance(message, Hello):
                if not connection.node and not connection.closed:
                    self._greet(cluster, connection, message, now)
            elif self._by_node.get(connection.node) is not connection:
                continue
            elif isinstance(message, Exited):
                self._exited(cluster, connection, message, now)
            elif isinstance(message, PortFound):
                self._port_found(cluster, connection, message)
            elif isinstance(message, Listening):
                if (run := cluster.runs.get(message.run)) and run.held_by == connection.number:
                    cluster.apply(RunListens(now, message.run, message.port))
            elif isinstance(message, Report):
                connection.gpus = message.gpus
                if (node := cluster.nodes.get(connection.node)) and node.spec.condition != message.condition:
                    cluster.apply(NodeJoined(now, structs.replace(node.spec, condition=message.condition)))
            else:
                self._drop(connection)
                cluster.apply(NodeAway(now, connection.node))
        while self._never_started:
            if run := cluster.runs.get(self._never_started.pop()):
                # For one that was told to stop, this is as good as a death that was seen: a preempted task runs again.
                status = EXIT_KILLED if run.state is RunState.STOPPING else None
                cluster.apply(RunExited(now, run.id, status, "Others of its gang had ended before it could start."))

    def _greet(self, cluster: Cluster, connection: Connection, hello: Hello, now: float) -> None:
        name = hello.spec.name
        if connection.number < self._newest.get(name, 0):
            connection.close()  # This Hello was overtaken, so the runs and the boot that it tells of are out of date.
            return
        earlier = self._by_node.get(name)
        try:
            self._check(hello, earlier)
            connection.node = name
            self._join(cluster, connection, hello, now)
        except TreadleError as refusal:
            connection.send(Rejected(str(refusal)))
            connection.close()
            return
        if earlier:
            if earlier.instance != hello.spec.instance:
                earlier.send(Rejected(f"An agent with a copy of this work folder has joined as {name}."))
            self._drop(earlier)
            earlier.close()
        connection.folder, connection.instance = hello.folder, hello.spec.instance
        connection.manager_host = hello.manager_host
        self._by_node[name], self._newest[name] = connection, connection.number
        self._outbox.messages[connection].append(Welcome(self._cluster_id))
        if self.keys_of:
            self._outbox.messages[connection].append(self.keys_of(name))
        self._outbox.afterwards.append(partial(self._attach_streams, connection))
        for job in hello.jobs:
            if job in cluster.jobs:
                connection.launches[job] = None
                self._note_defined(job, name)
            else:
                self._outbox.messages[connection].append(Undefine(job))
        self._reconcile(cluster, connection, set(hello.running), now)

    def _join(self, cluster: Cluster, connection: Connection, hello: Hello, now: float) -> None:
        known = cluster.nodes.get(connection.node)
        rebooted = known is not None and known.spec.boot != hello.spec.boot
        # What ended before a reboot keeps its result. The rest is lost in the join, which knows the reason.
        for exited in hello.exited:
            if exited.exit_code is not None or not rebooted:
                self._end_run(cluster, connection, exited, now)
        cluster.apply(NodeJoined(now, hello.spec, (*hello.running, *(exited.run for exited in hello.exited))))
        for exited in hello.exited:  # The join may have adopted some.
            self._exited(cluster, connection, exited, now)

    def _check(self, hello: Hello, earlier: Connection | None) -> None:
        if hello.protocol != PROTOCOL:
            raise Refused(_OTHER_RELEASE)
        if hello.cluster not in ("", self._cluster_id):
            raise Refused(
                "The work folder {work_dir} belongs to another cluster. Give this agent another --work-dir; or, if "
                "that cluster is gone, delete the folder."
            )
        if earlier and not earlier.closed and earlier.folder != hello.folder:
            raise Refused(f"Another agent is connected as {hello.spec.name}. Stop it, or give this one its own --name.")

    def _attach_streams(self, connection: Connection) -> None:
        if self._by_node.get(connection.node) is connection:
            self.streams.attach(connection.node, connection.send)

    def _drop(self, connection: Connection) -> None:
        del self._by_node[connection.node]
        self.streams.detach(connection.node)

    def _note_defined(self, job: int, node: str) -> None:
        nodes = self._defined_on[job]
        nodes.append(node)
        if len(nodes) > 2 * len(self._newest):  # Each return of an agent adds its name again.
            nodes[:] = dict.fromkeys(name for name in nodes if name in self._newest)

    def _reconcile(self, cluster: Cluster, connection: Connection, on_agent: set[int], now: float) -> None:
        """If the agent is not the instance that it was, the core has already lost the node's runs."""
        runs = {
            run.id: run for run in cluster.nodes[connection.node].runs.values() if run.state is not RunState.GRANTED
        }
        messages = self._outbox.messages[connection]
        messages += [Stop(stale, 0.0) for stale in on_agent - runs.keys()]
        for run in runs.values():
            run.held_by = connection.number if run.id in on_agent else 0
        for run in runs.values():
            if run.state is RunState.ENDED:
                continue
            if run.id < self.restored_runs and run.id not in on_agent:  # It may have run, so it must not start.
                cluster.apply(RunExited(now, run.id, None, "Its end is unknown, since the store was restored."))
                continue
            if run.state is RunState.STOPPING:
                self._stop(connection, run, now)
                continue
            if run.id not in on_agent:
                self._launch(connection, run, again=True)
            messages += _as_it_stands(run)
        for job in {run.job.id for run in runs.values()} & self._gangs.keys():
            self._advance(self._gangs[job])

    def _exited(self, cluster: Cluster, connection: Connection, exited: Exited, now: float) -> None:
        self._forget[connection].append(exited.run)
        if exited.run < 0:
            self.streams.visit_ended(connection.node, exited)
        else:
            self._end_run(cluster, connection, exited, now)

    def _end_run(self, cluster: Cluster, connection: Connection, exited: Exited, now: float) -> None:
        if (run := cluster.runs.get(exited.run)) and run.node.name == connection.node:
            run.held_by = 0
            if exited.silent:
                self.silent.add(run.id)
            status, message = exited.exit_code, exited.message
            if exited.stopped and run.state is not RunState.STOPPING:  # It may exit with 0, and not be done.
                status, message = None, "It had been told to stop before its node was given up, or the store restored."
            use = exited.peak_memory, exited.cpu_seconds, exited.out_of_memory
            cluster.apply(RunExited(now, run.id, status, message, exited.launched, *use, by_itself=not exited.stopped))

    def stage(self, cluster: Cluster, effects: Effects, now: float) -> Outbox:
        """The messages that follow from `feed` and from these effects."""
        by_node, outbox = self._by_node, self._outbox
        for run in effects.launched:
            if run.state is not RunState.ENDED and (connection := by_node.get(run.node.name)):
                self._launch(connection, run, again=False)
        if self._gangs:
            for gang in {run.job.id for run in effects.launched} & self._gangs.keys():
                self._advance(self._gangs[gang])
        for run in effects.changed:
            if run.state not in (RunState.ENDED, RunState.STOPPING) and (connection := by_node.get(run.node.name)):
                outbox.messages[connection] += _as_it_stands(run)
        for run in effects.stopped:
            if run.state is RunState.STOPPING and (connection := by_node.get(run.node.name)):
                self._stop(connection, run, now)
        for run in effects.ended:
            self._ended(run)
        for job in effects.jobs.values():
            if job.state in ENDED_STATES:
                self._job_ended(job.id)
        for name, node in effects.nodes.items():
            if node is None or node.state is NodeState.DOWN:
                outbox.afterwards.append(partial(self._node_gone, name, removed=node is None))
        for connection, runs in self._forget.items():
            outbox.messages[connection].append(Forget(runs))
        self._forget.clear()
        self.silent.clear()
        if self._never_started:
            self._wake()
        self._outbox = Outbox()
        return outbox

    def _launch(self, connection: Connection, run: Run, *, again: bool) -> None:
        job = run.job
        if not job.spec.gang or job.spec.master:
            self._start(connection, run, None)
            return
        gang = self._gangs.get(job.id)
        if gang is None or run.id not in gang.ranks:
            members = [member for member in job.runs.values() if member.state is not RunState.STOPPING]
            if run not in members or (again and len(members) < job.spec.tasks):
                self._never_started.append(run.id)  # The others' places can no longer be known.
                return
            gang = self._gangs[job.id] = Gang(members)
        gang.unstarted[run.id] = run
        self._outbox.messages[connection].append(Expect(run.id))

    def _advance(self, gang: Gang) -> None:
        if not gang.unstarted:
            return
        if gang.port is None:
            if connection := self._by_node.get(gang.first.node.name):
                self._outbox.messages[connection].append(FindPort(gang.first.id))
            return
        if gang.hosts is None:
            if (guide := gang.guide()) and guide.node.name not in self._by_node:
                return
            gang.find_hosts(self._by_node[guide.node.name].manager_host if guide else None)
        for run in gang.unstarted.values():
            if run.state not in (RunState.STOPPING, RunState.ENDED) and (
                connection := self._by_node.get(run.node.name)
            ):
                self._start(connection, run, gang)
        gang.unstarted.clear()

    def _port_found(self, cluster: Cluster, connection: Connection, found: PortFound) -> None:
        run = cluster.runs.get(found.run)
        if run and run.node.name == connection.node and (gang := self._gangs.get(run.job.id)) and gang.first is run:
            gang.port = found.port
            self._advance(gang)

    def _start(self, connection: Connection, run: Run, gang: Gang | None) -> None:
        job, launch, messages = run.job, self._launch_of(run), self._outbox.messages[connection]
        if (known := connection.launches.get(job.id)) is not launch and known != launch:
            if job.id not in connection.launches:
                self._note_defined(job.id, connection.node)
            connection.launches[job.id] = launch
            messages.append(Define(job.id, job.user, job.spec.tasks, launch))
        env = self._variables_of(run) | gang.variables(run, launch.env) if gang else self._variables_of(run)
        ids = run.node.spec.gpu_ids
        gpus = ",".join([ids[place] if place < len(ids) else str(place) for place in run.gpus])
        run.held_by = connection.number
        messages.append(Start(run.id, job.id, run.task, run.attempt, run.size.get(CPUS, 1), gpus, env, _limit(run)))

    def _stop(self, connection: Connection, run: Run, now: float) -> None:
        if run.held_by == connection.number:
            self._outbox.messages[connection].append(Stop(run.id, max(0.0, (run.deadline or now) - now)))
        else:
            self._never_started.append(run.id)

    def _ended(self, run: Run) -> None:
        self.streams.run_ended(run.id)
        if (gang := self._gangs.get(run.job.id)) and gang.first is run and gang.port is None:
            self._never_started += self._gangs.pop(run.job.id).unstarted  # They would wait for its port for ever.
        if connection := self._by_node.get(run.node.name):
            if run.held_by == connection.number:  # The core has given it up, so its room is no longer counted.
                self._outbox.messages[connection].append(Stop(run.id, 0.0))
            elif run.job.spec.gang:
                self._forget[connection].append(run.id)  # The agent may still expect it.

    def _job_ended(self, job: int) -> None:
        self._gangs.pop(job, None)
        nodes, outbox = self._defined_on.pop(job, ()), self._outbox
        for node in nodes:
            if (connection := self._by_node.get(node)) and job in connection.launches:
                del connection.launches[job]
                at_once = len(nodes) <= _UNDEFINED_AT_ONCE or connection in outbox.messages
                (outbox.messages if at_once else outbox.unhurried)[connection].append(Undefine(job))

    def _node_gone(self, name: str, *, removed: bool) -> None:
        if connection := self._by_node.get(name):
            if removed:
                connection.send(Rejected(f"An operator has removed the node {name}. Start its agent to join again."))
            self._drop(connection)
            connection.close()
        if removed:
            self._newest.pop(name, None)
        self.streams.give_up(name)


def _limit(run: Run) -> int:
    return int(run.size.get(MEMORY, 0)) if run.memory_is_limit else 0


def _as_it_stands(run: Run) -> list[FromManager]:
    suspend = Suspend(run.id, run.state is RunState.SUSPENDED)
    # Only a master can change the size of a run.
    return [suspend, Resize(run.id, run.size.get(CPUS, 1), _limit(run))] if run.job.spec.master else [suspend]
