"""A local snapshot of the decisions, indexed by project and kind.

With it, a process that starts reads only the later decisions from the log, and a view reads only
its own kinds. The log stays the truth: a snapshot that is damaged, or is of another log, is thrown
away and made again.
"""

import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

_SETUP = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS decisions (
    position INTEGER PRIMARY KEY, id TEXT, project TEXT, kind TEXT, at_ns INTEGER, actor TEXT,
    body TEXT, checksum INTEGER
);
CREATE INDEX IF NOT EXISTS by_kind ON decisions (project, kind, position);
CREATE TABLE IF NOT EXISTS kinds (project TEXT, kind TEXT, PRIMARY KEY (project, kind));
"""


class IndexedDecision(NamedTuple):
    position: int  # its offset in the log
    id: str
    project: str
    kind: str
    at_ns: int
    actor: str
    body: str


class DecisionIndex:
    """For one thread at a time. Processes may share a file, as each adds the same rows in order.

    Any method may raise `sqlite3.Error`, after which the caller must `discard` it.
    """

    def __init__(self, path: Path | None) -> None:
        """Without a path, or with one that cannot be used, the snapshot is kept in memory."""
        self._path = path
        try:
            self._connection = _connect(path)
        except sqlite3.Error:
            self._remove_files()
            self._connection = _connect(None)

    def add(self, decisions: Iterable[IndexedDecision]) -> None:
        rows = [(*each, _checksum(each)) for each in decisions]
        with self._connection as connection:
            connection.executemany("INSERT OR IGNORE INTO decisions VALUES (?,?,?,?,?,?,?,?)", rows)
            kinds = {row[2:4] for row in rows}
            connection.executemany("INSERT OR IGNORE INTO kinds VALUES (?, ?)", kinds)

    def kinds(self) -> set[tuple[str, str]]:
        """Every pair of a project and a kind that occurs."""
        return set(self._connection.execute("SELECT project, kind FROM kinds"))

    def latest(self) -> IndexedDecision | None:
        return next(self._select("ORDER BY position DESC LIMIT 1"), None)

    def at(self, position: int) -> IndexedDecision | None:
        return next(self._select("WHERE position = ?", position), None)

    def between(
        self, project: str, kinds: Collection[str], after: int, until: int, most: int = -1
    ) -> Iterator[IndexedDecision]:
        among = f"project = ? AND kind IN ({', '.join('?' * len(kinds))})"
        where = f"INDEXED BY by_kind WHERE {among} AND position > ? AND position <= ?"
        parameters = (project, *kinds, after, until, most)
        return self._select(f"{where} ORDER BY position LIMIT ?", *parameters)

    def discard(self) -> None:
        """Carry on in memory, and leave it to the next process to make the file again."""
        self.close()
        self._remove_files()
        self._connection = _connect(None)

    def close(self) -> None:
        with suppress(sqlite3.Error):
            self._connection.close()

    def _remove_files(self) -> None:
        for suffix in ("", "-wal", "-shm") if self._path else ():
            with suppress(OSError):
                Path(f"{self._path}{suffix}").unlink()
        self._path = None

    def _select(self, clauses: str, *parameters: object) -> Iterator[IndexedDecision]:
        for *row, checksum in self._connection.execute(
            f"SELECT * FROM decisions {clauses}", parameters
        ):
            if _checksum(decision := IndexedDecision(*row)) != checksum:
                raise sqlite3.DatabaseError("a row fails its checksum")
            yield decision


def _connect(path: Path | None) -> sqlite3.Connection:
    connection = sqlite3.connect(path or ":memory:", timeout=30, check_same_thread=False)
    try:
        connection.executescript(_SETUP)
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def _checksum(decision: IndexedDecision) -> int:
    return zlib.crc32(" ".join(map(str, decision)).encode())
