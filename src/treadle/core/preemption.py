"""Looks for waiting asks that have a right to others' room, and acts on the trials that succeed."""

import math
from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Final

from treadle.core import endings
from treadle.core.accounts import QueueShare
from treadle.core.demand import add_claim, drop_claim
from treadle.core.entities import Ask, Claim
from treadle.core.grounds import Ground, due, headroom
from treadle.core.pool import InVain, Pool
from treadle.core.rights import Rights
from treadle.core.shapes import Form
from treadle.core.state import State
from treadle.core.trial import Trial, Verdict, Victim
from treadle.model.errors import listed
from treadle.model.jobs import MASTER_TASK, Outcome

# Work is counted in steps of about a microsecond. Looking in vain may take about a hundredth of the time.
_WORK_AT_ONCE: Final = 8000
_WORK_WITHOUT_PAUSE: Final = 200
_PAUSE_PER_STEP: Final = 1e-4
_MOST_ASKS_OF_A_TIER: Final = 256
_MOST_KIN_ASKED: Final = 8

NO_NODE: Final = "No node can be cleared for it by preemption."


def review(state: State, pool: Pool) -> bool:
    """True if it acted, or has more to look at."""
    if not pool.contested or not (pool.root.waiting or pool.ordinary or pool.short):
        pool.urgent.clear()
        pool.deadline = None
        return False
    while pool.urgent:
        leaf = next(iter(pool.urgent))
        if leaf.review_at <= state.now and _review_leaf(state, leaf):
            return True
        del pool.urgent[leaf]
        if pool.review_work > _WORK_AT_ONCE:
            _pause(state, pool)
            return True
    while state.now >= pool.review_at:
        if not pool.to_review:
            if not pool.unreviewed:
                if pool.review_work > _WORK_WITHOUT_PAUSE:
                    _pause(state, pool)
                pool.review_work = 0
                return False
            _begin_round(pool)
        elif _review_leaf(state, pool.to_review[-1]):
            return True
        else:
            pool.to_review.pop()
        if pool.review_work > _WORK_AT_ONCE:
            _pause(state, pool)
    if pool.to_review or pool.unreviewed:
        _look_again(state, pool, pool.review_at)
    return False


def _pause(state: State, pool: Pool) -> None:
    pool.review_at = state.now + pool.review_work * _PAUSE_PER_STEP
    pool.review_work = 0


def _look_again(state: State, pool: Pool, at: float) -> None:
    if at < math.inf and (pool.deadline is None or at < pool.deadline):
        state.timers.set(pool, at)


def _begin_round(pool: Pool) -> None:
    pool.unreviewed = False
    pool.fair_shares.clear()
    leaves = dict.fromkeys(
        [*(claim.ask.stake.leaf for claim in pool.ordinary), *_waiting_leaves(pool.root), *pool.short]
    )
    pool.to_review = list(reversed(leaves))
    pool.review_work += len(leaves)


def _waiting_leaves(share: QueueShare) -> Iterator[QueueShare]:
    if share.users:
        yield share
    for child in share.everyone() if share.queue.children else ():
        if isinstance(child, QueueShare):
            yield from _waiting_leaves(child)


def _review_leaf(state: State, leaf: QueueShare, defers: bool = True) -> bool:
    pool, work = leaf.pool, 0
    if leaf.queue.settings.fair_share_after is not None and leaf in pool.urgent:
        pool.fair_shares.clear()
    claims = list(leaf.claims) if leaf.claimed else []
    ripe, shapes = _entitled(state, leaf, claims)
    in_vain, pool.in_vain = pool.in_vain, None
    if in_vain is None or in_vain.leaf is not leaf:
        in_vain = InVain(leaf)
    elif in_vain.asks:
        pool.unreviewed = True  # They get their trial in the next round.
    if not (ripe or pool.borrower or leaf.queue.settings.preempt_by_priority):
        for held in claims:
            held.ask.verdict = ""
        pool.review_work += 10 + len(claims)
        return False
    hopeless = in_vain.forms
    known: list[Rights] = []
    for ask, claim in _candidates(leaf, claims, shapes) if pool.root.used or pool.borrower else ():
        if ask in in_vain.asks:
            continue
        form, priority = _as_tried(ask.shape.form), ask.job.priority
        work += 20 + len(hopeless) // 4
        if claim is None and any(priority <= tried and _at_least(state, form, other) for other, tried in hopeless):
            ask.verdict = NO_NODE
            continue
        rights = Rights(state, ask.stake, ask.shape.demand, ripe)
        if not (rights.by_parent or pool.borrower or _outranks(leaf, priority)):
            ask.verdict = ""
            continue
        rights = rights.or_known(known)
        trial = Trial(state, ask, claim, rights)
        verdict = trial.run()
        if verdict is not None and defers and _needier_kin_act(state, leaf, rights):
            return True
        if verdict is not None and _act_on(state, ask, claim, verdict):
            pool.review_work, pool.in_vain = 0, in_vain
            return True
        if verdict is None and trial.work:
            in_vain.asks.add(ask)
            ask.verdict = NO_NODE if state.scheduler.preemption else ""
            if not trial.options:
                hopeless.append((form, priority))
        if trial.ripens is not None:
            ask.verdict = "The tasks that it could preempt have not had their least_run_time."
            _look_again(state, pool, trial.ripens)
        work += trial.work
        if work > 2 * _WORK_AT_ONCE:
            leaf.review_at = state.now + work * _PAUSE_PER_STEP
            break
    pool.review_work += work + 10
    return False


def _needier_kin_act(state: State, leaf: QueueShare, rights: Rights) -> bool:
    """Room won on an ancestor's ground goes to the neediest beneath it, who would otherwise preempt it again."""
    grounded = [share for share in leaf.path[:-1] if share.above in rights.by_parent]
    if not grounded or grounded == leaf.path[: len(grounded)]:
        return False
    needier = takewhile(lambda other: other is not leaf, _waiting_leaves(grounded[-1]))
    return any(
        other.review_at <= state.now and _review_leaf(state, other, defers=False)
        for other in islice(needier, _MOST_KIN_ASKED)
    )


def _as_tried(form: Form) -> Form:
    """Without what makes no difference to the nodes that could be cleared."""
    return form._replace(opens_job=False, duration=form.duration if form.where.standing else 0.0)


def _at_least(state: State, form: Form, other: Form) -> bool:
    """An ask for one more resource may have a ground that the smaller one lacks."""
    lanes = state.lanes
    if not lanes.fits(other.size, form.size) or lanes.present(form.size) != lanes.present(other.size):
        return False
    return form._replace(size=other.size) == other


def _outranks(leaf: QueueShare, priority: int) -> bool:
    by_priority = leaf.queue.settings.preempt_by_priority
    return bool(by_priority) and any(tier.priority < priority for tier in leaf.tiers.values())


def _entitled(state: State, leaf: QueueShare, claims: list[Claim]) -> tuple[list[Ground], int]:
    """The grounds whose timeouts have passed, and the shapes that they could cover."""
    settings, pool = leaf.queue.settings, leaf.pool
    wanted = pool.shapes.wanted & leaf.offer if leaf.waiting else 0
    for claim in claims:
        wanted |= claim.shape.bit
    ripe, shapes = [], wanted if pool.borrower else 0
    for ground in (Ground.GUARANTEE, Ground.FAIR_SHARE):
        timeout = settings.reclaim_after or 0.0 if ground is Ground.GUARANTEE else settings.fair_share_after
        if timeout is None:
            continue
        covered = 0
        for share in leaf.path[:-1] if wanted else ():
            if share.above and len(share.above.queue.children) > 1 and (amount := due(share, ground, leaf)):
                covered |= pool.shapes.within(wanted, headroom(share, amount))
        if covered and timeout and (claims or leaf.first(covered)):
            pool.short[leaf] = None
            if state.now < (at := leaf.short_since.setdefault(ground, state.now) + timeout):
                _look_again(state, pool, at)
                continue
        elif timeout:
            leaf.short_since.pop(ground, None)
            continue
        if covered:
            ripe.append(ground)
            shapes |= covered
    if not leaf.short_since:
        pool.short.pop(leaf, None)
    return ripe, shapes


def _candidates(leaf: QueueShare, claims: list[Claim], shapes: int) -> Iterator[tuple[Ask, Claim | None]]:
    """Each shape is tried once for each priority."""
    seen = set()
    for claim in claims:
        yield claim.ask, claim
    if leaf.queue.settings.preempt_by_priority:
        for tier in sorted(leaf.tiers.values(), key=lambda tier: -tier.priority):
            for waiting in list(islice(tier.asks, _MOST_ASKS_OF_A_TIER)) if _outranks(leaf, tier.priority) else ():
                if (kind := (waiting.shape, tier, waiting.stake.user)) not in seen and not waiting.shape.form.patient:
                    seen.add(kind)
                    yield waiting, None
    shapes ^= shapes & leaf.pool.shapes.patient
    while shapes and leaf.waiting and (ask := leaf.first(shapes)) is not None:
        shapes ^= ask.shape.bit
        if (ask.shape, ask.stake.tier, ask.stake.user) not in seen:
            yield ask, None


def _act_on(state: State, ask: Ask, claim: Claim | None, verdict: Verdict) -> bool:
    if verdict.victims and state.scheduler.preemption_report_only:
        _report(state, ask, verdict.victims)
        return False
    carry_out(state, ask, claim, verdict)
    return True


def carry_out(state: State, ask: Ask, claim: Claim | None, verdict: Verdict) -> None:
    if claim is not None:
        drop_claim(state, claim)
    for node in verdict.places:
        if node.holds and not node.holds[0].claim.promised:
            drop_claim(state, node.holds[0].claim)
    add_claim(state, ask, verdict.places, promised=True)
    ask.verdict = ""
    if verdict.victims:
        state.note(ask.job, f"Preempting {_names(verdict.victims)}.")
    grace = state.scheduler.grace
    for victim in verdict.victims:
        run, message = victim.runs[0], _cause(ask, victim.ground)
        state.note(run.job, f"{_names([victim]).capitalize()}: {message}")
        if len(victim.runs) > 1 or run.task == MASTER_TASK:
            endings.stop_all(state, run.job, Outcome.PREEMPTED, message, grace)
        else:
            endings.stop_run(state, run, Outcome.PREEMPTED, message, grace)


def _report(state: State, ask: Ask, victims: list[Victim]) -> None:
    if not ask.verdict.startswith("Preemption only reports"):
        state.note(ask.job, f"Would preempt {_names(victims)}, but preemption only reports.")
    ask.verdict = f"Preemption only reports (scheduler.preemption_report_only); it would stop {_names(victims)}."


def _names(victims: list[Victim]) -> str:
    def name(victim: Victim) -> str:
        run = victim.runs[0]
        what = "the master" if run.task == MASTER_TASK else "the gang" if len(victim.runs) > 1 else f"task {run.task}"
        return f"{what} of job {run.job.id}"

    return listed(map(name, victims))


def _cause(ask: Ask, ground: Ground) -> str:
    job = ask.job
    because = {
        Ground.GUARANTEE: "which was below its guarantee",
        Ground.FAIR_SHARE: "which was below its fair share",
        Ground.PRIORITY: f"which has priority {job.priority}",
        Ground.PARTITION: f"which needed partition {ask.stake.pool.name} back",
        Ground.RESERVATION: "which had booked that room",
    }[ground]
    name = f" ({job.spec.name})" if job.spec.name else ""
    return f"Preempted for job {job.id}{name} of {job.user} in {job.queue.path}, {because}."
