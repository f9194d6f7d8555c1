"""Making and checking Hadoop's tokens. A token's password is the HMAC of its identifier.

The manager makes a node's tokens with `Signer(NODE, ring.for_node(name))`, and likewise CONTAINER; the node's agent
checks them with the same, built from the keys that it was sent.
"""

import hmac
from functools import lru_cache
from typing import Final, Generic, NamedTuple

from treadle.hadoop import messages as pb
from treadle.hadoop.errors import INVALID_TOKEN, Malformed, RpcError
from treadle.hadoop.frames import M, parse
from treadle.hadoop.keys import Keys, derive


class Kind(NamedTuple, Generic[M]):
    name: str
    identifier: type[M]
    key_field: str


MASTER: Final = Kind("YARN_AM_RM_TOKEN", pb.AMRMTokenIdentifier, "key_id")
NODE: Final = Kind("NMToken", pb.NMTokenIdentifier, "key_id")
CONTAINER: Final = Kind("ContainerToken", pb.ContainerTokenIdentifier, "master_key_id")
DELEGATION: Final = Kind("RM_DELEGATION_TOKEN", pb.YARNDelegationTokenIdentifier, "master_key_id")


def sign(key: bytes, identifier: bytes) -> bytes:
    digest = _keyed(key).copy()
    digest.update(identifier)
    return digest.digest()


@lru_cache(maxsize=1 << 14)
def _keyed(key: bytes) -> hmac.HMAC:
    """Setting the key up is a third of the work, and a node's signs one container after another."""
    return hmac.new(key, digestmod="sha1")  # What Hadoop's own servers expect by default.


class Signer(Generic[M]):
    def __init__(self, kind: Kind[M], keys: Keys) -> None:
        self.kind = kind
        self.keys = derive(keys, kind.name)

    def issue(self, identifier: M, service: str = "") -> pb.Token:
        """The identifier names the key."""
        data = identifier.SerializeToString()
        password = sign(self.keys[getattr(identifier, self.kind.key_field)], data)
        return pb.Token(identifier=data, password=password, kind=self.kind.name, service=service)

    def read(self, identifier: bytes) -> M:
        """Proves nothing, unless the identifier comes from a login."""
        try:
            return parse(self.kind.identifier, identifier)
        except Malformed:
            raise RpcError(INVALID_TOKEN, f"That is not a token of the kind {self.kind.name}.") from None

    def password_of(self, identifier: bytes) -> bytes:
        if (key := self.keys.get(getattr(self.read(identifier), self.kind.key_field))) is None:
            raise RpcError(INVALID_TOKEN, f"This {self.kind.name} is too old, or is another cluster's. Get a new one.")
        return sign(key, identifier)

    def verify(self, token: pb.Token) -> M:
        if not hmac.compare_digest(self.password_of(token.identifier), token.password):
            raise RpcError(
                INVALID_TOKEN, f"This {self.kind.name} was altered, or was made for another node or cluster."
            )
        return self.read(token.identifier)
