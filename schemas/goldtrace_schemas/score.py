"""What an evaluator said of one output."""

from typing import Literal

from pydantic import Field

from goldtrace_schemas.model import Model

Layer = Literal["format", "rules", "golden", "judge"]

# unscored: the check applies but could not be made. skipped: it does not apply to this case.
ScoreStatus = Literal["pass", "fail", "unscored", "skipped"]


class Score(Model):
    status: ScoreStatus
    reason: str | None = None
    value: float | None = None  # from an evaluator that gives a number
    # The ways in which it failed, such as `missing` and `extra`, which the gate tests apart.
    failures: list[str] = Field(default_factory=list)
    # A hash of all that a judge saw: scores that share it are one observation.
    judged: str | None = None
    raw_reply: str | None = None
    cost_usd: float | None = None


class EvaluatorInfo(Model):
    type: str
    layer: Layer
    version: str  # changes whenever the evaluator could score differently
    needs_expected: bool = False  # reads what a case expects, so it cannot score live traffic
