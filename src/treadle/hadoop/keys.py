"""The secrets behind Hadoop's tokens.

The manager stores a ring of keys, and no token is signed with one of those. Each kind of token has keys derived from
them, and so has each node: its agent gets `ring.for_node(name)`, which tells it nothing about any other's.

A key is handed to the agents a whole period before it signs anything, and stays valid for a week after that. So an
agent needs its keys when it joins, and again after each roll; it keeps the last that it got.
"""

import hmac
import secrets
from typing import Final, TypeAlias

from msgspec import Struct

ROLL_SECONDS: Final = 86400.0
_KEPT: Final = 9  # The next, the current one, and seven before it.

Keys: TypeAlias = dict[int, bytes]
"""By key id."""


def derive(keys: Keys, purpose: str) -> Keys:
    return {key_id: derive_key(key, purpose) for key_id, key in keys.items()}


def derive_key(key: bytes, purpose: str) -> bytes:
    return hmac.digest(key, purpose.encode(), "sha256")


class KeyRing(Struct, frozen=True):
    keys: Keys
    rolled: float

    @property
    def current(self) -> int:
        return max(self.keys) - 1

    def due_after(self, held: int, now: float) -> int | None:
        """The key to give a NodeManager, which keeps only its last two. It gets the next one halfway to its use."""
        upcoming = max(self.keys)
        if held != upcoming - 1 and held != upcoming:
            return upcoming - 1
        return upcoming if held != upcoming and now >= self.rolled + ROLL_SECONDS / 2 else None

    def for_node(self, name: str) -> Keys:
        return derive(self.keys, f"node {name}")

    def next_ring(self, now: float) -> "KeyRing":
        keys = self.keys | {max(self.keys) + 1: secrets.token_bytes(32)}
        return KeyRing({key_id: keys[key_id] for key_id in sorted(keys)[-_KEPT:]}, now)


def new_ring(now: float) -> KeyRing:
    """A NodeManager ignores a key whose id it has, so a new cluster's ids must differ from the last one's."""
    return KeyRing({1 + secrets.randbits(30): secrets.token_bytes(32)}, now).next_ring(now)
