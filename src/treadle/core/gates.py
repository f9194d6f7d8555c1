"""Limits. A gate takes out of a set of shapes those that it would refuse, and can say why.

The search for the next ask, the preemption trial and `why` all go through the same gates.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import structs

from treadle.core.lanes import UNLIMITED
from treadle.model.resources import format_resources
from treadle.model.views import Refusal

if TYPE_CHECKING:
    from treadle.core.accounts import Account, QueueShare
    from treadle.core.queues import Tally
    from treadle.core.shapes import Shape


class Gate:
    def passes(self, mask: int) -> int:
        """A refund to the gate's account wakes what it refused. For any other cause, the gate must arrange that."""
        raise NotImplementedError

    def refusal(self, shape: Shape) -> Refusal:
        raise NotImplementedError


class AmountGate(Gate):
    def __init__(self, account: Account, limit: int, who: str, queue: str, setting: str) -> None:
        self.account = account
        self.limit = limit
        self.who = who
        self.queue = queue
        self.setting = setting
        self.lanes = account.pool.lanes
        self.shapes = account.pool.shapes

    def _refusal(self, kind: str, sentence: str, used: int, wanted: int, until: str) -> Refusal:
        """`sentence` may hold {limit}, {used}, {wanted} and {short_by}, which show only the resources that bind."""
        lanes = self.lanes
        short = lanes.minus(used + wanted, self.limit) & lanes.present(wanted)
        amounts = {"limit": self.limit, "used": used, "wanted": wanted, "short_by": short}
        details = {name: lanes.unpack(amount & lanes.present(short), short) for name, amount in amounts.items()}
        return Refusal(
            kind=kind,
            text=self.who + " " + sentence.format_map({name: format_resources(each) for name, each in details.items()}),
            until=until,
            setting=f"{self.setting} of queue {self.queue}",
            details={"queue": self.queue, **details},
        )


class SizeLimit(AmountGate):
    def passes(self, mask: int) -> int:
        mask = self.shapes.within(mask, self.lanes.minus(self.limit, self.account.used))
        earmarks = self.account.pool.earmarks
        if not earmarks or self.account not in earmarks:
            return mask
        # All that have an earmark pass each other's, or two could wait for each other.
        passing = self.shapes.within(mask, self.lanes.minus(self.limit, self._spoken_for()))
        for earmark in earmarks.values():
            passing |= mask & earmark.ask.shape.bit
        return passing

    def _spoken_for(self) -> int:
        return self.account.used + self.account.pool.earmarks[self.account].ask.shape.demand

    def short_by(self, used: int, demand: int) -> int:
        return self.lanes.minus(demand, self.lanes.minus(self.limit, used))

    def refusal(self, shape: Shape) -> Refusal:
        kind = "queue_limit" if self.setting == "limit" else self.setting
        if not self.short_by(self.account.used, shape.demand):
            job = self.account.pool.earmarks[self.account].ask.job.id
            sentence = f"keeps room for job {job} in its limit of " + "{limit}: {used} in use or kept, {wanted} wanted."
            refusal = self._refusal(kind, sentence, self._spoken_for(), shape.demand, "that job starts")
            return structs.replace(refusal, ahead=job)
        sentence = "is at its limit of {limit}: {used} in use, {wanted} wanted, short by {short_by}."
        return self._refusal(kind, sentence, self.account.used, shape.demand, "one of its tasks ends")


class TaskRoom(AmountGate):
    """Masters may not fill a limit so far that none of their tasks could start."""

    def passes(self, mask: int) -> int:
        account = self.account
        if not account.masters or not (masters := mask & self.shapes.masters):
            return mask
        room = self.lanes.minus(self.limit, account.masters)
        if not self.lanes.fits(account.task_size, room):
            return mask ^ masters
        return mask ^ masters | masters & self.shapes.with_a_task(room) & self.shapes.fitting(room - account.task_size)

    def _needed(self, shape: Shape) -> int:
        return shape.size + self.lanes.most(shape.form.task_size, self.account.task_size)

    def refusal(self, shape: Shape) -> Refusal:
        sentence = "must keep room for tasks: masters hold {used} of {limit}, and one more with a task needs {wanted}."
        return self._refusal("task_room", sentence, self.account.masters, self._needed(shape), "another master ends")


class InsideGuarantee(AmountGate):
    """Jobs that cannot be preempted may not borrow."""

    def __init__(self, leaf: QueueShare) -> None:
        lanes = leaf.pool.lanes
        guaranteed = lanes.present(leaf.guarantee)
        limit = leaf.guarantee | UNLIMITED * lanes.ones & ~guaranteed if guaranteed else 0
        super().__init__(leaf, limit, f"Queue {leaf.queue.path}", leaf.queue.path, "guarantee")

    def passes(self, mask: int) -> int:
        bound = mask & self.shapes.no_preempt
        return mask ^ bound | self.shapes.within(bound, self.lanes.minus(self.limit, self.account.used))

    def refusal(self, shape: Shape) -> Refusal:
        sentence = "runs --no-preempt jobs only inside its guarantee of {limit}: {used} in use, {wanted} wanted."
        return self._refusal("outside_guarantee", sentence, self.account.used, shape.demand, "one of its tasks ends")


class RunningJobs(Gate):
    def __init__(self, account: Account, tally: Tally, most: int, who: str, setting: str) -> None:
        self.account = account
        self.tally = tally
        self.most = most
        self.who = who
        self.setting = setting

    def passes(self, mask: int) -> int:
        if self.tally.slots < self.most:
            return mask
        self.tally.parked[self.account] = None
        return mask ^ mask & self.account.pool.shapes.openers

    def refusal(self, shape: Shape) -> Refusal:
        running = self.tally.slots
        return Refusal(
            kind="running_jobs",
            text=f"{self.who} has {running} running job{'' if running == 1 else 's'}, and may run {self.most} at once.",
            until="one of them ends",
            setting=self.setting,
            details={"running": running, "limit": self.most},
        )
