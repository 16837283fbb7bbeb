"""Where a shadow stands. Each step is one transaction, so that a kill loses or repeats nothing.

It holds trace ids, marks and numbers: no input, output or reason that could quote them.
"""

import json
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from goldtrace_schemas.errors import ConflictError, GoldtraceError, refuse_newer
from goldtrace_schemas.home import home_path, make_home
from goldtrace_schemas.model import Model

STATE_FORMAT = 1

_SCHEMA = f"""
BEGIN;
CREATE TABLE IF NOT EXISTS standing (only INTEGER PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS traces (
    trace_id TEXT PRIMARY KEY, spans INTEGER NOT NULL, pending INTEGER NOT NULL DEFAULT 1,
    skip TEXT, marks TEXT, flagged INTEGER NOT NULL DEFAULT 0,
    production_ms REAL, production_usd REAL, production_tokens REAL,
    candidate_ms REAL, candidate_usd REAL, candidate_tokens REAL
);
CREATE INDEX IF NOT EXISTS waiting ON traces (pending) WHERE pending;
CREATE TABLE IF NOT EXISTS outbox (trace_id TEXT PRIMARY KEY, reason TEXT, failed_check INTEGER);
PRAGMA user_version = {STATE_FORMAT};
COMMIT;
"""
# A trace that was skipped gets another turn once more of it has arrived. No other ever does.
_ARRIVED = """
INSERT INTO traces (trace_id, spans) VALUES (?, ?)
ON CONFLICT DO UPDATE SET spans = excluded.spans, pending = 1
WHERE skip IS NOT NULL AND excluded.spans > spans
"""


class Standing(Model):
    workflow: str
    setup: str | None = None  # a fingerprint of the candidate and evaluators being compared
    since_ns: int | None = None
    cursor: str | None = None
    spent_usd: float = 0  # with an estimate for the work in flight, which a kill leaves standing
    runs: int = 0


class State:
    """Changes to `standing` are stored with the next step."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        self.reload()

    def reload(self) -> None:
        stored = self.query("SELECT json FROM standing")
        self.standing = (
            Standing.model_validate_json(stored[0][0]) if stored else Standing(workflow="")
        )

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        return self._database.execute(sql, parameters).fetchall()

    @contextmanager
    def _step(self) -> Iterator[sqlite3.Connection]:
        with self._database as database:
            yield database
            standing = self.standing.model_dump_json()
            database.execute("INSERT OR REPLACE INTO standing VALUES (1, ?)", [standing])

    def save(self) -> None:
        with self._step():
            pass

    def forget_results(self, *, pending_too: bool = False) -> None:
        """The outbox stays: what it holds was found, whatever is compared next."""
        with self._step() as database:
            database.execute("DELETE FROM traces WHERE ? OR NOT pending", [pending_too])

    def retry_faults(self) -> None:
        with self._step() as database:
            database.execute("UPDATE traces SET pending = 1 WHERE skip = 'fault'")

    def add_arrivals(self, span_counts: Mapping[str, int], since_ns: int, cursor: str) -> None:
        with self._step() as database:
            database.executemany(_ARRIVED, span_counts.items())
            self.standing.since_ns, self.standing.cursor = since_ns, cursor

    def pending(self, most: int) -> list[str]:
        waiting = self.query(
            "SELECT trace_id FROM traces WHERE pending ORDER BY rowid LIMIT ?", most
        )
        return [trace_id for (trace_id,) in waiting]

    def finish(
        self,
        trace_id: str,
        skip: str | None,
        marks: Sequence[Mapping[str, str]],
        measures: Sequence[float | None],
        flag: str | None,
        *,
        failed_check: bool,
    ) -> None:
        with self._step() as database:
            database.execute(
                "UPDATE traces SET pending = 0, skip = ?, marks = ?, flagged = flagged OR ?, "
                "(production_ms, production_usd, production_tokens, candidate_ms, candidate_usd, "
                "candidate_tokens) = (?, ?, ?, ?, ?, ?) WHERE trace_id = ?",
                [skip, json.dumps(marks), flag is not None, *measures, trace_id],
            )
            if flag:
                entry = [trace_id, flag, failed_check]
                database.execute("INSERT OR REPLACE INTO outbox VALUES (?, ?, ?)", entry)

    def unsent(self, most: int) -> list[tuple[str, str, bool]]:
        return self.query("SELECT trace_id, reason, failed_check FROM outbox LIMIT ?", most)

    def mark_sent(self, trace_ids: Sequence[str]) -> None:
        with self._step() as database:
            database.executemany("DELETE FROM outbox WHERE trace_id = ?", zip(trace_ids))


@contextmanager
def open_state(path: Path) -> Iterator[State]:
    """Holds the file against any other shadow, until this process ends, however it does."""
    try:
        make_home(home_path())
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(path, timeout=0)) as database:
            for pragma in (
                "locking_mode = EXCLUSIVE",
                "journal_mode = WAL",
                "synchronous = NORMAL",
            ):
                database.execute(f"PRAGMA {pragma}")
            [version] = database.execute("PRAGMA user_version").fetchone()
            refuse_newer(f"The shadow's state {path}", version, STATE_FORMAT)
            database.executescript(_SCHEMA)
            yield State(database)
    except (sqlite3.Error, OSError) as error:
        if getattr(error, "sqlite_errorname", "").startswith("SQLITE_BUSY"):
            raise ConflictError(
                "Another `goldtrace shadow` is running with this suite, workflow and candidate. "
                "Stop it first."
            ) from error
        raise GoldtraceError(
            f"Cannot use the shadow's state {path}: {error}. Check GOLDTRACE_HOME and its disk; "
            "if the file is damaged, delete it to start afresh."
        ) from error
