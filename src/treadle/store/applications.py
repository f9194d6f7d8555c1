"""What is stored of YARN applications, beside their jobs."""

from msgspec import json

from treadle.model.applications import Application, Told
from treadle.store.database import Database


class Applications:
    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, job: int) -> Application | None:
        row = self._database.execute("SELECT record FROM applications WHERE job = ?", (job,)).fetchone()
        return json.decode(row[0], type=Application) if row else None

    def put(self, job: int, application: Application) -> None:
        query = "INSERT INTO applications VALUES (?, ?) ON CONFLICT (job) DO UPDATE SET record = excluded.record"
        self._database.execute(query, (job, json.encode(application).decode()))

    def told(self, job: int) -> Told | None:
        row = self._database.execute("SELECT record FROM masters_told WHERE job = ?", (job,)).fetchone()
        return json.decode(row[0], type=Told) if row else None

    def put_told(self, job: int, told: Told) -> None:
        query = "INSERT INTO masters_told VALUES (?, ?) ON CONFLICT (job) DO UPDATE SET record = excluded.record"
        self._database.execute(query, (job, json.encode(told).decode()))

    def forget_told(self, job: int) -> None:
        self._database.execute("DELETE FROM masters_told WHERE job = ?", (job,))
