"""Trace an LLM workflow so that it can be reviewed and replayed."""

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
