"""The manager's end of the agents' links. It does no I/O, except in `serve_agent`.

Each turn of the commit loop goes:

    links.feed(cluster, now)                      # what agents said becomes events
    ... apply other events, schedule, effects = cluster.take_effects() ...
    outbox = links.stage(cluster, effects, now)   # before the core gets another event
    ... store and sync ...
    outbox.send()                                 # also when there was nothing to store; before clients are woken

After a failed or doubtful commit, drop the outbox and call `links.reset()`.
Pings are the WebSocket server's: leave uvicorn's on.
"""

from collections.abc import Awaitable, Callable
from typing import Any

from treadle.manager.streams import Streams
from treadle.model.jobs import Launch

Cluster = Effects = Run = Any


class Outbox:
    def send(self) -> None:
        """Hands the turn's messages to the agents' connections. Never blocks."""
        raise NotImplementedError


class Links:
    streams: Streams

    def __init__(
        self,
        cluster_id: str,
        *,
        wake: Callable[[], None],
        launch_of: Callable[[Run], Launch],
        variables_of: Callable[[Run], dict[str, str]],
    ) -> None:
        """`cluster_id` is made once and kept in the store. `wake` asks the commit loop for a turn.

        `launch_of` gives what a live run executes, also after a restart: its job's Launch or, for a master's task, its
        own. `variables_of` gives further variables, such as a scoped token. Both are called in `feed` and `stage`.
        """
        raise NotImplementedError

    def feed(self, cluster: Cluster, now: float) -> None:
        """Applies NodeJoined, RunExited and NodeAway for all that has come in, and reconciles agents that joined."""
        raise NotImplementedError

    def stage(self, cluster: Cluster, effects: Effects, now: float) -> Outbox:
        """The messages that follow from `feed` and from these effects."""
        raise NotImplementedError

    def reset(self) -> None:
        """Hangs up on every agent. They come back, and are reconciled with the rebuilt core."""
        raise NotImplementedError


async def serve_agent(
    links: Links, receive: Callable[[], Awaitable[bytes]], send: Callable[[bytes], Awaitable[None]]
) -> None:
    """The body of the WebSocket route, once the caller is known to be an agent and the socket is accepted.

    Refuse others before accepting (HTTP 403). Returns when the socket should be closed; what `receive` or `send` raises
    on a disconnect passes through.
    """
    raise NotImplementedError
