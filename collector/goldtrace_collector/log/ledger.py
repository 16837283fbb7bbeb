"""Decisions, and the state that follows from them.

Every process folds the same ordered stream, so all agree on which of two rival decisions won.
That is the only lock that several API processes need.
"""

import logging
import math
import sqlite3
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, TypeVar, cast

from pydantic import ValidationError

from goldtrace_collector.log.base import RESTORE, DamagedError, Entry, EventLog, Record, Stream
from goldtrace_collector.log.decision_index import DecisionIndex, IndexedDecision
from goldtrace_schemas.errors import ConflictError, UnavailableError
from goldtrace_schemas.events import (
    NewerEventError,
    UnreadableEventError,
    decode_event,
    encode_event,
)
from goldtrace_schemas.model import Model

logger = logging.getLogger(__name__)

# Where the decisions go that are about the whole deployment.
NO_PROJECT = ""

# Every kind that this release can fold, as `subject.what_happened.version`. A released kind never
# changes: other fields or another meaning make a new version, and the old one stays listed.
KINDS = frozenset(
    {
        "canary.call_answered.v1",
        "canary.call_claimed.v1",
        "canary.candidate_seen.v1",
        "canary.checks_failed.v1",
        "canary.checks_begun.v1",
        "canary.counted.v1",
        "canary.moved.v1",
        "canary.started.v1",
        "dataset.cases_erased.v1",
        "dataset.version_added.v1",
        "deletion.requested.v1",
        "deletion.stage_reached.v1",
        "key.created.v1",
        "key.revoked.v1",
        "queue.flagged.v1",
        "queue.leased.v1",
        "queue.leased.v2",
        "queue.released.v1",
        "queue.released.v2",
        "queue.skipped.v1",
        "queue.unskipped.v1",
        "review.erased.v1",
        "review.given.v1",
        "review.marked.v1",
        "review.undone.v1",
        "run.pushed.v1",
        "run.rewritten.v1",
        "run.signed_off.v1",
        "session.closed.v1",
        "session.opened.v1",
    }
)


class Decision(Model):
    """Kept for good, so it holds ids and content hashes, never users' content."""

    kind: ClassVar[str]


@dataclass(frozen=True)
class Stamp:
    id: str
    at: datetime
    actor: str


class View:
    """One project's state, folded from the decisions of the listed types."""

    decisions: ClassVar[tuple[type[Decision], ...]]

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        """Raises `ConflictError`, having changed nothing, if an earlier decision rules it out.

        The outcome may depend on earlier decisions alone: not on the clock or the store.
        """
        raise NotImplementedError


V = TypeVar("V", bound=View)


T = TypeVar("T")

# In the index, the kind of a message that another program put among the decisions.
_FOREIGN = ""

# A view that is far behind takes this many decisions at a time, and lets others read in between.
_BATCH = 200


def require_known(kind: str) -> None:
    """Skipping what it cannot read would leave this process with another state than the rest."""
    if kind not in KINDS:
        raise UnavailableError(f"A newer Goldtrace wrote the decision {kind}. Upgrade this one.")


def decode_decision(entry: Entry) -> dict[str, Any] | None:
    """Return None for another program's message, which every process passes over alike."""
    try:
        return decode_event("decision", entry.record.value or b"")
    except (UnreadableEventError, NewerEventError) as error:
        if entry.foreign:
            return None
        if isinstance(error, NewerEventError):
            raise
        # It may be the decision that turned keys on, so it cannot be passed over.
        raise DamagedError(
            f"The event log is damaged at offset {entry.offset} of its decisions. {error} {RESTORE}"
        ) from error


def _indexed(entry: Entry) -> IndexedDecision:
    if fields := decode_decision(entry):
        return IndexedDecision(position=entry.offset, **fields)
    logger.warning(
        "Set aside another program's message at offset %d of the decisions.", entry.offset
    )
    return IndexedDecision(entry.offset, "", NO_PROJECT, _FOREIGN, 0, "", "")


def _read(decision_type: type[Decision], event: IndexedDecision, stamp: Stamp) -> Decision:
    try:
        return decision_type.model_validate_json(event.body)
    except ValidationError as error:
        fields = sorted({str(found["loc"][0]) for found in error.errors() if found["loc"]})
        raise UnavailableError(
            f"A newer Goldtrace wrote the decision {event.kind} of {stamp.at:%Y-%m-%d}, and "
            f"this one cannot read it ({', '.join(fields) or 'its body'}). Upgrade this one."
        ) from error


class _Fold:
    def __init__(self, view: View) -> None:
        self.view = view
        self.lock = threading.RLock()
        self.refusals: dict[str, str] = {}
        self.types = {decision.kind: decision for decision in view.decisions}
        self.position = -1
        self._seen: set[str] = set()  # The log may hold a decision twice.

    def apply(self, events: Iterable[IndexedDecision]) -> None:
        for event in events:
            if event.id not in self._seen:
                stamp = Stamp(event.id, datetime.fromtimestamp(event.at_ns / 1e9, UTC), event.actor)
                try:
                    self.view.apply(_read(self.types[event.kind], event, stamp), stamp)
                except ConflictError as refusal:
                    self.refusals[event.id] = str(refusal)
                self._seen.add(event.id)
            self.position = event.position


class Ledger:
    def __init__(self, log: EventLog, snapshot: Path | None = None) -> None:
        """`snapshot` is a file in which to keep what has been read, for the next process."""
        self._log = log
        # It guards the index. A view's own lock is taken before this one, never after.
        self._lock = threading.RLock()
        self._index = DecisionIndex(snapshot)
        self._offset: int | None = None  # None until the snapshot has been compared with the log
        self._read_at = float("-inf")
        self._is_closed = False
        self._kinds: dict[str, set[str]] = {}
        self._folds: dict[tuple[str, type[View]], _Fold] = {}

    @contextmanager
    def reading(self, project: str, view_type: type[V], *, max_age: float = 0) -> Iterator[V]:
        """The view, holding every decision acknowledged more than `max_age` seconds ago.

        The block holds the view's lock: copy what is needed and leave, and read no other view
        inside it. A view's first reader folds its whole history, for which no other view waits.
        """
        with self._fold(project, view_type, max_age) as fold:
            yield cast(V, fold.view)

    def decide(self, project: str, view_type: type[View], decision: Decision, actor: str) -> str:
        """Returns the decision's id once it is durable and can be read, unless it lost."""
        # It must not be appended behind one that cannot be read, and then reported as failed.
        with self._fold(project, view_type, max_age=math.inf):
            pass
        decision_id = uuid.uuid4().hex
        fields = {
            "id": decision_id,
            "project": project,
            "kind": decision.kind,
            "at_ns": time.time_ns(),
            "actor": actor,
            "body": decision.model_dump_json(),
        }
        self._log.append(Stream.DECISIONS, [Record(encode_event("decision", fields))])
        with self._fold(project, view_type, max_age=0) as fold:
            refusal = fold.refusals.get(decision_id)
        if refusal is not None:
            raise ConflictError(refusal)
        return decision_id

    def projects(self) -> list[str]:
        with self._lock:
            self._with_index(self._catch_up)
            return sorted(self._kinds.keys() - {NO_PROJECT})

    def check(self) -> None:
        """Raise unless every decision is readable, and of a kind that this release knows."""
        with self._lock:
            self._with_index(self._catch_up)
            for project in self._kinds:
                self._require_known(project)

    def latest(self) -> IndexedDecision | None:
        with self._lock:
            self._with_index(self._catch_up)
            return self._with_index(self._index.latest)

    def holds(self, position: int, decision_id: str) -> bool:
        with self._lock:
            self._with_index(self._catch_up)
            found = self._with_index(lambda: self._index.at(position))
            return found is not None and found.id == decision_id

    def foreign_offsets(self) -> list[int]:
        """Where other programs' messages lie among the decisions."""

        def read() -> list[int]:
            found = self._index.between(NO_PROJECT, [_FOREIGN], -1, self._catch_up())
            return [each.position for each in found]

        with self._lock:
            return self._with_index(read)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._index.close()

    @contextmanager
    def _fold(self, project: str, view_type: type[View], max_age: float) -> Iterator[_Fold]:
        with self._lock:
            until = self._offset
            if until is None or time.monotonic() - self._read_at >= max_age:
                until = self._with_index(self._catch_up)
            self._require_known(project)
            if (project, view_type) not in self._folds:
                self._folds[project, view_type] = _Fold(view_type())
            fold = self._folds[project, view_type]

        def next_batch() -> list[IndexedDecision]:
            # Since the last batch, another thread may have begun the index anew and then failed.
            if self._offset is None or self._offset < until:
                self._catch_up()
            return list(self._index.between(project, fold.types, fold.position, until, _BATCH))

        with fold.lock:
            while fold.position < until:
                with self._lock:
                    batch = self._with_index(next_batch)
                fold.apply(batch)
                if len(batch) < _BATCH:
                    fold.position = until
            yield fold

    def _require_known(self, project: str) -> None:
        for kind in self._kinds.get(project, set()) - KINDS - {_FOREIGN}:
            require_known(kind)

    def _with_index(self, work: Callable[[], T]) -> T:
        if self._is_closed:
            raise UnavailableError("The server is stopping. Try again when it is back.")
        try:
            return work()
        except sqlite3.Error as error:
            logger.warning("The snapshot of decisions is made again from the log: %s.", error)
            self._index.discard()
            self._offset = None
            self._catch_up()
            return work()

    def _catch_up(self) -> int:
        started = time.monotonic()
        if self._offset is None:
            self._offset = self._resume()
        if entries := self._log.read(Stream.DECISIONS, after=self._offset):
            decisions = list(map(_indexed, entries))
            self._index.add(decisions)
            self._note_kinds((each.project, each.kind) for each in decisions)
            self._offset = entries[-1].offset
        self._read_at = started
        return self._offset

    def _resume(self) -> int:
        """Return the offset up to which the snapshot can be trusted."""
        if (latest := self._index.latest()) is None:
            return -1
        entries = self._log.read(Stream.DECISIONS, after=latest.position - 1)
        if not entries or _indexed(entries[0]) != latest:
            raise sqlite3.DatabaseError("it is of another log")
        self._note_kinds(self._index.kinds())
        return latest.position

    def _note_kinds(self, pairs: Iterable[tuple[str, str]]) -> None:
        for project, kind in pairs:
            self._kinds.setdefault(project, set()).add(kind)
