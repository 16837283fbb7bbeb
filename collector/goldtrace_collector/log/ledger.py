"""Decisions, and the state that follows from them.

Every process folds the same ordered stream, so all agree on which of two rival decisions won.
That is the only lock that several API processes need.
"""

import math
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import ClassVar, TypeVar, cast

from pydantic import ValidationError

from goldtrace_collector.log.base import EventLog, Record, Stream
from goldtrace_schemas.errors import ConflictError, UnavailableError
from goldtrace_schemas.events import decode_event, encode_event
from goldtrace_schemas.model import Model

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


@dataclass(frozen=True)
class _Event:
    kind: str
    body: str
    stamp: Stamp


def require_known(kind: str) -> None:
    """Skipping what it cannot read would leave this process with another state than the rest."""
    if kind not in KINDS:
        raise UnavailableError(f"A newer Goldtrace wrote the decision {kind}. Upgrade this one.")


def _read(decision_type: type[Decision], event: _Event) -> Decision:
    try:
        return decision_type.model_validate_json(event.body)
    except ValidationError as error:
        fields = sorted({str(found["loc"][0]) for found in error.errors() if found["loc"]})
        raise UnavailableError(
            f"A newer Goldtrace wrote the decision {event.kind} of {event.stamp.at:%Y-%m-%d}, and "
            f"this one cannot read it ({', '.join(fields) or 'its body'}). Upgrade this one."
        ) from error


class _Fold:
    def __init__(self, view: View) -> None:
        self.view = view
        self.refusals: dict[str, str] = {}
        self._types = {decision.kind: decision for decision in view.decisions}
        self._applied = 0

    def advance(self, events: list[_Event]) -> None:
        for event in events[self._applied :]:
            require_known(event.kind)
            if decision_type := self._types.get(event.kind):
                try:
                    self.view.apply(_read(decision_type, event), event.stamp)
                except ConflictError as refusal:
                    self.refusals[event.stamp.id] = str(refusal)
            self._applied += 1


class Ledger:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self._lock = threading.RLock()
        self._offset = -1
        self._read_at = float("-inf")
        self._seen: set[str] = set()
        self._events: dict[str, list[_Event]] = {}
        self._folds: dict[tuple[str, type[View]], _Fold] = {}

    @contextmanager
    def reading(self, project: str, view_type: type[V], *, max_age: float = 0) -> Iterator[V]:
        """The view, holding every decision acknowledged more than `max_age` seconds ago.

        The block holds the ledger's lock: copy what is needed and leave.
        """
        with self._lock:
            yield cast(V, self._fold(project, view_type, max_age).view)

    def decide(self, project: str, view_type: type[View], decision: Decision, actor: str) -> str:
        """Returns the decision's id once it is durable and can be read, unless it lost."""
        with self._lock:
            # It must not be appended behind one that cannot be read, and then reported as failed.
            self._fold(project, view_type, max_age=math.inf)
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
        with self._lock:
            refusal = self._fold(project, view_type, max_age=0).refusals.get(decision_id)
        if refusal is not None:
            raise ConflictError(refusal)
        return decision_id

    def projects(self) -> list[str]:
        with self._lock:
            self._catch_up()
            return sorted(self._events.keys() - {NO_PROJECT})

    def check(self) -> None:
        """Refuses a log in which any project has a kind of decision that this release lacks."""
        with self._lock:
            self._catch_up()
            for kind in {event.kind for events in self._events.values() for event in events}:
                require_known(kind)

    def _fold(self, project: str, view_type: type[View], max_age: float) -> _Fold:
        if time.monotonic() - self._read_at >= max_age:
            self._catch_up()
        if (project, view_type) not in self._folds:
            self._folds[project, view_type] = _Fold(view_type())
        fold = self._folds[project, view_type]
        fold.advance(self._events.get(project, []))
        return fold

    def _catch_up(self) -> None:
        started = time.monotonic()
        for entry in self._log.read(Stream.DECISIONS, after=self._offset):
            fields = decode_event("decision", entry.record.value or b"")
            if fields["id"] not in self._seen:
                self._seen.add(fields["id"])
                at = datetime.fromtimestamp(fields["at_ns"] / 1e9, UTC)
                stamp = Stamp(fields["id"], at, fields["actor"])
                event = _Event(fields["kind"], fields["body"], stamp)
                self._events.setdefault(fields["project"], []).append(event)
            self._offset = entry.offset
        self._read_at = started
