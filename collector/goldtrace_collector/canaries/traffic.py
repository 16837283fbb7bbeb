"""A canary's requests, from the store. A trace has one row, so a redelivery adds nothing.

Each process reads them once and keeps them. After that, a look reads only the rows that were
written since the last one.
"""

import threading
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

from goldtrace_collector.canaries.canary_ledger import Canaries, Canary
from goldtrace_collector.canaries.statistics.assessment import assess
from goldtrace_collector.canaries.statistics.books import Books
from goldtrace_collector.canaries.statistics.evidence import evidence_of
from goldtrace_collector.canaries.statistics.forecast import still_needed
from goldtrace_collector.canaries.statistics.observations import (
    REQUESTS_PER_USER,
    SETTLE_SECONDS,
    Observations,
    Observer,
    ServedRequest,
)
from goldtrace_collector.log.base import Stream
from goldtrace_collector.services import Services
from goldtrace_collector.store.tombstones import IS_SUMMARY
from goldtrace_schemas.canary import Evidence
from goldtrace_schemas.trace import Usage
from goldtrace_traces.pricing import cost_usd

# Bounds the memory of each canary. An equal candidate needs about a third of this.
MAX_OBSERVATIONS = 100_000
# A tombstone or a rebuild does not pass through the log, so only time covers its insert.
_OVERLAP_NS = 10**9
# Reading everything now and then makes good whatever was slower than that.
_REREAD_SECONDS = 900

_UNIT = "ifNull(rollout_unit, trace_id)"
_OURS = "project = %(project)s AND rollout_canary = %(canary)s"
_SAMPLED = f"{_OURS} AND modulo(sipHash64({_UNIT}), %(one_in)s) = 0"
_COUNT = f"SELECT uniq({_UNIT}) FROM traces WHERE {_OURS}"
# Not through `TraceStore`, which hides a trace that was assigned and has no span.
_COLUMNS = f"""
trace_id, {IS_SUMMARY}, revision, received_ns, start_ns, rollout_unit, rollout_arm = 'candidate',
ifNull(rollout_share, 0), rollout_finished, rollout_failed OR error IS NOT NULL,
latency_ms, cost_usd, input_tokens + output_tokens, feedback_score,
if(cost_usd IS NULL, models, [])
"""
_ALL = f"""
SELECT {_COLUMNS} FROM traces FINAL WHERE {_SAMPLED}
ORDER BY received_ns, start_ns, trace_id LIMIT {REQUESTS_PER_USER} BY {_UNIT}
"""
_CHANGED = f"""
SELECT {_COLUMNS} FROM traces PREWHERE written_at >= fromUnixTimestamp64Nano(toInt64(%(since)s))
WHERE ({_SAMPLED}) OR (project = %(project)s AND NOT {IS_SUMMARY}) ORDER BY revision, written_at
"""


class _Kept(NamedTuple):
    """These sort in the order that the requests began."""

    received_ns: int
    start_ns: int
    trace_id: str
    revision: int
    request: ServedRequest


class Look:
    """What a canary's traffic shows at one moment. Each part is worked out when it is asked for."""

    def __init__(
        self, observations: Observations, share: float, books: Books, one_in: int, checked: bool
    ) -> None:
        self.observations = observations
        self.share = share
        self.assessment = assess(observations, share, books)
        self.checked = checked
        self.evidence = evidence_of(observations, self.assessment, one_in, checked)

    @cached_property
    def still_needed(self) -> int | None:
        return still_needed(self.observations, self.assessment, self.share)


class Traffic:
    """One canary's requests, as this process last read them. Safe to share between threads."""

    def __init__(self, project: str, canary_id: str, timeout: float) -> None:
        self._project = project
        self._timeout = timeout
        self._parameters: dict[str, Any] = {"project": project, "canary": canary_id, "one_in": 1}
        self._lock = threading.Lock()
        self._look: Look | None = None
        self._books = Books()
        self._forget()

    def look(self, services: Services, share: float) -> Look:
        with self._lock:
            # Once the canary has ended, no decision waits for a request to settle.
            observations = self._observe(services, 0 if 0 < share < 1 else SETTLE_SECONDS)
            with services.ledger.reading(self._project, Canaries, max_age=1) as canaries:
                checked = self._parameters["canary"] in canaries.checked
            last = self._look
            if (
                last is None
                or last.observations is not observations
                or (last.share, last.checked) != (share, checked)
            ):
                one_in = self._parameters["one_in"]
                last = self._look = Look(observations, share, self._books, one_in, checked)
            return last

    def _forget(self) -> None:
        self._observer = Observer(self._timeout)
        self._units: dict[str, list[_Kept]] = {}
        self._unit_of: dict[str, str] = {}
        self._failed: set[str] = set()
        self._since_ns = 0  # by the store's clock
        self._read_all_at = time.monotonic()

    def _observe(self, services: Services, seconds_ahead: float) -> Observations:
        # Every span that was logged before this has its summary, however slow the insert was.
        passed_ns = services.watermark.read().passed_ns
        now = stored_until(services) + seconds_ahead
        ((store_ns,),) = services.store.query("SELECT toUnixTimestamp64Nano(now64(9))")
        since_ns = store_ns - (time.time_ns() - passed_ns) - _OVERLAP_NS
        changed = self._take(self._new_rows(services))
        self._since_ns = max(self._since_ns, since_ns) if passed_ns else self._since_ns
        with services.ledger.reading(self._project, Canaries) as canaries:
            if len(canaries.failed_checks) != len(self._failed):
                newly_failed = canaries.failed_checks - self._failed
                self._failed |= newly_failed
                changed.update(filter(None, map(self._unit_of.get, newly_failed)))
        for unit in changed:
            kept = self._units[unit]
            requests = [
                each.request._replace(failed_check=True)
                if each.trace_id in self._failed
                else each.request
                for each in kept
            ]
            self._observer.set(unit, requests, _rank(kept[0]) if kept else (0, 0))
        return self._observer.observe(now)

    def _new_rows(self, services: Services) -> Sequence[Sequence[Any]]:
        is_full = len(self._observer) > MAX_OBSERVATIONS
        if (
            self._since_ns
            and not is_full
            and time.monotonic() - self._read_all_at < _REREAD_SECONDS
        ):
            return services.store.query(_CHANGED, self._parameters | {"since": self._since_ns})
        ((units,),) = services.store.query(_COUNT, self._parameters)
        # A sample, and not the newest: under heavy traffic those would be too young to time out.
        one_in = 1 << (units // MAX_OBSERVATIONS).bit_length()
        one_in = max(one_in, self._parameters["one_in"] * (2 if is_full else 1))
        rows = services.store.query(_ALL, self._parameters | {"one_in": one_in})
        self._parameters["one_in"] = one_in
        self._forget()
        return rows

    def _take(self, rows: Sequence[Sequence[Any]]) -> set[str]:
        """Keep each user's first requests, and return the users whose requests changed."""
        changed = set()
        for trace_id, is_summary, revision, received_ns, start_ns, user, *outcome, models in rows:
            request = ServedRequest._make((user, received_ns / 1e9, *outcome, False))
            if models and all(map(_has_price, models)):
                # The cost is unknown because a call reported no usage, so the tokens are too few.
                request = request._replace(tokens=0)
            new = _Kept(received_ns, start_ns, trace_id, revision, request)
            if unit := self._unit_of.get(trace_id):
                [old] = [each for each in self._units[unit] if each.trace_id == trace_id]
                if old == new or old.revision > revision:
                    continue
                self._units[unit].remove(old)
                del self._unit_of[trace_id]
                changed.add(unit)
            if is_summary:
                unit = self._unit_of[trace_id] = user or trace_id
                kept = self._units[unit] = sorted([*self._units.get(unit, ()), new])
                if len(kept) > REQUESTS_PER_USER:
                    del self._unit_of[kept.pop().trace_id]
                if trace_id in self._unit_of:
                    changed.add(unit)
        return changed


def _has_price(model: str) -> bool:
    return cost_usd(model, Usage(input_tokens=1, output_tokens=1)) is not None


def _rank(first: _Kept) -> tuple[float, float]:
    """Order the requests of one batch by their start, and then by their id."""
    earlier_by = (first.start_ns - first.received_ns) // 1000
    return first.received_ns // 1000, earlier_by + int(first.trace_id[:4], 16) / 2**16


def stored_until(services: Services) -> float:
    """The present, unless the projector is behind and a request's end may still be in the log."""
    passed_ns = services.watermark.read().passed_ns
    return passed_ns / 1e9 if services.log.lag(Stream.SPANS) else time.time()


def recount(services: Services, project: str, canary: Canary) -> Evidence:
    """Count an ended canary's requests, unless they have expired since its last move."""

    def size(evidence: Evidence) -> int:
        return (evidence.baseline.observations + evidence.candidate.observations) * evidence.one_in

    return max(look_at(services, project, canary).evidence, canary.evidence, key=size)


def look_at(services: Services, project: str, canary: Canary) -> Look:
    started = canary.started
    if (traffic := services.canary_traffic.get(started.id)) is None:
        fresh = Traffic(project, started.id, started.timeout)
        traffic = services.canary_traffic.setdefault(started.id, fresh)
    look: Look = traffic.look(services, canary.share)
    return look
