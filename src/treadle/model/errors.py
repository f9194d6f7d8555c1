"""What a user can get wrong. Each message names the cause and the fix."""

from collections.abc import Iterable


class TreadleError(Exception):
    """The base of every error that is shown to a user as it stands."""


class Invalid(TreadleError):
    """The input is malformed."""


class NotFound(TreadleError):
    """No such job, queue, node or run."""


class Forbidden(TreadleError):
    """The caller may not do this."""


class Refused(TreadleError):
    """The request is well formed, but the cluster's state or settings rule it out."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that names the nearest match; empty if nothing is near."""
    from difflib import get_close_matches  # Only errors pay for this import.

    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), _alike(word.lower(), list(spellings)), n=1, cutoff=0.5)
    return f" Did you mean '{spellings[nearest[0]]}'?" if nearest else ""


def _alike(word: str, names: list[str], each_side: int = 50) -> list[str]:
    """To compare thousands would hold up a manager. A slip leaves a name's start or its end, so those are sorted by."""
    from bisect import bisect

    if len(names) <= 4 * each_side:
        return names
    found = []
    for step in (1, -1):
        ordered = sorted(name[::step] for name in names)
        place = bisect(ordered, word[::step])
        found += [name[::step] for name in ordered[max(place - each_side, 0) : place + each_side]]
    return found


def listed(names: Iterable[str], most: int = 10) -> str:
    everything = list(names)
    more = f" and {len(everything) - most} more" if len(everything) > most else ""
    return ", ".join(everything[:most]) + more
