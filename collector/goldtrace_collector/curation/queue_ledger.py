"""Who holds which trace, who skipped which, and which were flagged."""

from datetime import datetime, timedelta
from typing import NamedTuple

from goldtrace_collector.curation.review_ledger import Reviews
from goldtrace_collector.log.ledger import Decision, Stamp, View
from goldtrace_schemas.errors import ConflictError


class Leased(Decision):
    kind = "queue.leased.v1"
    trace_id: str
    reviewer: str
    seconds: int


class Released(Decision):
    kind = "queue.released.v1"
    reviewer: str


class LeasedToTab(Leased):
    """A reviewer's browser tabs hold a lease each, so closing one leaves the others theirs."""

    kind = "queue.leased.v2"
    tab: str


class ReleasedByTab(Released):
    kind = "queue.released.v2"
    tab: str


class Unskipped(Decision):
    kind = "queue.unskipped.v1"
    trace_ids: list[str]


class Skipped(Decision):
    kind = "queue.skipped.v1"
    trace_id: str
    reviewer: str


class Flagged(Decision):
    kind = "queue.flagged.v1"
    reasons: list[tuple[str, str]]  # a trace's id, and the content that says why


class Lease(NamedTuple):
    trace_id: str
    until: datetime


class Queue(View):
    """Folds reviews as well, so that a lease on a trace that was just reviewed loses."""

    decisions = (
        Leased,
        LeasedToTab,
        Released,
        ReleasedByTab,
        Skipped,
        Unskipped,
        Flagged,
        *Reviews.decisions,
    )

    def __init__(self) -> None:
        self.reviews = Reviews()
        self.leases: dict[tuple[str, str], Lease] = {}  # by reviewer and tab
        self.skipped: dict[str, dict[str, datetime]] = {}  # by reviewer, then by trace
        self.flags: dict[str, list[str]] = {}  # by trace

    def apply(self, decision: Decision, stamp: Stamp) -> None:
        match decision:
            case Leased():
                self._lease(decision, stamp.at)
            case Released():
                self.leases.pop(_holder(decision), None)
            case Skipped():
                self.skipped.setdefault(decision.reviewer, {})[decision.trace_id] = stamp.at
                self.leases = {
                    (reviewer, tab): lease
                    for (reviewer, tab), lease in self.leases.items()
                    if (reviewer, lease.trace_id) != (decision.reviewer, decision.trace_id)
                }
            case Unskipped():
                for skipped in self.skipped.values():
                    for trace_id in decision.trace_ids:
                        skipped.pop(trace_id, None)
            case Flagged():
                for trace_id, reason in decision.reasons:
                    self.flags[trace_id] = [*self.flags.get(trace_id, []), reason]
            case _:
                self.reviews.apply(decision, stamp)
                self._end_leases_on_reviewed()

    def held(self, now: datetime) -> dict[str, str]:
        """The reviewer who holds each leased trace."""
        return {it.trace_id: name for (name, _), it in self.leases.items() if it.until > now}

    def _lease(self, decision: Leased, at: datetime) -> None:
        if decision.trace_id in self.reviews.standings:
            raise ConflictError("That trace has been reviewed.")
        if (holder := self.held(at).get(decision.trace_id, decision.reviewer)) != decision.reviewer:
            raise ConflictError(f"{holder} is reviewing that trace.")
        until = at + timedelta(seconds=decision.seconds)
        self.leases = {key: lease for key, lease in self.leases.items() if lease.until > at}
        self.leases[_holder(decision)] = Lease(decision.trace_id, until)
        self.skipped.get(decision.reviewer, {}).pop(decision.trace_id, None)

    def _end_leases_on_reviewed(self) -> None:
        reviewed = self.reviews.standings
        self.leases = {name: it for name, it in self.leases.items() if it.trace_id not in reviewed}


def _holder(decision: Leased | Released) -> tuple[str, str]:
    return decision.reviewer, getattr(decision, "tab", "")
