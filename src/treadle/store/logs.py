"""The output of ended runs. Each that may have any gets a row when it ends, which says how far it is collected."""

from collections.abc import Iterable, Sequence
from typing import Final, NamedTuple

from treadle.model.link import LogPart, LogWanted, Stream
from treadle.model.log_reading import Found
from treadle.store.database import Database, marks

_ROW_BYTES: Final = 64  # What a piece takes beside its data.
_DROPPED_IN_A_STEP: Final = 4 << 20
_PIECES_IN_A_STEP: Final = 1000
_OF_RUN: Final = "owner = ? AND of_job = ? AND run = ?"


class Copy(NamedTuple):
    """A run's output as it was collected."""

    lengths: dict[Stream, int]
    error: str | None


class Logs:
    def __init__(self, database: Database) -> None:
        self._database = database

    def expect(self, runs: Iterable[tuple[int, int, str]]) -> None:
        """Each is a job, a run and its node."""
        self._database.executemany("INSERT INTO logs VALUES (?, ?, ?, 0, 0, NULL) ON CONFLICT DO NOTHING", runs)

    def waiting_on(self, node: str, after: int, limit: int) -> list[LogWanted]:
        query = (
            "SELECT run, job, owner, stdout, stderr FROM logs JOIN jobs ON jobs.id = logs.job"
            " WHERE node = ? AND run > ? ORDER BY run LIMIT ?"
        )
        return [
            LogWanted(run, job, owner, {Stream.STDOUT: stdout, Stream.STDERR: stderr})
            for run, job, owner, stdout, stderr in self._database.execute(query, (node, after, limit))
        ]

    def jobs_waiting_on(self, node: str) -> set[int]:
        return {job for (job,) in self._database.execute("SELECT DISTINCT job FROM logs WHERE node = ?", (node,))}

    def add(self, parts: Sequence[tuple[LogWanted, LogPart]], bytes_most: int) -> None:
        """An owner's oldest output goes, as far as the new needs its room."""
        pieces, added, silent = [], dict[str, int](), dict[int, list[int]]()
        progress: dict[bool, list[tuple[object, ...]]] = {False: [], True: []}
        for wanted, part in parts:
            if part.done and not part.error and not any(part.offsets.values()):
                silent.setdefault(wanted.job, []).append(wanted.run)
                continue
            lengths = (part.offsets[stream] for stream in Stream)
            progress[part.done].append((*lengths, part.error, wanted.job, wanted.run))
            for stream, start, data in part.pieces:
                pieces.append((wanted.user, wanted.job, wanted.run, int(stream), start, data))
                added[wanted.user] = added.get(wanted.user, 0) + len(data) + _ROW_BYTES
        for job, runs in silent.items():
            query = f"UPDATE logs SET node = NULL WHERE job = ? AND run IN ({marks(runs)})"
            self._database.execute(query, (job, *runs))
        for done, rows in progress.items():
            changes = "stdout = ?, stderr = ?, error = ?" + (", node = NULL" if done else "")
            self._database.executemany(f"UPDATE logs SET {changes} WHERE job = ? AND run = ?", rows)
        self._database.executemany("INSERT INTO log_pieces VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING", pieces)
        for owner, size in added.items():
            self._count(owner, size)
            query = "SELECT bytes FROM log_owners WHERE owner = ?"
            excess = min(self._database.execute(query, (owner,)).fetchone()[0] - bytes_most, size)
            while excess > 0 and (dropped := self._drop(owner, excess)):
                excess -= dropped

    def copy_of(self, job: int, run: int) -> Copy | None:
        """None until all of it is here."""
        query = "SELECT stdout, stderr, error FROM logs WHERE job = ? AND run = ? AND node IS NULL"
        row = self._database.execute(query, (job, run)).fetchone()
        return Copy({Stream.STDOUT: row[0], Stream.STDERR: row[1]}, row[2]) if row else None

    def copy_of_ended(self, job: int, run: int) -> Copy | None:
        """The same, for a run whose end is stored: with no row it had no output, unless its job has been pruned."""
        query = "SELECT 1 FROM jobs WHERE id = ? AND NOT EXISTS (SELECT 1 FROM logs WHERE job = ? AND run = ?)"
        was_silent = self._database.execute(query, (job, job, run)).fetchone()
        return Copy(dict.fromkeys(Stream, 0), None) if was_silent else self.copy_of(job, run)

    def has_pieces(self, owner: str, job: int, run: int) -> bool:
        query = f"SELECT 1 FROM log_pieces WHERE {_OF_RUN} LIMIT 1"
        return self._database.execute(query, (owner, job, run)).fetchone() is not None

    def look(self, owner: str, job: int, run: int, copy: Copy, stream: Stream, offset: int, size: int) -> Found:
        length, key = copy.lengths[stream], (owner, job, run, int(stream), offset)
        if size == 0 or offset >= length:
            return Found(offset, b"", length)
        pieces = f"SELECT start, data FROM log_pieces WHERE {_OF_RUN} AND stream = ?"
        row = self._database.execute(f"{pieces} AND start <= ? ORDER BY start DESC LIMIT 1", key).fetchone()
        if row is None or row[0] + len(row[1]) <= offset:
            row = self._database.execute(f"{pieces} AND start > ? ORDER BY start LIMIT 1", key).fetchone()
        if row is None:
            return Found(length, b"", length)
        skipped = max(offset - row[0], 0)
        return Found(row[0] + skipped, bytes(row[1])[skipped : skipped + size], length)

    def drop_some(self, bytes_most: int) -> bool:
        """Of pruned jobs, and of owners who have too much. True if there may be more."""
        if pruned := self._database.execute("SELECT owner, of_job FROM pruned_logs LIMIT 1").fetchone():
            if not self._drop(pruned[0], _DROPPED_IN_A_STEP, job=pruned[1]):
                self._database.execute("DELETE FROM pruned_logs WHERE of_job = ?", (pruned[1],))
            return True
        over = self._database.execute("SELECT owner, bytes FROM log_owners WHERE bytes > ?", (bytes_most,)).fetchone()
        return bool(over and self._drop(over[0], min(over[1] - bytes_most, _DROPPED_IN_A_STEP)))

    def job_is_pruned(self, job: int) -> None:
        """Call it while the job has its row. The pieces may be too many for that step."""
        self._database.execute(
            "INSERT INTO pruned_logs SELECT id, owner FROM jobs WHERE id = ? AND EXISTS"
            " (SELECT 1 FROM log_pieces WHERE log_pieces.owner = jobs.owner AND of_job = jobs.id)",
            (job,),
        )

    def _drop(self, owner: str, wanted: int, job: int | None = None) -> int:
        """The oldest pieces. Returns how much has gone."""
        which, key = ("owner = ?", [owner]) if job is None else ("owner = ? AND of_job = ?", [owner, job])
        place, dropped, last = "of_job, run, stream, start", 0, None
        query = f"SELECT LENGTH(data), {place} FROM log_pieces WHERE {which} ORDER BY {place} LIMIT {_PIECES_IN_A_STEP}"
        for size, *last in self._database.execute(query, key).fetchall():  # noqa: B007
            if (dropped := dropped + size + _ROW_BYTES) >= wanted:
                break
        if last:
            self._database.execute(f"DELETE FROM log_pieces WHERE {which} AND ({place}) <= (?, ?, ?, ?)", [*key, *last])
            self._count(owner, -dropped)
        return dropped

    def _count(self, owner: str, size: int) -> None:
        self._database.execute(
            "INSERT INTO log_owners VALUES (?, ?)"
            " ON CONFLICT (owner) DO UPDATE SET bytes = log_owners.bytes + excluded.bytes",
            (owner, size),
        )
