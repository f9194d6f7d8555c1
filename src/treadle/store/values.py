"""The values of a job's tasks, in pages: a start reads one page, however many tasks there are."""

from collections.abc import Sequence
from typing import Final

from msgspec import json

from treadle.store.database import Database

PAGE: Final = 500


class Values:
    def __init__(self, database: Database) -> None:
        self._database = database

    def put(self, job: int, values: Sequence[str]) -> None:
        pages = (values[first : first + PAGE] for first in range(0, len(values), PAGE))
        rows = [(job, number, json.encode(page).decode()) for number, page in enumerate(pages)]
        self._database.executemany("INSERT INTO task_values VALUES (?, ?, ?)", rows)

    def page(self, job: int, number: int) -> list[str]:
        query = "SELECT texts FROM task_values WHERE job = ? AND page = ?"
        (texts,) = self._database.execute(query, (job, number)).fetchone()
        return json.decode(texts, type=list[str])
