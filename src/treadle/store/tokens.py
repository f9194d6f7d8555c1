"""What is stored of tokens: the hash of each one's secret, and what it is good for."""

from operator import attrgetter

from msgspec import json

from treadle.model.api import TokenInfo
from treadle.store.database import Database


class Tokens:
    def __init__(self, database: Database) -> None:
        self._database = database

    def add(self, secret_hash: str, token: TokenInfo) -> None:
        row = (secret_hash, token.id, json.encode(token).decode(), token.node)
        self._database.execute("INSERT INTO tokens VALUES (?, ?, ?, ?)", row)

    def update(self, token: TokenInfo) -> None:
        self._database.execute("UPDATE tokens SET record = ? WHERE id = ?", (json.encode(token).decode(), token.id))

    def delete(self, token_id: str) -> None:
        self._database.execute("DELETE FROM tokens WHERE id = ?", (token_id,))

    def delete_expired_of_hadoop(self, now: float) -> None:
        """Frameworks fetch one for each job, and nobody would clear them away."""
        for token in self._where("node IS NULL"):
            if token.kind == "hadoop" and (token.expires or 0) <= now:
                self.delete(token.id)

    def with_hash(self, secret_hash: str) -> TokenInfo | None:
        return next(iter(self._where("hash = ?", secret_hash)), None)

    def with_id(self, token_id: str) -> TokenInfo | None:
        return next(iter(self._where("id = ?", token_id)), None)

    def family(self, token_id: str) -> list[TokenInfo]:
        """A token, and then those of the nodes that joined with it."""
        if (token := self.with_id(token_id)) is None:
            return []
        if token.kind != "agent" or token.node is not None:
            return [token]
        return [token, *(each for each in self._where("node IS NOT NULL") if each.joined_with == token_id)]

    def of_node(self, node: str) -> list[TokenInfo]:
        return self._where("node = ?", node)

    def all(self) -> list[TokenInfo]:
        return self._where("1 = 1")

    def _where(self, condition: str, *values: str) -> list[TokenInfo]:
        rows = self._database.execute(f"SELECT record FROM tokens WHERE {condition}", values)
        return sorted((json.decode(record, type=TokenInfo) for (record,) in rows), key=attrgetter("created"))
