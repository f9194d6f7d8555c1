"""Whose tasks one ask may take."""

from treadle.core.accounts import Account, QueueShare, Stake, Tier
from treadle.core.entities import Node
from treadle.core.grounds import Ground, due, headroom, is_above, protected_part
from treadle.core.state import State


class Rights(dict[Tier, tuple[Ground, list[QueueShare]] | None]):
    """For one ask: by tier, the ground on which it may be taken, and the branches that must be above their due."""

    def __init__(self, state: State, stake: Stake, demand: int, ripe: list[Ground]) -> None:
        self.state = state
        self.stake = stake
        self.demand = demand
        self.by_parent: dict[QueueShare, Ground] = {}
        self._anyone: bool | None = None
        self._few: list[list[Tier] | None] = []  # Empty until it is known.
        self._most: dict[Node, int] = {}
        self.most_anywhere: int | None = None  # Of each resource, once a trial has seen every node.
        lanes = state.lanes
        for share in stake.leaf.path[:-1]:
            for ground in ripe:
                amount = due(share, ground, stake.leaf)
                if share.above and lanes.present(amount) & demand and lanes.fits(demand, headroom(share, amount)):
                    self.by_parent.setdefault(share.above, ground)

    def or_known(self, known: "list[Rights]") -> "Rights":
        """The leaf's other asks mostly have the same rights. While nothing changes, what was found for them holds."""
        by_priority = self.stake.leaf.queue.settings.preempt_by_priority
        for other in known:
            if other.by_parent == self.by_parent and (other.stake.tier is self.stake.tier or not by_priority):
                other.stake, other.demand = self.stake, self.demand
                return other
        known.append(self)
        return self

    def most_on(self, node: Node) -> int:
        """No trial could find more room there."""
        most = self._most.get(node)
        if most is None:
            most = node.free + node.leaving
            for tier, held in node.use_by_tier().items():
                if self[tier] is not None:
                    most += held
            if node.is_promised():
                most = node.lanes.minus(most, node.claimed())
            self._most[node] = most
        return most

    def against(self, tier: Tier) -> tuple[Ground, list[QueueShare]] | None:
        """Whether or not the tier's queue is above its due, or can be preempted at all."""
        leaf = self.stake.leaf
        if tier.leaf.pool is not leaf.pool:
            return Ground.PARTITION, []
        if tier.leaf is leaf:
            outranked = leaf.queue.settings.preempt_by_priority and tier.priority < self.stake.tier.priority
            return (Ground.PRIORITY, []) if outranked else None
        depth = 0
        while tier.leaf.path[depth] not in leaf.path:
            depth += 1
        ground = self.by_parent.get(tier.leaf.path[depth])
        return None if ground is None else (ground, tier.leaf.path[:depth])

    def anyone_to_take(self) -> bool:
        """False rules out every task without looking at one."""
        if self._anyone is None:
            self._anyone = self._anyone_to_take()
        return self._anyone

    def _anyone_to_take(self) -> bool:
        leaf = self.stake.leaf
        if not self.state.scheduler.preemption:
            return False
        return bool(leaf.pool.borrower or leaf.queue.settings.preempt_by_priority) or any(
            branch not in leaf.path and not _wholly_within(branch, ground)
            for parent, ground in self.by_parent.items()
            for branch in parent.children()
        )

    def few_tiers(self) -> list[Tier] | None:
        """All that it may take from, unless they could have more runs than there are nodes, or be borrowers."""
        if not self._few:
            self._few.append(self._tiers_with(len(self.stake.pool.nodes)))
        return self._few[0]

    def _tiers_with(self, most_runs: int) -> list[Tier] | None:
        leaf = self.stake.leaf
        if leaf.pool.borrower is not None:
            return None
        leaves = [leaf] if leaf.queue.settings.preempt_by_priority else []
        runs = leaf.runs if leaves else 0
        if runs > most_runs:
            return None
        for parent, ground in self.by_parent.items():
            branches = [branch for branch in parent.children() if branch not in leaf.path]
            while branches:
                branch = branches.pop()
                if not branch.runs or _wholly_within(branch, ground):
                    continue
                branches += branch.children()
                if branch.tiers:
                    leaves.append(branch)
                    if (runs := runs + branch.runs) > most_runs:
                        return None
        return [tier for each in leaves for tier in each.tiers.values() if tier.running and self[tier] is not None]

    def overreaches(self, freed: dict[Account, int]) -> bool:
        """Whether a swap by priority would borrow more while a sibling waits for its due.

        The sibling would preempt the new task, the smaller one would win its room back, and so on for ever.
        """
        lanes = self.state.lanes
        for share in self.stake.leaf.path[:-1]:
            after = share.firm - freed.get(share, 0) + self.demand
            grown = lanes.minus(after, share.firm)
            for sibling in share.above.children() if grown and share.above else ():
                if sibling is not share and (sibling.waiting or sibling.claimed):
                    by_share = any(each.settings.fair_share_after is not None for each in sibling.queue.walk())
                    ground = Ground.FAIR_SHARE if by_share else Ground.GUARANTEE
                    short = lanes.minus(protected_part(sibling, ground), sibling.firm) & lanes.present(grown)
                    if short and is_above(share, after, ground, grown):
                        return True
        return False

    def __missing__(self, tier: Tier) -> tuple[Ground, list[QueueShare]] | None:
        right = self.against(tier) if self.state.scheduler.preemption and not tier.no_preempt else None
        if right is not None and right[0] is not Ground.PRIORITY:
            ground, branches = right
            within = any(_wholly_within(share, ground) for share in branches)
            if within or (branches and tier.leaf.queue.settings.preemptible is False):
                right = None
        self[tier] = right
        return right


def _wholly_within(share: QueueShare, ground: Ground) -> bool:
    """No task of the branch can count as borrowed."""
    return share.pool.lanes.fits(share.firm, protected_part(share, ground))
