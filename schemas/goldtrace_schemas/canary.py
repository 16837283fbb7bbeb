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
    failed_checks: int = 0
    median_latency_ms: float | None = None
    p95_latency_ms: float | None = None
    mean_cost: float | None = None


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
