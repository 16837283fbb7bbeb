"""The part of a trace that lists, filters and charts need."""

from dataclasses import dataclass, field

PREVIEW_CHARS = 300


@dataclass(slots=True)
class TraceSummary:
    """A dataclass rather than a model, because one is made for every trace ingested.

    Each field holds what the `Trace` of the same spans holds.
    """

    trace_id: str
    start_ns: int = 0
    workflow: str | None = None
    version: str | None = None
    input_preview: str = ""
    output_preview: str = ""
    error: str | None = None
    complete: bool = True
    latency_ms: float | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0
    cost_usd: float | None = None
    models: list[str] = field(default_factory=list)
    user: str | None = None
    conversation: str | None = None
    tags: list[str] = field(default_factory=list)
    feedback_score: float | None = None  # the latest
    rollout: str | None = None
    rollout_arm: str | None = None
    rollout_share: float | None = None
    rollout_canary: str | None = None
    rollout_unit: str | None = None
    rollout_failed: bool = False
    rollout_finished: bool = False
    span_count: int = 0  # log records left out
