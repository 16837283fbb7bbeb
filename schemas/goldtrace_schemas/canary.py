"""Where a canary stands."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from goldtrace_schemas.model import Model

CanaryState = Literal["running", "promoted", "rolled_back"]

SHARES = (0.05, 0.25, 0.5, 1.0)


class ArmFigures(Model):
    observations: int = 0  # requests, or users under sticky routing
    errors: int = 0
    negative_feedback: int = 0
    with_feedback: int | None = Field(default=None, description="Null if release 0.1 counted.")
    failed_checks: int = 0
    median_latency_ms: float | None = None
    p95_latency_ms: float | None = None
    mean_cost: float | None = Field(default=None, description="Of those whose cost is known.")
    unknown_cost: int = 0


class EvidencePoint(Model):
    """Each figure is a share of the way to its threshold, on a logarithmic scale: 1 is there."""

    observations: int
    at: datetime
    share: float
    harm: dict[str, float] = Field(description="Towards rolling back, by metric.")
    safety: dict[str, float] = Field(description="Towards the next step, by metric.")


class Evidence(Model):
    baseline: ArmFigures = Field(default_factory=ArmFigures)
    candidate: ArmFigures = Field(default_factory=ArmFigures)
    cost_unit: Literal["usd", "tokens"] = "usd"
    sticky: bool = False
    since: datetime | None = Field(default=None, description="Of the first request counted.")
    until: datetime | None = Field(default=None, description="Of the last request counted.")
    one_in: int = Field(default=1, description="Above 1, the counts are those of a sample.")
    checked: bool = Field(default=False, description="Whether a shadow checked any request.")
    waiting: int = Field(default=0, description="Assigned, and neither finished nor timed out.")
    still_needed: int | None = Field(
        default=None, description="About how many more observations an equal candidate needs."
    )
    history: list[EvidencePoint] = Field(default_factory=list)


class Transition(Model):
    at: datetime
    state: CanaryState
    share: float
    reason: str
    actor: str


class CanaryStatus(Model):
    name: str
    id: str
    version: str | None = Field(description="The candidate's; null until an app has named one.")
    state: CanaryState
    share: float
    run_id: str | None
    forced: bool
    summary: str
    transitions: list[Transition]
    evidence: Evidence
    counting: bool = Field(default=False, description="Whether requests may still be added.")
    rejection: str | None = Field(
        default=None, description="Who has rejected which outputs of the run that it started on."
    )
