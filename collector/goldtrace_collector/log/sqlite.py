"""The embedded event log: one SQLite file, used by the one process that holds the home."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from goldtrace_collector.log import disk
from goldtrace_collector.log.base import RESTORE, DamagedError, Entry, Record, Stream
from goldtrace_collector.log.sqlite_rows import Row, checksum, is_sound, to_record, to_row
from goldtrace_schemas.errors import UnavailableError, refuse_newer

_SPARE_BYTES = 4 * 2**20

_SETUP = f"""
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS entries (
    position INTEGER PRIMARY KEY AUTOINCREMENT,
    stream TEXT NOT NULL,
    weight INTEGER NOT NULL,
    key BLOB,
    value BLOB
);
CREATE INDEX IF NOT EXISTS entries_by_stream ON entries (stream, position, weight);
CREATE UNIQUE INDEX IF NOT EXISTS compacted_by_key ON entries (stream, key)
    WHERE stream IN ('{Stream.CONTENT}', '{Stream.DEAD_LETTERS}');
CREATE TABLE IF NOT EXISTS commits (stream TEXT PRIMARY KEY, position INTEGER NOT NULL);
PRAGMA user_version = 1;
"""
_ADD_CHECKSUMS = """
BEGIN;
ALTER TABLE entries ADD COLUMN compressed INTEGER NOT NULL DEFAULT 0;
ALTER TABLE entries ADD COLUMN checksum INTEGER;
UPDATE entries SET checksum = checksum_of(stream, key, value);
PRAGMA user_version = 2;
COMMIT;
"""
# The file's format is the number of these that it has had.
_MIGRATIONS = (_SETUP, _ADD_CHECKSUMS)
_ROW = ", ".join(Row._fields)
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_COMMITTED = "SELECT coalesce(max(position), -1) FROM commits WHERE stream = :stream"


def is_unwritten(path: Path) -> bool:
    """Whether opening this path would start a new log."""
    return not (path.exists() and path.stat().st_size)


class SqliteLog:
    def __init__(self, path: Path) -> None:
        self._path, self._home = path, path.parent
        self._lock = threading.RLock()
        self._appended = {stream: threading.Condition(self._lock) for stream in Stream}
        # A reader of the whole file would make a scrub fail, so the two take turns.
        self._reading_whole = threading.Lock()
        try:
            self._connection = self._open()
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, check_same_thread=False)
        with ExitStack() as on_refusal:
            on_refusal.callback(connection.close)
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            refuse_newer(str(self._path), found, len(_MIGRATIONS))
            on_refusal.pop_all()
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")
        connection.execute("PRAGMA secure_delete = FAST")
        connection.execute(f"PRAGMA journal_size_limit = {32 * 2**20}")
        connection.create_function("checksum_of", 3, checksum)
        for migration in _MIGRATIONS[found:]:
            connection.executescript(migration)
        return connection

    def append(self, stream: Stream, records: Sequence[Record]) -> None:
        if stream in (Stream.SPANS, Stream.CONTENT) and not all(each.erases for each in records):
            disk.require_room(self._home)
        else:
            disk.draw_on_reserve(self._home)
        rows = [(stream, *to_row(stream, record)) for record in records]
        with self._transaction() as connection:
            connection.executemany(
                f"INSERT OR REPLACE INTO entries (stream, {_ROW}) VALUES (?, ?, ?, ?, ?, ?)",
                rows,
            )
            self._appended[stream].notify_all()

    def consumer(self, stream: Stream, *, from_start: bool = False) -> "SqliteConsumer":
        with self._transaction() as connection:
            (committed,) = connection.execute(_COMMITTED, {"stream": stream}).fetchone()
        return SqliteConsumer(self, stream, -1 if from_start else committed)

    def read(self, stream: Stream, after: int = -1, max_bytes: float = float("inf")) -> list[Entry]:
        query = (
            f"SELECT position, {_ROW} FROM entries WHERE stream = ? AND position > ? "
            "ORDER BY position"
        )
        found = []
        with (
            self._transaction() as connection,
            closing(connection.execute(query, (stream, after))) as rows,
        ):
            for position, *columns in rows:
                found.append((position, row := Row(*columns)))
                if (max_bytes := max_bytes - row.size()) <= 0:
                    break
        for position, row in found if stream is Stream.DECISIONS else ():
            self._require_sound(stream, position, row)
        return [Entry(to_record(stream, row), 0, position) for position, row in found]

    def wait_for(self, stream: Stream, after: int, timeout: float) -> None:
        query = "SELECT 1 FROM entries WHERE stream = ? AND position > ?"
        with self._transaction() as connection:
            self._appended[stream].wait_for(
                lambda: connection.execute(f"{query} LIMIT 1", (stream, after)).fetchall(), timeout
            )

    def verify(self, latest_decisions: int | None = None) -> None:
        """Raise `DamagedError` unless the file is sound, or else that many of its decisions are.

        Damaged spans are the projector's to set aside. Writers are not held up meanwhile.
        """
        query = f"SELECT position, {_ROW} FROM entries WHERE stream = ? ORDER BY 1 DESC LIMIT ?"
        streams = [Stream.DECISIONS] if latest_decisions else [Stream.DECISIONS, Stream.CONTENT]
        try:
            with self._reading_whole, closing(sqlite3.connect(self._path)) as connection:
                if not latest_decisions:
                    (finding,) = connection.execute("PRAGMA integrity_check(1)").fetchone()
                    if finding != "ok":
                        raise self._damaged(" ".join(finding.split()))
                for stream in streams:
                    for position, *row in connection.execute(
                        query, (stream, latest_decisions or -1)
                    ):
                        self._require_sound(stream, position, Row(*row))
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    def _require_sound(self, stream: Stream, position: int, row: Row) -> None:
        if not is_sound(stream, row):
            raise self._damaged(f"the {stream} entry at position {position} fails its checksum")

    def commit(self, stream: Stream, position: int) -> None:
        with self._transaction() as connection:
            connection.execute("REPLACE INTO commits VALUES (?, ?)", (stream, position))
            if stream is Stream.SPANS:
                connection.execute(
                    "DELETE FROM entries WHERE stream = ? AND position <= ?", (stream, position)
                )

    def release_space(self) -> None:
        """Gives back what a burst made the file grow by. Until then, appends reuse it."""
        with self._transaction() as connection:
            query = "SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size"
            if connection.execute(query).fetchone()[0] > _SPARE_BYTES:
                connection.executescript(
                    "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);"
                )

    def scrub(self) -> None:
        """Rewrites the file, whose free pages and WAL still hold what was trimmed or erased."""
        disk.draw_on_reserve(self._home)
        with self._reading_whole, self._transaction() as connection:
            connection.execute("VACUUM")
            (busy, _, _) = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if busy:
            raise UnavailableError(f"Another program is reading {self._path}. Close it.")

    def positions(self, stream: Stream) -> dict[int, tuple[int, int]]:
        query = (
            f"SELECT ({_COMMITTED}) + 1, coalesce(max(position), -1) + 1 "
            "FROM entries WHERE stream = :stream"
        )
        with self._transaction() as connection:
            return {0: connection.execute(query, {"stream": stream}).fetchone()}

    def lag(self, stream: Stream) -> int:
        query = (
            "SELECT total(max(weight, 1)) FROM entries "
            f"WHERE stream = :stream AND position > ({_COMMITTED})"
        )
        with self._transaction() as connection:
            return int(connection.execute(query, {"stream": stream}).fetchone()[0])

    def check(self) -> None:
        disk.require_room(self._home)
        self.lag(Stream.SPANS)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                yield self._connection
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    def _damaged(self, detail: str) -> DamagedError:
        return DamagedError(f"The event log {self._path} is damaged: {detail}. {RESTORE}")

    def _unavailable(self, error: sqlite3.Error) -> UnavailableError:
        if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGE_CODES:
            return self._damaged(str(error))
        return UnavailableError(
            f"The event log {self._path} cannot be used: {error}. "
            "Check the disk's free space and the file's permissions."
        )


class SqliteConsumer:
    def __init__(self, log: SqliteLog, stream: Stream, position: int) -> None:
        self._log = log
        self._stream = stream
        self._position = position
        self._has_uncommitted = False

    def poll(self, timeout: float, max_bytes: int) -> list[Entry]:
        if timeout:
            self._log.wait_for(self._stream, self._position, timeout)
        entries = self._log.read(self._stream, self._position, max_bytes)
        if entries:
            self._position = entries[-1].offset
            self._has_uncommitted = True
        elif self._stream is Stream.SPANS and not self._has_uncommitted:
            self._log.release_space()
        return entries

    def commit(self) -> None:
        self._has_uncommitted = False
        self._log.commit(self._stream, self._position)

    def close(self) -> None:
        with suppress(UnavailableError):
            self._log.release_space()
