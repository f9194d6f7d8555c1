"""What the manager knows of one agent's connection, and what a commit has to say on each."""

from collections import defaultdict
from collections.abc import Callable

from treadle.model.jobs import Launch
from treadle.model.link import FromManager
from treadle.model.nodes import GpuReading


class Connection:
    """One agent's socket. `on_change` is called when there is something to send, or when it should be closed."""

    def __init__(self, on_change: Callable[[], None], number: int) -> None:
        self.number = number  # In the order in which they were accepted.
        self.outgoing: list[FromManager] = []
        self.closed = False
        self.node = ""  # Set once its Hello is accepted, as are the next three.
        self.folder = ""
        self.instance = ""
        self.manager_host = ""
        self.launches: dict[int, Launch | None] = {}  # The last Define of each job that is owed an Undefine.
        self.gpus: list[GpuReading] = []
        self._on_change = on_change

    def send(self, *messages: FromManager) -> None:
        if not self.closed:
            self.outgoing += messages
            self._on_change()

    def close(self) -> None:
        self.closed = True
        self._on_change()


class Outbox:
    def __init__(self) -> None:
        self.messages: dict[Connection, list[FromManager]] = defaultdict(list)
        self.unhurried: dict[Connection, list[FromManager]] = defaultdict(list)  # These go with the next frame.
        self.afterwards: list[Callable[[], None]] = []

    def send(self) -> None:
        """Hands the turn's messages to the agents' connections. Never blocks."""
        for connection, messages in self.unhurried.items():
            connection.outgoing += messages
        for connection, messages in self.messages.items():
            connection.send(*messages)
        for act in self.afterwards:
            act()
