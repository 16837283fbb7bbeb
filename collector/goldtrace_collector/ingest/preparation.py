"""The computing that a request needs before the append: decoding, redaction and encoding.

It touches neither the log nor the store, so it can be done in another process.
"""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from goldtrace_collector.ingest.early_summaries import Summaries, summaries_of
from goldtrace_collector.log.base import Record
from goldtrace_collector.log.span_events import encode_spans
from goldtrace_schemas.span import Span
from goldtrace_traces.otlp import Decoded
from goldtrace_traces.redaction import RedactionRules, Redactor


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
        prepared = self.spans(export.project, decoded.spans)
        return prepared._replace(rejected=decoded.rejected, reason=decoded.reason)

    def spans(self, project: str, spans: Sequence[Span]) -> Prepared:
        """Every span comes in by here."""
        repeats = self.redactor.redact_spans(spans)
        received_ns = time.time_ns()
        return Prepared(
            project,
            encode_spans(project, spans, received_ns, self.recipe.max_bytes, repeats),
            {span.trace_id for span in spans},
            summaries_of(project, spans, received_ns) if self.recipe.summarizes else {},
        )
