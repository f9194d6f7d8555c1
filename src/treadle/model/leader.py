"""What a manager says of itself when it accepts an agent's WebSocket, before the agent has told it anything."""

from typing import Final

from msgspec import Struct

LEADER_HEADER: Final = "treadle-leader"


class Leader(Struct, frozen=True):
    """The header's value, as JSON."""

    cluster: str = ""
    epoch: int = 0  # It rises with each new leader, and with each restore.
    urls: str = ""  # Of all the managers, as a token holds them.
