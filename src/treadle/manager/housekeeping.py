"""Keeps the store's reserve filled, and its history, uploads and output within the settings."""

import asyncio
from contextlib import suppress
from functools import partial
from typing import Final

from treadle.manager.commit import CommitLoop
from treadle.model.errors import TreadleError
from treadle.store.opening import FAILURES
from treadle.store.pruning import Sweep

_FIRST_PAUSE: Final = 2.0  # The first jobs after a start go first.
_PAUSE: Final = 60.0
_STEP_PAUSE: Final = 0.02
_UNNAMED_KEPT: Final = 86400.0  # Of uploads, as is the next.
_UNUSED_KEPT: Final = 30 * 86400.0


async def keep_house(commits: CommitLoop) -> None:
    await asyncio.sleep(_FIRST_PAUSE)
    while True:
        settings = commits.core.settings.history
        with suppress(TreadleError, *FAILURES):  # The commit loop deals with a store that fails.
            commits.store.space.fill_reserve()
            sweep = Sweep(commits.store, settings, commits.clock())
            # Whoever has just asked to keep more must not lose it to a sweep that began before.
            while commits.core.settings.history == settings and await commits.change(partial(_step, commits, sweep)):
                await asyncio.sleep(_STEP_PAUSE)
            while await commits.change(lambda: commits.store.audit.prune(commits.core.settings.history, commits.now)):
                await asyncio.sleep(_STEP_PAUSE)
            while await commits.change(partial(_expire_some, commits)):
                await asyncio.sleep(_STEP_PAUSE)
        await asyncio.sleep(_PAUSE)


def _step(commits: CommitLoop, sweep: Sweep) -> bool:
    commits.level_store()  # A job may have been retried in this very cycle.
    return sweep.step()


def _expire_some(commits: CommitLoop) -> bool:
    """True if there may be more."""
    commits.level_store()
    store = commits.store
    if store.logs.drop_some(commits.core.settings.history.max_logs):
        return True
    if expired := store.uploads.expired(commits.now - _UNNAMED_KEPT, commits.now - _UNUSED_KEPT):
        store.uploads.drop_some(*expired)
    return expired is not None
