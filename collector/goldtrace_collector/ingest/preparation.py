"""The computing that a request needs before the append: decoding, redaction and encoding.

It touches neither the log nor the store, so it can be done in another process.
"""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import NamedTuple

from goldtrace_collector.ingest.early_summaries import Summaries, summaries_of
from goldtrace_collector.log.base import Record
from goldtrace_collector.log.span_events import encode_spans
from goldtrace_traces.otlp import Decoded
from goldtrace_traces.redaction import RedactionRules, Redactor


class Job(NamedTuple):
    project: str
    decode: Callable[[], Decoded]  # To go to another process, it must be possible to pickle it.
    left_out: Collection[str] = ()  # These are the ids of deleted traces.


@dataclass
class Prepared:
    records: list[Record]
    trace_ids: set[str]
    summaries: Summaries
    rejected: int
    reason: str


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

    def prepare(self, job: Job) -> Prepared:
        """Every span comes in by here."""
        decoded = job.decode()
        spans = [span for span in decoded.spans if span.trace_id not in job.left_out]
        self.redactor.redact_spans(spans)
        received_ns = time.time_ns()
        return Prepared(
            encode_spans(job.project, spans, received_ns, self.recipe.max_bytes),
            {span.trace_id for span in spans},
            summaries_of(job.project, spans, received_ns) if self.recipe.summarizes else {},
            decoded.rejected,
            decoded.reason,
        )
