"""Deletes the uploads and the collected output that are no longer to be kept, a little in each commit."""

from typing import Final

from treadle.manager.commit import CommitLoop

_UNNAMED_KEPT: Final = 86400.0
_UNUSED_KEPT: Final = 30 * 86400.0


def expire_some(commits: CommitLoop) -> bool:
    """Inside a transaction. True if there may be more."""
    commits.level_store()  # A job may have been retried in this very cycle.
    store = commits.store
    if store.logs.drop_some(commits.core.settings.history.max_logs):
        return True
    if expired := store.uploads.expired(commits.now - _UNNAMED_KEPT, commits.now - _UNUSED_KEPT):
        store.uploads.drop_some(*expired)
    return expired is not None
