"""What is stored of reservations."""

from collections.abc import Iterable
from typing import Final

from msgspec import json

from treadle.model.reservations import ReservationRecord
from treadle.store.database import Database
from treadle.store.facts import read_fact, write_fact

_decode: Final = json.Decoder(ReservationRecord).decode
_LAST_ID: Final = "last_reservation"
MOST_KEPT: Final = 10_000  # Of those that are over. They are counted, since a restore makes the ids jump.


class Reservations:
    def __init__(self, database: Database) -> None:
        self._database = database

    def last_id(self) -> int:
        return int(read_fact(self._database, _LAST_ID) or 0)

    def use_id(self, reservation: int) -> None:
        write_fact(self._database, _LAST_ID, b"%d" % reservation)
        newest_to_go = "SELECT id FROM reservations WHERE archived = 1 ORDER BY id DESC LIMIT 1 OFFSET ?"
        self._database.execute(f"DELETE FROM reservations WHERE archived = 1 AND id <= ({newest_to_go})", (MOST_KEPT,))

    def put(self, records: Iterable[ReservationRecord]) -> None:
        self._database.executemany(
            "INSERT INTO reservations VALUES (?, ?, ?)"
            " ON CONFLICT (id) DO UPDATE SET archived = excluded.archived, record = excluded.record",
            [(record.id, int(record.archived), json.encode(record).decode()) for record in records],
        )

    def get(self, reservation: int) -> ReservationRecord | None:
        row = self._database.execute("SELECT record FROM reservations WHERE id = ?", (reservation,)).fetchone()
        return _decode(row[0]) if row else None

    def unarchived(self) -> list[ReservationRecord]:
        rows = self._database.execute("SELECT record FROM reservations WHERE archived = 0 ORDER BY id")
        return [_decode(record) for (record,) in rows]

    def archived(self, most: int) -> list[ReservationRecord]:
        """The newest ones."""
        query = "SELECT record FROM reservations WHERE archived = 1 ORDER BY id DESC LIMIT ?"
        return [_decode(record) for (record,) in self._database.execute(query, (most,))]
