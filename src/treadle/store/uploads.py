"""Users' files, by their content and in pieces. They grow and go at their ends, so any step leaves a sound start."""

from collections.abc import Iterable
from typing import Final

from treadle.model.errors import NotFound
from treadle.model.jobs import Launch
from treadle.model.uploads import PIECE_BYTES, Upload
from treadle.store.database import Database
from treadle.store.history import IS_LIVE

_DROPPED_IN_A_STEP: Final = 16 * PIECE_BYTES
_THIS: Final = "owner = ? AND digest = ?"
_ITS_JOBS: Final = (
    "SELECT 1 FROM job_files JOIN jobs ON jobs.id = job_files.job"
    " WHERE job_files.owner = uploads.owner AND job_files.digest = uploads.digest"
)
_NO_LIVE_JOB: Final = f"NOT EXISTS ({_ITS_JOBS} AND {IS_LIVE})"


class Uploads:
    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, owner: str, digest: str) -> Upload | None:
        query = f"SELECT size, stored, whole FROM uploads WHERE {_THIS}"
        row = self._database.execute(query, (owner, digest)).fetchone()
        return Upload(digest, row[0], row[1], bool(row[2])) if row else None

    def taken_by(self, owner: str) -> int:
        """A small file counts as a piece, which bounds their number."""
        query = "SELECT SUM(CASE WHEN size < ? THEN ? ELSE size END) FROM uploads WHERE owner = ?"
        return int(self._database.execute(query, (PIECE_BYTES, PIECE_BYTES, owner)).fetchone()[0] or 0)

    def begin(self, owner: str, digest: str, size: int, now: float) -> None:
        self._database.execute("INSERT INTO uploads VALUES (?, ?, ?, 0, 0, ?)", (owner, digest, size, now))

    def touch(self, owner: str, digest: str, now: float) -> None:
        self._database.execute(f"UPDATE uploads SET used = ? WHERE {_THIS}", (now, owner, digest))

    def append(self, owner: str, digest: str, start: int, data: bytes, now: float) -> None:
        self._database.execute("INSERT INTO upload_pieces VALUES (?, ?, ?, ?)", (owner, digest, start, data))
        query = f"UPDATE uploads SET stored = ?, used = ? WHERE {_THIS}"
        self._database.execute(query, (start + len(data), now, owner, digest))

    def mark_whole(self, owner: str, digest: str) -> None:
        self._database.execute(f"UPDATE uploads SET whole = 1 WHERE {_THIS} AND stored = size", (owner, digest))

    def read(self, owner: str, digest: str, offset: int) -> bytes:
        """Up to the end of that piece."""
        query = f"SELECT data FROM upload_pieces WHERE {_THIS} AND start = ?"
        row = self._database.execute(query, (owner, digest, offset - offset % PIECE_BYTES)).fetchone()
        return bytes(row[0])[offset % PIECE_BYTES :] if row else b""

    def drop_some(self, owner: str, digest: str) -> bool:
        """True while some is left."""
        upload = self.find(owner, digest)
        left = max((upload.stored if upload else 0) // PIECE_BYTES * PIECE_BYTES - _DROPPED_IN_A_STEP, 0)
        self._database.execute(f"DELETE FROM upload_pieces WHERE {_THIS} AND start >= ?", (owner, digest, left))
        if left:
            self._database.execute(f"UPDATE uploads SET stored = ?, whole = 0 WHERE {_THIS}", (left, owner, digest))
        else:
            self._database.execute(f"DELETE FROM uploads WHERE {_THIS}", (owner, digest))
        return left > 0

    def longest_unused(self, owner: str, before: float) -> str | None:
        query = f"SELECT digest FROM uploads WHERE owner = ? AND used < ? AND {_NO_LIVE_JOB} ORDER BY used LIMIT 1"
        row = self._database.execute(query, (owner, before)).fetchone()
        return row[0] if row else None

    def expired(self, unnamed_before: float, before: float) -> tuple[str, str] | None:
        """The owner and digest of one that no job in the history names, or that no live job does and is older."""
        query = (
            "SELECT owner, digest FROM uploads WHERE used < ?"
            f" AND (NOT EXISTS ({_ITS_JOBS}) OR (used < ? AND {_NO_LIVE_JOB})) LIMIT 1"
        )
        row: tuple[str, str] | None = self._database.execute(query, (unnamed_before, before)).fetchone()
        return row

    def require(self, owner: str, launch: Launch | None) -> None:
        for file in launch.files if launch else ():
            if file.digest and not ((upload := self.find(owner, file.digest)) and upload.whole):
                raise NotFound(
                    f"The manager does not have the file {file.name!r}: it was never uploaded, or has expired. "
                    "Submit the job anew, with that file."
                )

    def attach(self, job: int, owner: str, launch: Launch | None, now: float) -> None:
        """They stay while the job lives, and its tasks may fetch them."""
        for digest in _digests(launch):
            self._database.execute(
                "INSERT INTO job_files VALUES (?, ?, ?) ON CONFLICT DO NOTHING", (job, digest, owner)
            )
            self.touch(owner, digest, now)

    def is_attached(self, job: int, digest: str) -> bool:
        query = "SELECT 1 FROM job_files WHERE job = ? AND digest = ?"
        return self._database.execute(query, (job, digest)).fetchone() is not None


def _digests(launch: Launch | None) -> Iterable[str]:
    return [file.digest for file in launch.files if file.digest] if launch else ()
