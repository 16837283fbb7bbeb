"""Trace an LLM workflow so that it can be reviewed and replayed.

Call `init()`, and mark the app's entry point `@workflow` and its tools `@tool`.

Inside, each call of a marked function (`_calls`) or of a model (`_providers`) becomes a span.
`_sender` queues finished spans and exports them from a thread, so the app never waits. In replay, a
worker answers tools through `_interception`, and keeps the spans to itself.
"""

from goldtrace._decorators import retriever, tool, workflow
from goldtrace._rollout import Rollout
from goldtrace._scores import forward_scores
from goldtrace._setup import feedback, flush, init, stats
from goldtrace._spans import annotate, current_trace_id

__all__ = [
    "Rollout",
    "annotate",
    "current_trace_id",
    "feedback",
    "flush",
    "forward_scores",
    "init",
    "retriever",
    "stats",
    "tool",
    "workflow",
]
