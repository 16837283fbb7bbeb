"""Notices a log that was emptied, replaced or cut short while its store lived on.

Keys live in the log and traces in the store, so such a log would show the traces to anyone. The
store therefore keeps a mark of how far the log had come.
"""

from typing import NamedTuple

from goldtrace_collector.keys.key_ledger import Keys
from goldtrace_collector.log.base import RESTORE, DamagedError
from goldtrace_collector.log.ledger import NO_PROJECT, Ledger
from goldtrace_collector.store.connection import Store
from goldtrace_schemas.errors import GoldtraceError

_COLUMNS = {"position": "Int64", "decision": "String", "keys": "Bool"}


class _Mark(NamedTuple):
    position: int = -1
    decision: str = ""
    keys: bool = False


def lost_log(problem: str) -> DamagedError:
    return DamagedError(
        f"The store has outlived its event log: {problem}. The log holds the keys, reviews and "
        f"datasets. Put the right log back, or point the settings at it. Otherwise: {RESTORE} "
        "To give those up and keep the traces, run one command with GOLDTRACE_ACCEPT_LOST_LOG=1."
    )


def require_log_for_a_used_store(store: Store) -> None:
    """Call it before starting a new embedded log."""
    ((rows,),) = store.query(
        "SELECT count() FROM system.parts WHERE database = currentDatabase() AND active "
        "AND table IN ('spans', 'content', 'log_marks')"
    )
    if rows:
        raise lost_log("the log's file is missing or empty")


class LogMarks:
    def __init__(self, store: Store, ledger: Ledger) -> None:
        self._store = store
        self._ledger = ledger
        self._mark = _Mark()

    def check(self, *, accept_loss: bool = False) -> None:
        """Raise `DamagedError` unless the log holds the decision that the store last saw."""
        rows = self._store.query(
            "SELECT argMax(position, marked_at), argMax(decision, marked_at), max(keys) "
            "FROM log_marks HAVING count() > 0"
        )
        self._mark = mark = _Mark(*rows[0]) if rows else _Mark()
        if mark.position >= 0 and not self._ledger.holds(mark.position, mark.decision):
            if not accept_loss:
                raise lost_log(f"the log lacks the decision that was at offset {mark.position}")
            self.update()

    def require_keys_as_before(self) -> None:
        """Call it after `check`, before serving. Not even an accepted loss turns keys off."""
        if self._mark.keys and not self._has_keys():
            raise GoldtraceError(
                "This store was guarded by keys, and the log has none. "
                "Make one first, with `goldtrace keys create --scope ingest --scope write`."
            )

    def update(self) -> None:
        """Move the mark up to the latest decision."""
        latest = self._ledger.latest()
        place = (latest.position, latest.id) if latest else (-1, "")
        if (mark := _Mark(*place, self._mark.keys or self._has_keys())) != self._mark:
            self._store.insert("log_marks", _COLUMNS, [[value] for value in mark])
            self._mark = mark

    def _has_keys(self) -> bool:
        with self._ledger.reading(NO_PROJECT, Keys) as keys:
            return keys.required
