"""Files that travel through the manager."""

from typing import Final

from msgspec import Struct

PIECE_BYTES: Final = 256 << 10
"""The store takes this much in one commit, so no other change waits for long behind an upload."""

MOST_FILES: Final = 1000
"""Of one launch."""

ARCHIVE_ENDINGS: Final = (".zip", ".jar", ".tar", ".tar.gz", ".tgz")
DIGEST_PATTERN: Final = r"^[0-9a-f]{64}$"


class Upload(Struct, frozen=True):
    """One user's copy of some content."""

    digest: str  # SHA-256, in hex.
    size: int
    stored: int  # The manager has this many of its first bytes. Send the rest from there.
    whole: bool  # All is stored and matches the digest, so a launch may name it.
