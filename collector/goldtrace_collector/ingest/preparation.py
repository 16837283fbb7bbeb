"""The computing that a request needs before the append: decoding, redaction and encoding.

It touches neither the log nor the store, so it can be done in another process.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from goldtrace_collector.ingest.early_summaries import Summaries, summaries_of
from goldtrace_collector.log.base import Record
from goldtrace_collector.log.span_events import encode_spans
from goldtrace_schemas.span import Span
from goldtrace_traces.otlp import Decoded
from goldtrace_traces.redaction import RedactionRules, Redactor

# Each stored span repeats its request's resource. Past the free bytes, a request's spans may come
# to this many times its size, so that many small requests at once cannot fill the memory.
_FREE_BYTES = 16 * 2**20
_MOST_SWELLING = 100


class Export(NamedTuple):
    """One OTLP request."""

    project: str
    decode: Callable[[bytes, str], Decoded]
    content_type: str
    body: bytes


class Prepared(NamedTuple):
    project: str
    records: list[Record]
    trace_ids: set[str]
    summaries: Summaries
    rejected: int = 0
    reason: str = ""  # why the first rejected span was


class Recipe(NamedTuple):
    """All that a `Preparer` is made from."""

    rules: RedactionRules
    key: bytes
    max_bytes: int
    summarizes: bool


class Preparer:
    """Safe to share between threads."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.redactor = Redactor(recipe.rules, recipe.key)

    def export(self, export: Export) -> Prepared:
        decoded = export.decode(export.body, export.content_type)
        most_bytes = _FREE_BYTES + _MOST_SWELLING * len(export.body)
        prepared = self.spans(export.project, decoded.spans, most_bytes)
        return prepared._replace(rejected=decoded.rejected, reason=decoded.reason)

    def spans(self, project: str, spans: Sequence[Span], most_bytes: float = math.inf) -> Prepared:
        """Every span comes in by here."""
        repeats = self.redactor.redact_spans(spans)
        received_ns, most_bytes = time.time_ns(), min(most_bytes, self.recipe.max_bytes)
        return Prepared(
            project,
            encode_spans(project, spans, received_ns, most_bytes, repeats),
            {span.trace_id for span in spans},
            summaries_of(project, spans, received_ns) if self.recipe.summarizes else {},
        )
