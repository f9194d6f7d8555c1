"""YARN's ids as text.

An application's number is its job's id, and its timestamp is that of the cluster's first start, in milliseconds.
An attempt's number is the job's attempt, and a container's is the id of its run.
"""

import re
from typing import Final

_EPOCH_SHIFT: Final = 40


def application_text(stamp: int, job: int) -> str:
    return f"application_{stamp}_{job:04}"


def attempt_text(stamp: int, job: int, attempt: int) -> str:
    return f"appattempt_{stamp}_{job:04}_{attempt:06}"


def container_text(stamp: int, job: int, attempt: int, run: int) -> str:
    epoch, number = divmod(run, 1 << _EPOCH_SHIFT)
    return f"container_{f'e{epoch:02}_' if epoch else ''}{stamp}_{job:04}_{attempt:02}_{number:06}"


def parse_application(text: str) -> tuple[int, int] | None:
    """Timestamp and job."""
    match = re.fullmatch(r"application_(\d{1,18})_(\d{1,10})", text, re.ASCII)
    return (int(match[1]), int(match[2])) if match else None
