"""A canary's requests, from the store. A trace has one row, so a redelivery adds nothing."""

import time

from goldtrace_collector.canaries.canary_ledger import Canaries, Canary
from goldtrace_collector.canaries.statistics.observations import (
    REQUESTS_PER_USER,
    Observations,
    ServedRequest,
    observe,
)
from goldtrace_collector.log.base import Stream
from goldtrace_collector.services import Services

# Bounds the work of each look. An equal candidate needs about a third of this.
MAX_OBSERVATIONS = 100_000

_OURS = "project = %(project)s AND rollout_canary = %(canary)s"
_UNIT = "ifNull(rollout_unit, trace_id)"
_COUNT = f"SELECT uniq({_UNIT}) FROM traces WHERE {_OURS}"

# Not through `TraceStore`, which hides a trace that was assigned and has no span.
_REQUESTS = f"""
SELECT received_ns, trace_id, rollout_unit, rollout_arm = 'candidate', ifNull(rollout_share, 0),
    rollout_finished, rollout_failed OR error IS NOT NULL,
    latency_ms, cost_usd, input_tokens + output_tokens, feedback_score
FROM traces FINAL
WHERE {_OURS} AND modulo(sipHash64({_UNIT}), %(one_in)s) = 0
ORDER BY received_ns, start_ns, trace_id
LIMIT {REQUESTS_PER_USER} BY {_UNIT}
"""
# While the projector is behind, a request's end may still be waiting in the log.
_CAUGHT_UP_TO = "SELECT max(received_ns) FROM traces WHERE project = %(project)s"


def observations_of(services: Services, project: str, canary: Canary) -> Observations:
    parameters = {"project": project, "canary": canary.started.id}
    now = time.time()
    if services.log.lag(Stream.SPANS):
        now = services.store.query(_CAUGHT_UP_TO, parameters)[0][0] / 1e9
    # A sample, and not the newest: under heavy traffic those would all be too young to time out.
    one_in = 1 << (services.store.query(_COUNT, parameters)[0][0] // MAX_OBSERVATIONS).bit_length()
    rows = services.store.query(_REQUESTS, parameters | {"one_in": one_in})
    with services.ledger.reading(project, Canaries) as canaries:
        failed = canaries.failed_checks.intersection(row[1] for row in rows)
    requests = (
        ServedRequest._make((unit, received_ns / 1e9, *outcome, trace_id in failed))
        for received_ns, trace_id, unit, *outcome in rows
    )
    return observe(requests, now, canary.started.timeout)
