"""A preemption on paper: take victims until the ask fits its nodes and limits, then put back all that can stay."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Final, NamedTuple

from treadle.core.accounts import Account, Tier, dominant_share
from treadle.core.claims import nodes_to_compare, take_holds
from treadle.core.diary import precedes_a_slot
from treadle.core.entities import Ask, Claim, Hold, Job, Node, Run
from treadle.core.gates import SizeLimit
from treadle.core.grounds import Ground, is_above
from treadle.core.lanes import GPU_SHIFT, LANE
from treadle.core.placement import named_nodes, suits, unbooked
from treadle.core.rights import Rights
from treadle.core.space import Space
from treadle.core.state import State
from treadle.model.jobs import MASTER_TASK

_MOST_NODES_COMPARED: Final = 256  # Beyond these, the first that can be cleared will do.
_VACATING_NODES_COMPARED: Final = 16
_RUNS_COMPARED: Final = 64  # At a time, of those that hold a limit.
_MOST_RUNS_WEIGHED: Final = 2500  # For each task of the ask. The next trial goes on from where this one stopped.


class Victim:
    """One task; or all that must go with it, for a gang or a master."""

    __slots__ = ("cost", "ground", "runs")

    def __init__(self, cost: tuple[int, bool, int, float, int], runs: list[Run], ground: Ground) -> None:
        self.cost = cost  # Masters last, borrowed nodes first, then priority and work lost.
        self.runs = runs
        self.ground = ground


class Verdict(NamedTuple):
    places: dict[Node, int]
    victims: list[Victim]


def _from(nodes: list[Node], start: int) -> list[Node]:
    start %= max(len(nodes), 1)
    return nodes[start:] + nodes[:start]


class Trial:
    def __init__(self, state: State, ask: Ask, claim: Claim | None, rights: Rights) -> None:
        self.state = state
        self.ask = ask
        self.claim = claim  # The ask's own ordinary claim, which would give way to the promised one.
        self.rights = rights
        self.pool = ask.stake.pool
        self.form = ask.shape.form
        self.pinned = dict(self.form.where.pinned) if self.form.where.pinned else None
        self.papers: dict[Node, Space | None] = {}
        self.groups: dict[Job, Victim] = {}
        self.shares: dict[int, float] = {}
        self.taken: dict[Victim, None] = {}
        self.gone: set[Run] = set()
        self.freed: dict[Account, int] = {}
        self.ripens: float | None = None  # When a task that is too young now could be taken.
        self.options: list[Node] = []
        self.work = 0

    def run(self) -> Verdict | None:
        if not self._passes_other_gates():
            return None
        self.options = self._options()
        nodes = self._seat_all(self.options)
        if nodes is None or not self._free_limits():
            return None
        for victim in self.taken:
            for run in victim.runs:
                if run.node not in nodes and run.node.pool is self.pool and self._may_use(run.node):
                    nodes[run.node] = None
        seats = self._put_back(nodes, self.form.members, with_limits=True)
        if any(victim.ground is Ground.PRIORITY for victim in self.taken) and self.rights.overreaches(self.freed):
            return None
        places, left = {}, self.form.members
        for node, count in seats.items():
            if count and left:
                places[node] = min(count, left)
                left -= places[node]
        return Verdict(places, list(self.taken))

    def _passes_other_gates(self) -> bool:
        """Preemption frees amounts. It frees no job slots, and changes no share among users."""
        return self.claim is not None or all(
            isinstance(gate, SizeLimit) or gate.passes(self.ask.shape.bit) for gate in self.ask.stake.all_gates()
        )

    def _may_use(self, node: Node) -> bool:
        return (self.pinned is None or node.name in self.pinned) and suits(node, self.form) and not self._is_kept(node)

    def _is_kept(self, node: Node) -> bool:
        """Whether another's ordinary claim there keeps the room that it has gathered."""
        claim = node.holds[0].claim if node.holds else None
        if claim is None or claim.promised or claim is self.claim:
            return False
        right = self.rights.against(claim.ask.stake.tier)
        if right is None:
            return True
        # With preemption on, a claim that is within its due has failed to clear the node, and may never start.
        ground, branches = right
        within = not all(is_above(share, share.used - share.leaving, ground, claim.shape.size) for share in branches)
        return within and not self.state.scheduler.preemption

    def _options(self) -> list[Node]:
        """The nodes that could be cleared for one task, cheapest first."""
        pool, rights, size, fits = self.pool, self.rights, self.form.size, self.state.lanes.fits
        if self.pinned is not None:
            pinned = [self.state.nodes[name] for name in self.pinned]
            return [node for node in pinned if node.pool is pool and suits(node, self.form)]
        if rights.most_anywhere is not None and not fits(size, rights.most_anywhere):
            self.work += 1
            return []
        enough = nodes_to_compare(pool) + self.form.members - 1
        start = pool.review_from % max(len(pool.nodes), 1)
        costs, weighed, looked, anywhere = [], 0, 0, 0
        for node in self._nodes(start):
            looked += 1
            most = rights.most_on(node)
            anywhere = node.lanes.most(most, anywhere)
            if not fits(size, most) or not suits(node, self.form):
                continue
            weighed += len(node.runs) + 10
            if self._clear(node, 1):
                self._put_back({node: None}, 1, with_limits=False)
                if self.taken or not self._is_kept(node):
                    costs.append((self._cost(), self._distance(node), node.serial, node))
                self._undo(list(self.taken))
            if (
                len(costs) >= (enough if looked < _MOST_NODES_COMPARED else self.form.members)
                or weighed > _MOST_RUNS_WEIGHED * self.form.members
            ):
                break
        if looked == len(pool.nodes):
            rights.most_anywhere = anywhere
        pool.review_from = start + looked
        self.work += 3 * looked + 4 * weighed
        return [option[-1] for option in sorted(costs, key=lambda option: option[:-1])]

    def _nodes(self, start: int) -> Iterable[Node]:
        pool, only = self.pool, self.form.where.only
        if not self.rights.anyone_to_take() and not pool.root.leaving and not self._held_back_by_claims():
            self.work += 100
            return dict.fromkeys([node for claim in pool.ordinary for node in claim.holds])
        if only is not None:
            return _from(named_nodes(pool, only), start)
        return self._in_turn(start)

    def _in_turn(self, start: int) -> Iterator[Node]:
        """In a large partition with few tasks to take, it goes straight to where those are."""
        pool = self.pool
        tiers = self.rights.few_tiers() if len(pool.nodes) > _MOST_NODES_COMPARED else None
        if tiers is None:
            yield from islice(pool.nodes.values(), start, None)
            yield from islice(pool.nodes.values(), start)
            return
        seen = set()
        for node in self._likely_nodes(tiers):
            if node not in seen and node.pool is pool:
                seen.add(node)
                yield node

    def _likely_nodes(self, tiers: list[Tier]) -> Iterator[Node]:
        pool = self.pool
        yield from pool.by_room.tightest_first(self.form.size)
        yield from islice(reversed(pool.vacating), _VACATING_NODES_COMPARED * self.form.members)
        nodes = [run.node for tier in tiers for holder in tier.running for run in holder.job.runs.values()]
        nodes += [node for claim in pool.ordinary for node in claim.holds]
        self.work += len(nodes) // 8
        yield from _from(nodes, pool.review_from)

    def _held_back_by_claims(self) -> bool:
        """Whether it might fit on free room: beside claims for a gang, or in a limit that claims fill."""
        return bool(self.pool.ordinary) and (
            self.form.members > 1 or any(isinstance(gate, SizeLimit) for gate in self.ask.stake.all_gates())
        )

    def _cost(self) -> tuple[float, ...]:
        if not self.taken:
            return ()
        dearest = max(victim.cost[:3] for victim in self.taken)
        return (*dearest, sum(victim.cost[3] for victim in self.taken), sum(len(victim.runs) for victim in self.taken))

    def _distance(self, node: Node) -> tuple[bool, bool, bool]:
        return (node.name not in self.ask.nodes, node.rack not in self.ask.racks, bool(node.devices))

    def _seat_all(self, options: list[Node]) -> dict[Node, None] | None:
        seats = {node: self._seats(node) for node in options}
        missing = self.form.members - sum(seats.values())
        for node in options:
            while missing > 0 and seats[node] < self._most_seats(node) and self._clear(node, seats[node] + 1):
                missing -= (now := self._seats(node)) - seats[node]
                seats[node] = now
        return dict.fromkeys(options) if sum(map(self._seats, options)) >= self.form.members else None

    def _most_seats(self, node: Node) -> int:
        most = self.pinned[node.name] if self.pinned else 1 if self.form.one_per_node else self.form.members
        return unbooked(node, self.form, most)

    def _seats(self, node: Node) -> int:
        paper = self._paper(node)
        return 0 if paper is None else paper.copies(self.form.size, self._most_seats(node))

    def _paper(self, node: Node) -> Space | None:
        """The node once those who are leaving have gone, and those who were promised their room have come."""
        if node not in self.papers:
            paper = node.sketch()
            for run in node.runs.values() if node.leaving else ():
                if run.outcome is not None:
                    paper.change(-run.held, run.gpus)
            usable = take_holds(paper, self._promises_on(node))
            if self.state.diary.due and self.ask.job.queue.booking is None:
                usable = usable and not any(precedes_a_slot(hold.claim) for hold in node.holds)
            for run in node.runs.values() if self.gone else ():
                if run in self.gone:
                    paper.change(-run.held, run.gpus)
            self.papers[node] = paper if usable else None
        return self.papers[node]

    def _promises_on(self, node: Node) -> list[Hold]:
        return node.holds if node.is_promised() else []

    def _clear(self, node: Node, count: int) -> bool:
        """Takes victims until `count` tasks fit there, or takes none."""
        paper = self._paper(node)
        if paper is None or self._seats(node) >= count:
            return paper is not None
        cheapest = self._victims(node.runs.values())
        if self._take_until(node, paper, count, cheapest):
            return True
        # Small victims can use up what their queue has borrowed, where one large one would have done.
        largest = sorted(cheapest, key=lambda victim: -self._share(victim.runs[0].held))
        return largest != cheapest and self._take_until(node, paper, count, largest)

    def _take_until(self, node: Node, paper: Space, count: int, victims: list[Victim]) -> bool:
        lanes, size, taken = self.state.lanes, self.form.size, []
        gpus = lanes.present(size) & LANE << GPU_SHIFT  # Enough in all may still not be on whole devices.
        for victim in victims:
            short = lanes.present(lanes.minus(size * count, paper.free)) | gpus
            if any(run.held & short for run in victim.runs) and self._take(victim):
                taken.append(victim)
                if lanes.fits(size, paper.free) and self._seats(node) >= count:
                    return True
        self._undo(taken)
        return False

    def _victims(self, runs: Iterable[Run]) -> list[Victim]:
        victims: dict[Victim, None] = {}
        for run in runs:
            right = self.rights[run.stake.tier] if run.outcome is None and run not in self.gone else None
            if right is not None and self._is_ripe(run):
                victims[self._victim(run, right[0])] = None
        return sorted(victims, key=lambda victim: victim.cost)

    def _is_ripe(self, run: Run) -> bool:
        ripe = run.started + self.state.scheduler.least_run_time
        if ripe > self.state.now:
            self.ripens = min(ripe, self.ripens or ripe)
        return ripe <= self.state.now

    def _victim(self, run: Run, ground: Ground) -> Victim:
        job, master = run.job, run.task == MASTER_TASK
        together = master or job.spec.gang
        if together and job in self.groups:
            return self.groups[job]
        runs, lost = [run], 0.0
        if together:
            runs += [each for each in job.runs.values() if each.outcome is None and each is not run]
        for each in runs:
            lost += (self.state.now - each.started) * self._share(each.held)
        cost = (2 * self._rank(run) + master, ground is not Ground.PARTITION, job.priority, lost, -run.id)
        victim = Victim(cost, runs, ground)
        return self.groups.setdefault(job, victim) if together else victim

    def _rank(self, run: Run) -> int:
        """Goes before all else in a victim's cost."""
        return 0

    def _share(self, amount: int) -> float:
        if amount not in self.shares:
            self.shares[amount] = dominant_share(amount, self.pool.scale)
        return self.shares[amount]

    def _take(self, victim: Victim) -> bool:
        run = victim.runs[0]
        right = self.rights[run.stake.tier]
        assert right is not None
        if run in self.gone or not all(
            is_above(share, share.firm - self.freed.get(share, 0), victim.ground, run.held) for share in right[1]
        ):
            return False
        # A master takes along the tasks of its that were already taken.
        self._undo([other for other in self.taken if other.runs[0].job is run.job] if len(victim.runs) > 1 else [])
        self._shift(victim, -1)
        return True

    def _undo(self, victims: list[Victim]) -> None:
        for victim in victims:
            if victim in self.taken:
                self._shift(victim, 1)

    def _shift(self, victim: Victim, sign: int) -> None:
        if sign < 0:
            self.taken[victim] = None
            self.gone.update(victim.runs)
        else:
            del self.taken[victim]
            self.gone.difference_update(victim.runs)
        for run in victim.runs:
            if (paper := self.papers.get(run.node)) is not None:
                paper.change(sign * run.held, run.gpus)
            for account in run.stake.accounts:
                self.freed[account] = self.freed.get(account, 0) - sign * run.held

    def _short_of_limit(self, account: Account) -> int:
        stake, demand = self.ask.stake, self.ask.shape.demand
        used = account.firm - self.freed.get(account, 0)
        if account is stake.leaf or account is stake.user:
            used += account.claimed - (demand if self.claim else 0)  # Claims in its own queue keep their place.
        return sum(gate.short_by(used, demand) for gate in account.gates if isinstance(gate, SizeLimit))

    def _free_limits(self) -> bool:
        return all(self._free_limit(account) for account in self.ask.stake.accounts)

    def _free_limit(self, account: Account) -> bool:
        present = self.state.lanes.present
        short, runs, weighed = present(self._short_of_limit(account)), self._runs_in(account), 0
        while short and weighed < _MOST_RUNS_WEIGHED * self.form.members:
            if not (batch := list(islice(runs, _RUNS_COMPARED))):
                break
            weighed += len(batch)
            for victim in self._victims(batch):
                if victim.runs[0].held & short and self._take(victim):
                    short = present(self._short_of_limit(account))
        self.work += 4 * weighed
        return not short

    def _runs_in(self, account: Account) -> Iterator[Run]:
        """That it has a right to, the likely cheapest first: by priority, and then the newest, masters aside."""
        stake = self.ask.stake
        above = next(share for share in stake.leaf.path if share is account or account is stake.user)
        tiers = [tier for queue in above.queue.walk() for tier in queue.shares[self.pool.name].tiers.values()]
        self.work += len(tiers)
        tiers = sorted([tier for tier in tiers if tier.running and self.rights[tier]], key=self._standing)
        masters = []
        for tier in tiers:
            for holder in reversed(tier.running):
                for run in reversed(holder.job.runs.values()) if account in holder.accounts else ():
                    if run.stake is holder and run.task == MASTER_TASK:
                        masters.append(run)
                    elif run.stake is holder and run.outcome is None:
                        yield run
        yield from masters

    def _standing(self, tier: Tier) -> tuple[int, int]:
        job = next(iter(tier.running)).job
        return self._rank(next(run for run in job.runs.values() if run.stake.tier is tier)), tier.priority

    def _put_back(self, nodes: dict[Node, None], members: int, with_limits: bool) -> dict[Node, int]:
        """Dearest first. Returns how many tasks then fit on each node."""
        seats = {node: self._seats(node) for node in nodes}
        total, accounts = sum(seats.values()), self.ask.stake.accounts if with_limits else []
        for victim in sorted(self.taken, key=lambda victim: victim.cost, reverse=True):
            self._shift(victim, 1)
            after = {run.node: self._seats(run.node) for run in victim.runs if run.node in seats}
            lost = sum(seats[node] - count for node, count in after.items())
            if total - lost >= members and not any(map(self._short_of_limit, accounts)):
                seats.update(after)
                total -= lost
            else:
                self._shift(victim, -1)
        return seats
