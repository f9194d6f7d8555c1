"""A container's launch context, as a Launch.

At submission, store `launch_of(context)`. Whenever an attempt of that master is to start, give its agent
`for_master(stored, ...)`. The agent itself calls `for_container` for the containers that a master starts.
"""

from typing import Any

from treadle.model.jobs import Launch


def launch_of(context: Any) -> Launch:
    """From a ContainerLaunchContextProto, less every token that is good for the manager. Raises Invalid."""
    raise NotImplementedError


def for_container(launch: Launch, container: str) -> Launch:
    """`container` is its id as text."""
    raise NotImplementedError


def for_master(launch: Launch, container: str, application: str, submitted: float, token: Any) -> Launch:
    """`token` is this attempt's YARN_AM_RM_TOKEN, as hadoop/credentials.py holds tokens."""
    raise NotImplementedError
