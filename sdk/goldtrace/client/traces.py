"""Reading, moving and deleting traces."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Literal, TypedDict, Unpack

from goldtrace.client.api import Section, given, parse, segment
from goldtrace_schemas.api.traces import (
    Deletion,
    FeedPage,
    ImportedSpans,
    ListedTrace,
    PurgeProgress,
    TraceList,
)
from goldtrace_schemas.trace import Trace

_LARGEST_PAGE = 1000
# The most ids that one request may name in its query.
TRACES_AT_ONCE = 100


class TraceFilters(TypedDict, total=False):
    """A trace must match all that are given. A time with no zone is in UTC."""

    workflow: str | None
    version: str | None
    user: str | None
    conversation: str | None
    tag: str | None
    model: str | None
    errors: bool | None
    feedback: Literal["positive", "negative", "any", "none"] | None
    since: datetime | None
    until: datetime | None
    search: str | None


class Traces(Section):
    def list(
        self, limit: int | None = None, **filters: Unpack[TraceFilters]
    ) -> Iterator[ListedTrace]:
        """Yield summaries, newest first, fetching pages as they are needed."""
        cursor, found = None, 0
        while limit is None or found < limit:
            size = _LARGEST_PAGE if limit is None else min(_LARGEST_PAGE, limit - found)
            page = parse(TraceList, self._api.get("/traces", limit=size, cursor=cursor, **filters))
            yield from page.traces
            found += len(page.traces)
            if not (cursor := page.next_cursor):
                return

    def get(self, trace_id: str) -> Trace:
        """Fetch a trace with its spans, by its id or a unique prefix of it."""
        return parse(Trace, self._api.get(f"/traces/{segment(trace_id)}"))

    def get_many(self, trace_ids: Sequence[str]) -> dict[str, Trace]:
        """Fetch traces by whole id, without their spans. Unknown ids are left out."""
        return {
            trace["trace_id"]: parse(Trace, trace)
            for batch in _batches(trace_ids)
            for trace in self._api.get("/feed/traces", trace_id=batch)
        }

    def follow(
        self,
        workflow: str,
        *,
        since_ns: int | None = None,
        cursor: str | None = None,
        sample_rate: float = 1,
        until_ns: int | None = None,
    ) -> FeedPage:
        """List a workflow's new traces. Pass a page's `cursor` and `since_ns` to get the next."""
        wanted = given(since_ns=since_ns, cursor=cursor, sample_rate=sample_rate, until_ns=until_ns)
        return parse(FeedPage, self._api.get("/feed", workflow=workflow, **wanted))

    def import_lines(self, lines: bytes) -> ImportedSpans:
        """Store all the spans of some OTLP JSON Lines, or none of them."""
        reply = self._api.request("POST", "/api/v1/trace-files", content=lines)
        return parse(ImportedSpans, reply.json())

    def export_lines(self, trace_ids: Sequence[str]) -> Iterator[bytes]:
        """Yield the traces with these whole ids as OTLP JSON Lines, some traces at a time."""
        for batch in _batches(trace_ids):
            yield self._api.request(
                "GET", "/api/v1/trace-files", params={"trace_id": batch}
            ).content

    def delete(
        self,
        trace_ids: Sequence[str] = (),
        *,
        user: str | None = None,
        before: datetime | None = None,
        deleted: bool = False,
        erase_copies: bool = False,
        dry_run: bool = False,
    ) -> Deletion:
        """Delete for good: by id, or by user and age, or go back to all `deleted` for their copies.

        On return the traces are hidden. A running server then takes them off the disk.
        """
        request = given(trace_ids=trace_ids, user=user, before=before, deleted=deleted)
        request |= {"erase_copies": erase_copies, "dry_run": dry_run}
        return parse(Deletion, self._api.post("/deletions", request))

    def purge(self) -> PurgeProgress:
        """Work for a few seconds on taking deleted traces off the disk. Repeat until `done`."""
        return parse(PurgeProgress, self._api.post("/deletions/purge"))


def _batches(ids: Sequence[str]) -> Iterator[list[str]]:
    for start in range(0, len(ids), TRACES_AT_ONCE):
        yield list(ids[start : start + TRACES_AT_ONCE])
