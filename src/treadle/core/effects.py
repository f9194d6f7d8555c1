"""What the core has decided since it was last asked. The shell stores it all, and only then acts on it."""

from treadle.core.entities import Job, Node, Run
from treadle.model.jobs import Note, PastUse
from treadle.model.reservations import ReservationRecord


class Effects:
    """The lists hold live objects: take each one's `record()` before the core gets another event.

    A run may stand in several lists, always in its latest state. Its `message` is the cause of a stop or an end.
    """

    def __init__(self) -> None:
        self.granted: list[Run] = []  # Room for a master, which must start something in it.
        self.launched: list[Run] = []  # The agent must start these.
        self.stopped: list[Run] = []  # SIGTERM now, and the kill at the run's `deadline`, which may have come forward.
        self.changed: list[Run] = []  # Suspended, resting, running again or resized; the state and size say which.
        self.ended: list[Run] = []
        self.jobs: dict[int, Job] = {}  # New or changed. The core has forgotten those that ended.
        self.nodes: dict[str, Node | None] = {}  # None: removed.
        self.reservations: dict[int, ReservationRecord] = {}  # New or changed.
        self.notes: list[Note] = []
        self.past_use: list[PastUse] = []  # Each replaces the one with the same queue, user and partition.
