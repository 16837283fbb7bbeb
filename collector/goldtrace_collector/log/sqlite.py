"""The embedded event log: one SQLite file, used by the one process that holds the home."""

import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from goldtrace_collector.log.base import Entry, Record, Stream
from goldtrace_schemas.errors import UnavailableError, refuse_newer

_FORMAT = 1
# Appends stop short of a full disk, so that the projector still has room to drain the log.
RESERVED_DISK_BYTES = 32 * 2**20
_PAGE_BYTES = 16384
_SPARE_PAGES = 4 * 2**20 // _PAGE_BYTES

_SETUP = f"""
PRAGMA page_size = {_PAGE_BYTES};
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
PRAGMA user_version = {_FORMAT};
"""
_COMMITTED = "SELECT coalesce(max(position), -1) FROM commits WHERE stream = :stream"


class SqliteLog:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._lock = threading.RLock()
        self._appended = threading.Condition(self._lock)
        try:
            self._connection = self._open()
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    def _open(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, check_same_thread=False)
        with ExitStack() as on_refusal:
            on_refusal.callback(connection.close)
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            refuse_newer(str(self._path), found, _FORMAT)
            on_refusal.pop_all()
        connection.execute("PRAGMA synchronous = FULL")
        connection.execute("PRAGMA fullfsync = ON")
        connection.execute("PRAGMA secure_delete = FAST")
        connection.execute(f"PRAGMA journal_size_limit = {32 * 2**20}")
        if found < _FORMAT:
            connection.executescript(_SETUP)
        return connection

    def append(self, stream: Stream, records: Sequence[Record]) -> None:
        self._require_room()
        rows = [(stream, record.weight, record.key, record.value) for record in records]
        with self._transaction() as connection:
            connection.executemany(
                "INSERT OR REPLACE INTO entries (stream, weight, key, value) VALUES (?, ?, ?, ?)",
                rows,
            )
            self._appended.notify_all()

    def consumer(self, stream: Stream, *, from_start: bool = False) -> "SqliteConsumer":
        with self._transaction() as connection:
            (committed,) = connection.execute(_COMMITTED, {"stream": stream}).fetchone()
        return SqliteConsumer(self, stream, -1 if from_start else committed)

    def read(self, stream: Stream, after: int = -1, max_bytes: float = float("inf")) -> list[Entry]:
        query = (
            "SELECT position, weight, key, value FROM entries "
            "WHERE stream = ? AND position > ? ORDER BY position"
        )
        entries = []
        with (
            self._transaction() as connection,
            closing(connection.execute(query, (stream, after))) as rows,
        ):
            for position, weight, key, value in rows:
                entries.append(Entry(Record(value, key, weight), partition=0, offset=position))
                max_bytes -= len(value or b"")
                if max_bytes <= 0:
                    break
        return entries

    def wait_for(self, stream: Stream, after: int, timeout: float, max_bytes: int) -> list[Entry]:
        with self._appended:
            return self._appended.wait_for(lambda: self.read(stream, after, max_bytes), timeout)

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
            (free_pages,) = connection.execute("PRAGMA freelist_count").fetchone()
            if free_pages > _SPARE_PAGES:
                connection.executescript(
                    "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE);"
                )

    def scrub(self) -> None:
        """Rewrites the file, whose free pages and WAL still hold what was trimmed or erased."""
        with self._transaction() as connection:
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
        self._require_room()
        self.lag(Stream.SPANS)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _require_room(self) -> None:
        if shutil.disk_usage(self._path.parent).free < RESERVED_DISK_BYTES:
            raise UnavailableError(
                f"The disk that holds {self._path.parent} is full. "
                "Writes are refused until you free some space."
            )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._connection:
                yield self._connection
        except sqlite3.Error as error:
            raise self._unavailable(error) from error

    def _unavailable(self, error: sqlite3.Error) -> UnavailableError:
        return UnavailableError(
            f"The event log {self._path} cannot be used: {error}. "
            "Check the disk's free space and the file's permissions."
        )


class SqliteConsumer:
    def __init__(self, log: SqliteLog, stream: Stream, position: int) -> None:
        self._log = log
        self._stream = stream
        self._position = position

    def poll(self, timeout: float, max_bytes: int) -> list[Entry]:
        entries = self._log.wait_for(self._stream, self._position, timeout, max_bytes)
        if entries:
            self._position = entries[-1].offset
        elif self._stream is Stream.SPANS:
            self._log.release_space()
        return entries

    def commit(self) -> None:
        self._log.commit(self._stream, self._position)

    def close(self) -> None:
        with suppress(UnavailableError):
            self._log.release_space()
