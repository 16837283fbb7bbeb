"""Recreates the projections in place, so that nothing is dropped and reads carry on.

The log is trimmed behind the spans table, which makes that table the only copy of older spans.
So a rebuild adds what the log holds, and derives every summary from the table.
"""

import math

from goldtrace_collector.deletion.upkeep import uphold_deletions
from goldtrace_collector.ingest.projector import PROJECTED_STREAMS
from goldtrace_collector.services import Services
from goldtrace_collector.store.migrate import migrate
from goldtrace_collector.store.summaries import derive_again

_SPANS_PER_PART = 10_000
_PREFIX_DIGITS = 8


def restore_tables(services: Services) -> int:
    """Creates missing tables and projects the log again. Returns how many events it held."""
    migrate(services.store, repeat=True)
    uphold_deletions(services)
    return sum(services.projector.replay(stream) for stream in PROJECTED_STREAMS)


def count_parts(services: Services) -> int:
    """How many ranges of trace ids make each a few seconds of work."""
    ((spans,),) = services.store.query("SELECT count() FROM spans")
    return math.ceil(int(spans) / _SPANS_PER_PART)


def derive_part(services: Services, part: int, parts: int) -> int:
    """Summarises the traces in one range of ids, and returns how many there are."""
    found = services.store.query(
        "SELECT project, groupUniqArray(trace_id) FROM spans "
        "WHERE trace_id >= %(low)s AND trace_id < %(high)s GROUP BY project",
        {"low": _boundary(part, parts), "high": _boundary(part + 1, parts)},
    )
    for project, trace_ids in found:
        derive_again(services.store, project, sorted(trace_ids))
    return sum(len(trace_ids) for _, trace_ids in found)


def _boundary(part: int, parts: int) -> str:
    return f"{16**_PREFIX_DIGITS * part // parts:0{_PREFIX_DIGITS}x}" if part < parts else "g"
