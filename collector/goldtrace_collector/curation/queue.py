"""Handing out traces for review."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, NamedTuple

from pydantic import Field

from goldtrace_collector.curation.queue_ledger import (
    Flagged,
    LeasedToTab,
    Queue,
    ReleasedByTab,
    Skipped,
    Unskipped,
)
from goldtrace_collector.curation.reviews import Reviewer, ReviewService
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.log.ledger import Decision
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.services import Services
from goldtrace_collector.store.batching import key_batches
from goldtrace_collector.store.documents import StoredJson
from goldtrace_curation.review_queue.picks import Pick
from goldtrace_schemas.api.reviews import Flag, FlagReply, Offer
from goldtrace_schemas.errors import ConflictError, NotFoundError
from goldtrace_schemas.trace import Trace

if TYPE_CHECKING:
    from goldtrace_collector.curation.traffic import Traffic

LEASE_SECONDS = 15 * 60
_NEWEST_FLAGS = 2000


class Holder(RequestModel):
    reviewer: Reviewer
    tab: str = Field(default="", pattern="^[0-9a-f]{0,32}$", description="Tells one's tabs apart.")


class Skip(NamedTuple):
    trace_id: str
    reviewer: str
    at: datetime


class NextRequest(Holder):
    workflow: str | None = None
    trace_id: str | None = Field(default=None, description="Go back to this one, after an undo.")
    repeats: bool = Field(default=False, description="Offer near-duplicates when all else is done.")


class _StoredFlag(StoredJson):
    trace_id: str
    reason: str


class QueueService:
    def __init__(self, services: Services, caller: Caller) -> None:
        self._services = services
        self._caller = caller
        self._project = caller.project

    def next(self, request: NextRequest) -> Offer | None:
        if request.trace_id:
            trace = self._services.traces.get(self._project, request.trace_id)
            pick = Pick(trace.trace_id or "", "asked", "You went back to this trace.")
            return self._lease(pick, trace, request)
        # Sampling loads numpy and scipy, which other commands should not wait for.
        from goldtrace_collector.curation.traffic import traffic_of

        traffic = traffic_of(self._services, self._project, request.workflow)
        flags = self._flags(request.workflow)
        for current in (False, True):
            with traffic.reading(self._services, current=current):
                for pick in self._picks(traffic, flags, request):
                    try:
                        trace = self._services.traces.get(self._project, pick.trace_id)
                        offer = self._lease(pick, trace, request)
                    except NotFoundError:
                        # Deletion comes in bulk, so one reading beats finding each gap by trial.
                        if not current:
                            break
                    except ConflictError:
                        continue
                    else:
                        traffic.last_picks[request.reviewer] = pick
                        return offer
        return None

    def skip(self, reviewer: str, trace_id: str) -> None:
        whole_id = ReviewService(self._services, self._caller).whole_id(trace_id)
        self._decide(Skipped(reviewer=reviewer, trace_id=whole_id))

    def skipped(self) -> list[Skip]:
        """Every reviewer's skips of traces that still have no verdict, the latest first."""
        with self._services.ledger.reading(self._project, Queue) as queue:
            skips = [
                Skip(trace_id, reviewer, at)
                for reviewer, traces in queue.skipped.items()
                for trace_id, at in traces.items()
                if trace_id not in queue.reviews.standings
            ]
        return sorted(skips, key=lambda skip: skip.at, reverse=True)

    def unskip(self, trace_ids: Sequence[str]) -> None:
        reviews = ReviewService(self._services, self._caller)
        self._decide(Unskipped(trace_ids=[reviews.whole_id(each) for each in trace_ids]))

    def release(self, holder: Holder) -> None:
        self._decide(ReleasedByTab(reviewer=holder.reviewer, tab=holder.tab))

    def flag(self, flags: Sequence[Flag]) -> FlagReply:
        reasons = {flag.trace_id.lower(): flag.reason for flag in flags}
        stored = self._among(list(reasons), workflow=None)
        if stored:
            bodies = [_StoredFlag(trace_id=each, reason=reasons[each]).encode() for each in stored]
            hashes = self._services.content.put(self._project, bodies)
            self._decide(Flagged(reasons=list(zip(stored, hashes, strict=True))))
        return FlagReply(flagged=len(stored), unknown=sorted(reasons.keys() - stored))

    def _picks(
        self, traffic: "Traffic", flags: dict[str, str], request: NextRequest
    ) -> Iterator[Pick]:
        """Goes on if another reviewer gets there first, or the trace has been deleted."""
        handled, held = self._handled(request.reviewer)
        tried = set()
        if (last := traffic.last_picks.get(request.reviewer)) and last.trace_id in held:
            tried.add(last.trace_id)
            yield last
        while pick := traffic.pick(handled | tried, flags, repeats=request.repeats):
            tried.add(pick.trace_id)
            yield pick
            handled = self._handled(request.reviewer)[0]

    def _handled(self, reviewer: str) -> tuple[set[str], set[str]]:
        """The traces that this reviewer is not to be handed, and those that they hold."""
        with self._services.ledger.reading(self._project, Queue) as queue:
            holders = queue.held(datetime.now(UTC))
            own = {each for each, holder in holders.items() if holder == reviewer}
            others = holders.keys() - own
            return {*queue.reviews.standings, *queue.skipped.get(reviewer, ()), *others}, own

    def _lease(self, pick: Pick, trace: Trace, holder: Holder) -> Offer:
        until = datetime.now(UTC) + timedelta(seconds=LEASE_SECONDS)
        self._decide(
            LeasedToTab(
                trace_id=pick.trace_id,
                reviewer=holder.reviewer,
                tab=holder.tab,
                seconds=LEASE_SECONDS,
            )
        )
        return Offer(trace=trace, cause=pick.cause, reason=pick.reason, leased_until=until)

    def _flags(self, workflow: str | None) -> dict[str, str]:
        """The latest reason of each trace, the newest flag first."""
        with self._services.ledger.reading(self._project, Queue) as queue:
            newest = {
                each: queue.flags[each][-1] for each in list(queue.flags)[: -_NEWEST_FLAGS - 1 : -1]
            }
        stored = self._among(list(newest), workflow)
        bodies = self._services.content.get(self._project, [newest[each] for each in stored])
        return {
            each: _StoredFlag.decode(bodies[at]).reason
            for each, at in newest.items()
            if at in bodies
        }

    def _among(self, trace_ids: list[str], workflow: str | None) -> list[str]:
        where = "trace_id IN %(ids)s" + ("" if workflow is None else " AND workflow = %(workflow)s")
        return [
            trace_id
            for batch in key_batches(trace_ids)
            for (trace_id,) in self._services.traces.select(
                self._project, "trace_id", where, {"ids": batch, "workflow": workflow}
            )
        ]

    def _decide(self, decision: Decision) -> None:
        self._services.ledger.decide(self._project, Queue, decision, self._caller.actor)
