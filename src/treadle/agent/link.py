"""The agent's end of the link: which runs it holds, and what to tell the manager and the keepers. It does no I/O."""

from collections import defaultdict
from collections.abc import Callable, Container

from msgspec import structs

from treadle.agent.keeper.protocol import EXIT_CANNOT_RUN, TASK_NOT_RUNNING, FromKeeper, Holding, ToKeeper, Watch, Wrote
from treadle.model.errors import TreadleError
from treadle.model.link import (
    Define,
    Exited,
    Expect,
    Forget,
    FromAgent,
    Input,
    InputTaken,
    Listening,
    Resize,
    RunOrder,
    Signal,
    Start,
    Stop,
    Suspend,
    Undefine,
    Visit,
)

_NO_ACCOUNT = -1
_TRIES = 3


class _Held:
    """A run that has not ended. Until its keeper is ready, what that must be told waits here."""

    __slots__ = ("account", "backlog", "listening", "start", "tries")

    def __init__(self, account: int, start: tuple[Define, Start] | None) -> None:
        self.account = account
        self.start = start  # None for one that an earlier agent started.
        self.listening: Listening | None = None
        self.tries = 0  # How many keepers have been told to start it.
        self.backlog: list[ToKeeper] = []


class AgentLink:
    def __init__(
        self,
        uid_for: Callable[[str], int],
        on_output: Callable[[int], None],
        prepare: Callable[[Define, int], Define] = lambda define, _: define,
        find_port: Callable[[Container[int]], int] = lambda _: 0,
    ) -> None:
        """`on_output` hears of each run that has ended, and of each watched one that may have written.

        `prepare` makes a Define ready for an account's keeper, or refuses it.
        """
        self.on_result: Callable[[str, Exited], None] = lambda *_: None  # With the user, for runs that it started.
        self._prepare = prepare
        self._find_port = find_port
        self._ports: dict[int, int] = {}  # By run.
        self.to_manager: list[FromAgent] = []
        self.to_keepers: dict[int, list[ToKeeper]] = defaultdict(list)
        self.keepers_wanted: set[int] = set()
        self._uid_for = uid_for
        self._on_output = on_output
        self._connected = False
        self._held: dict[int, _Held] = {}
        self._results: dict[int, tuple[int, Exited]] = {}  # With the account whose keeper also has it.
        self._expected: dict[int, list[ToKeeper]] = {}
        self._jobs: dict[int, tuple[Define, int | TreadleError]] = {}
        self._ready: dict[int, dict[int, Define]] = {}  # For each keeper that has greeted, the jobs that it knows.

    def connected(self) -> tuple[list[int], list[Exited]]:
        """The runs and the results for a Hello."""
        self._connected = True
        return list(self._held), [exited for _, exited in self._results.values()]

    def listening(self) -> list[Listening]:
        return [held.listening for held in self._held.values() if held.listening]

    def granted_gpus(self) -> set[str]:
        """Not those of runs that an earlier agent started. Any thread may ask."""
        return {gpu for held in list(self._held.values()) if held.start for gpu in held.start[1].gpus.split(",")}

    def disconnected(self) -> None:
        self._connected = False
        self.to_manager.clear()
        self._expected.clear()
        for job in list(self._jobs):
            self._undefine(job)

    def is_live(self, run: int) -> bool:
        return run in self._held or run in self._expected

    def runs_of(self, account: int) -> list[int]:
        return [run for run, held in self._held.items() if held.account == account]

    def from_manager(self, order: RunOrder) -> None:
        match order:
            case Start():
                self._start(order)
            case Visit():
                self._visit(order)
            case Forget():
                self._forget(order.runs)
            case Define():
                try:
                    account = self._uid_for(order.user)
                    self._jobs[order.job] = self._prepare(order, account), account
                except TreadleError as refusal:
                    self._jobs[order.job] = order, refusal
            case Undefine():
                self._undefine(order.job)
            case Expect():
                self._expected.setdefault(order.run, [])
            case _:
                self.direct(order)

    def direct(self, order: Stop | Suspend | Resize | Signal | Input | Watch) -> None:
        held = self._held.get(order.run)
        if held and held.account in self._ready:
            self.to_keepers[held.account].append(order)
            if isinstance(order, Stop | Suspend | Resize):  # The next keeper must hear too, if this one dies first.
                held.backlog = [*(old for old in held.backlog if type(old) is not type(order)), order]
        elif held:
            held.backlog.append(order)
        elif order.run in self._expected:
            self._expected[order.run].append(order)
        elif isinstance(order, Input):
            self.tell_manager(InputTaken(order.run, False))

    def _start(self, start: Start) -> None:
        if start.run in self._held or start.run in self._results:
            return
        define, account = self._jobs[start.job]
        backlog = self._expected.pop(start.run, None)
        if isinstance(account, TreadleError):
            self._end(_NO_ACCOUNT, Exited(start.run, EXIT_CANNOT_RUN, str(account), launched=False))
            return
        if define.launch.port:
            port = self._ports[start.run] = self._find_port(set(self._ports.values()))
            start = structs.replace(start, port=port, env=start.env | {"TREADLE_PORT": str(port)})
        held = self._held[start.run] = _Held(account, (define, start))
        held.backlog = backlog or held.backlog
        if account in self._ready:
            self._hand_over(held, start_it=True)
        else:
            self.keepers_wanted.add(account)

    def _visit(self, visit: Visit) -> None:
        if (host := self._held.get(visit.host)) and host.account in self._ready:
            self._held[visit.run] = _Held(host.account, None)
            self.to_keepers[host.account].append(visit)
        else:
            self._end(_NO_ACCOUNT, Exited(visit.run, None, TASK_NOT_RUNNING, launched=False))

    def _hand_over(self, held: _Held, *, start_it: bool) -> None:
        orders = self.to_keepers[held.account]
        if start_it and held.start:
            (define, start), known = held.start, self._ready[held.account]
            if known.get(define.job) is not define:
                known[define.job] = define
                orders.append(define)
            orders.append(start)
            held.tries += 1
        orders += held.backlog
        held.backlog.clear()

    def _undefine(self, job: int) -> None:
        self._jobs.pop(job, None)
        for account, known in self._ready.items():
            if known.pop(job, None):
                self.to_keepers[account].append(Undefine(job))

    def _forget(self, runs: list[int]) -> None:
        by_account = defaultdict(list)
        for run in runs:
            if result := self._results.pop(run, None):
                by_account[result[0]].append(run)
            elif self._expected.pop(run, None) is not None:
                self._on_output(run)
        for account in by_account.keys() & self._ready.keys():
            self.to_keepers[account].append(Forget(by_account[account]))

    def from_keeper(self, account: int, news: FromKeeper) -> None:
        match news:
            case Exited():
                self._end(account, news)
            case Wrote():
                for run in news.runs:
                    self._on_output(run)
            case InputTaken():
                self.tell_manager(news)
            case Listening() if news.run in self._held:
                self._held[news.run].listening, self._ports[news.run] = news, news.port
                self.tell_manager(news)
            case Holding():
                self._greeted(account, news)

    def adopt(self, account: int, holding: Holding) -> None:
        for run in holding.running:
            self._held.setdefault(run, _Held(account, None))
        for exited in holding.exited:
            if exited.run not in self._results:
                self._end(account, exited)

    def _greeted(self, account: int, holding: Holding) -> None:
        self.adopt(account, holding)
        self._ready[account] = {}
        running = set(holding.running)
        for run in self.runs_of(account):
            held = self._held[run]
            if run not in running and held.tries >= _TRIES:
                problem = f"Its keeper died at each try to start it. See keepers/{account}.log in the work folder."
                self._end(account, Exited(run, EXIT_CANNOT_RUN, problem, launched=False))
            elif run in running or held.start:
                # A keeper records each run before it spawns, so one that it does not list has never begun.
                self._hand_over(held, start_it=run not in running)
            else:
                self._end(account, Exited(run, None, "Its keeper died, and left no record of it."))
        for job in self._ready[account].keys() - self._jobs.keys():
            self._undefine(job)

    def keeper_gone(self, account: int) -> None:
        self._ready.pop(account, None)
        self.to_keepers.pop(account, None)

    def keeper_failed(self, account: int, reason: str) -> None:
        """No keeper can be had for now. Runs that wait for one fail, and those that may have begun are lost."""
        for run in self.runs_of(account):
            held = self._held[run]
            never_began = Exited(run, EXIT_CANNOT_RUN, reason, launched=False, node_at_fault=True)
            self._end(account, never_began if held.start and not held.tries else Exited(run, None, reason))

    def _end(self, account: int, exited: Exited) -> None:
        if (held := self._held.pop(exited.run, None)) and held.start:
            self.on_result(held.start[0].user, exited)
        self._ports.pop(exited.run, None)
        self._results[exited.run] = account, exited
        self.tell_manager(exited)
        self._on_output(exited.run)

    def tell_manager(self, message: FromAgent) -> None:
        if self._connected:
            self.to_manager.append(message)
