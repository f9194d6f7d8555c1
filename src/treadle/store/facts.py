"""Single values, by name."""

from treadle.store.database import Database


def read_fact(database: Database, name: str) -> bytes | None:
    row = database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return bytes(row[0]) if row else None


def write_fact(database: Database, name: str, value: bytes) -> None:
    query = "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"
    database.execute(query, (name, value))
