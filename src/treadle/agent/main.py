"""The agent's entry points.

`serve` runs an agent in the foreground. SIGTERM or SIGINT ends the agent alone: its tasks go on under their keepers,
and the next agent on the same work folder takes them over. `shut_down` ends the agent, the keepers and the tasks.
"""

from pathlib import Path

from treadle.agent.options import AgentOptions

__all__ = ["AgentOptions", "serve", "shut_down"]


def serve(options: AgentOptions) -> None:
    """Returns after SIGTERM or SIGINT. Needs a process of its own, whose working folder it changes.

    Raises TreadleError for wrong options, a work folder or name in use, and a refused token. A manager that cannot be
    reached is no error: the agent keeps trying.
    """
    raise NotImplementedError


def shut_down(work_dir: Path, grace: float = 5.0) -> None:
    """Ends whatever runs from this work folder, and returns when all of it is gone. Tasks get SIGTERM and the grace."""
    raise NotImplementedError
