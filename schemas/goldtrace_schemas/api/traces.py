"""Lists of traces, the feed of new ones, and their deletion."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from goldtrace_schemas.api.common import Page
from goldtrace_schemas.model import Model
from goldtrace_schemas.trace import Usage


class ListedTrace(Model):
    """A field holds what the whole trace has under the same name."""

    trace_id: str
    started_at: datetime
    workflow: str | None
    version: str | None
    input_preview: str
    output_preview: str
    error: str | None
    complete: bool
    latency_ms: float | None
    usage: Usage
    cost_usd: float | None
    models: list[str]
    user: str | None
    conversation: str | None
    tags: list[str]
    feedback_score: float | None = Field(description="The latest.")
    span_count: int


class TraceList(Page):
    traces: list[ListedTrace] = Field(description="Newest first.")


class FeedPage(Model):
    span_counts: dict[str, int] = Field(description="By trace id, oldest first.")
    cursor: str
    since_ns: int
    now_ns: int
    caught_up: bool = Field(description="Nothing that arrived before `until_ns` is left to list.")


class Copies(Model):
    datasets: dict[str, list[str]] = Field(description="The ids of the cases, by `name@version`.")
    runs: dict[str, list[str]] = Field(description="The ids of the cases, by run.")


class Deletion(Model):
    trace_ids: list[str]
    deleted: int = Field(description="How many of them had not been deleted before.")
    copies: Copies = Field(description="What still holds one of them.")
    warnings: list[str]


class PurgeProgress(Model):
    stage: Literal["summaries", "projector", "spans", "files", "done"]
    left: int = Field(0, description="Summaries, unprojected events, spans or old parts.")


class ImportedSpans(Model):
    new_spans: int = Field(description="Those that were stored already are left out.")
    deleted_spans: int = Field(description="Refused, since their traces were deleted for good.")
