"""A workflow's traces in the order that they became readable, for a client that keeps a cursor."""

import time
from functools import partial
from typing import Annotated

from pydantic import Field

from goldtrace_collector.log.waiting import wait_until
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.services import Services
from goldtrace_collector.store.trace_filter import MAX_PAGE
from goldtrace_collector.store.traces import arrival_cursor
from goldtrace_schemas.api.traces import FeedPage

# Between this process and a projector.
_CLOCK_SKEW_NS = 2 * 10**9
_FIRST_MARK_SECONDS = 2
_LAST_NS = 2**63 - 1
_SAMPLE_STEPS = 10**9
# Going by `received_ns` keeps out an old trace that feedback or a rebuild has projected again.
_WANTED = (
    "workflow = %(workflow)s AND received_ns >= %(since_ns)s "
    f"AND modulo(sipHash64(trace_id), {_SAMPLE_STEPS}) < %(sampled)s"
)

Nanoseconds = Annotated[int, Field(ge=0, le=_LAST_NS)]


class FeedRequest(RequestModel):
    workflow: str
    since_ns: Nanoseconds | None = Field(None, description="Of arrival. Default: now.")
    cursor: str | None = Field(None, description="The last page's; pass its `since_ns` too.")
    sample_rate: float = Field(1, gt=0, le=1, description="Chosen by a hash of the trace's id.")
    until_ns: Nanoseconds | None = Field(None, description="What `caught_up` is measured against.")


def read_feed(services: Services, project: str, wanted: FeedRequest) -> FeedPage:
    now_ns = time.time_ns()
    since_ns = now_ns if wanted.since_ns is None else wanted.since_ns
    parameters = {
        "workflow": wanted.workflow,
        "since_ns": since_ns,
        "sampled": max(1, round(wanted.sample_rate * _SAMPLE_STEPS)),
        "until_ns": wanted.until_ns,
    }
    # A command that opens Kafka itself has seen no commit yet, and would never get further.
    wait_until(lambda: services.watermark.read().passed_ns > 0, _FIRST_MARK_SECONDS)
    # A summary is stamped before its insert, however slow, and its spans are committed after it.
    passed_ns = services.watermark.read(max_age=1).passed_ns
    settled_ns = min(passed_ns, now_ns) - _CLOCK_SKEW_NS
    follow = partial(services.traces.follow, project, parameters=parameters)
    cursor = wanted.cursor or arrival_cursor(since_ns)
    found, cursor = follow(cursor, settled_ns, MAX_PAGE, _WANTED)
    caught_up = False
    if wanted.until_ns is not None and passed_ns >= wanted.until_ns:
        earlier = f"{_WANTED} AND received_ns < %(until_ns)s"
        caught_up = not follow(cursor, _LAST_NS, 1, earlier)[0]
    return FeedPage(
        span_counts={each.trace_id: each.span_count for each in found},
        cursor=cursor,
        since_ns=since_ns,
        now_ns=now_ns,
        caught_up=caught_up,
    )
