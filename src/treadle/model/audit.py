"""The audit log's entries."""

from msgspec import Struct


class AuditEntry(Struct, frozen=True):
    id: int
    at: float
    user: str  # Empty for an agent.
    proof: str  # How the caller was known: by the kernel, or by which token, task or node.
    origin: str  # The address that it came from, or `socket`.
    request: str  # The method and path, or the name of Hadoop's call.
    changes: str  # What became of it, in words. Never a command, a variable or a secret.


class AuditPage(Struct, frozen=True):
    entries: list[AuditEntry]  # The newest first.
    next: int | None  # Give it as `before` for the next page. A page may be short though more follow.
