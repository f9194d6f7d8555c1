"""What each user has used lately, fading with a half-life.

Old use is never scaled down. New use is scaled up instead, by 2^(now / half-life), which gives the same order without
touching anyone's place in line as time passes. It is kept as a logarithm, since that factor soon overflows.
"""

import math
from typing import Final

from treadle.core.accounts import UserShare, dominant_share
from treadle.core.entities import Run
from treadle.core.state import State
from treadle.model.jobs import PastUse

NO_USE: Final = -math.inf
_log2: Final = math.log2


def add(state: State, run: Run) -> None:
    half_life, user = state.scheduler.half_life, run.stake.user
    amount = dominant_share(run.held, user.leaf.inner_scale) * (state.now - run.started)
    if state.held_otherwise:
        amount += state.held_otherwise.get(run, 0.0)
    if half_life and amount > 0:
        new, old = _log2(amount) + state.now / half_life, user.past
        user.past = max(new, old) + _log2(1 + math.pow(2, -abs(new - old)))
        state.used_lately[user] = None


def before_change(state: State, run: Run, held: int) -> None:
    """It is about to hold another amount. Its end charges the last one for all its time, so the rest is noted."""
    scale = run.stake.leaf.inner_scale
    more = (dominant_share(run.held, scale) - dominant_share(held, scale)) * (state.now - run.started)
    state.held_otherwise[run] = state.held_otherwise.get(run, 0.0) + more


def save(state: State) -> None:
    for user in state.used_lately:
        amount = _faded(state, user.past)
        state.effects.past_use.append(PastUse(user.leaf.queue.path, user.name, user.pool.name, amount, state.now))
    state.used_lately.clear()


def keep(state: State, user: UserShare) -> None:
    """For when the user's account is gone."""
    if user.past > NO_USE:
        state.past[user.leaf.queue.path, user.name, user.pool.name] = user.past


def _users(state: State) -> list[UserShare]:
    return [user for queue in state.queues.values() for share in queue.shares.values() for user in share.users.values()]


def facts(state: State) -> list[PastUse]:
    save(state)
    for user in _users(state):
        keep(state, user)
    return [PastUse(*key, _faded(state, past), state.now) for key, past in state.past.items()]


def _faded(state: State, past: float) -> float:
    return math.pow(2, past - state.now / state.scheduler.half_life)


def load(state: State, uses: list[PastUse]) -> None:
    half_life = state.scheduler.half_life
    state.past = {
        (use.queue, use.user, use.partition): math.log2(use.amount) + min(use.at, state.now) / half_life
        for use in uses
        if half_life and use.amount > 0
    }
    for user in _users(state):
        user.past = state.past.get((user.leaf.queue.path, user.name, user.pool.name), NO_USE)
