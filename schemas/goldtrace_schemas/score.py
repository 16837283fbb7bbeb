"""What an evaluator said of one output."""

from typing import Any, Literal

from pydantic import Field

from goldtrace_schemas.model import Model

Layer = Literal["format", "rules", "golden", "judge"]

# unscored: the check applies but could not be made. skipped: it does not apply to this case.
ScoreStatus = Literal["pass", "fail", "unscored", "skipped"]


class CallPair(Model):
    """An approved call beside the new call that stands for it. Either may be absent."""

    tool: str
    status: Literal["same", "differs", "missing", "extra", "out_of_order"] = "same"
    approved: Any = None  # the arguments, which a frozen baseline does not keep
    actual: Any = None
    # An argument is named by its dotted path, without list positions.
    differs: list[str] = Field(default_factory=list)
    first_difference: list[str | int] = Field(default_factory=list)  # keys and list positions
    left_out: list[str] = Field(default_factory=list)  # generated anew in each run
    # A digest of each value that no input or read held, which shows whether it ever repeats.
    unsourced: dict[str, str] = Field(default_factory=dict)


class Score(Model):
    status: ScoreStatus
    reason: str | None = None
    # A number, for which higher is better. Its status is `pass`, and the gate decides on the mean.
    value: float | None = None
    # The ways in which it failed, such as `missing` and `extra`, which the gate tests apart.
    failures: list[str] = Field(default_factory=list)
    calls: list[CallPair] = Field(default_factory=list)  # from an evaluator of actions
    # A hash of all that a judge saw: scores that share it are one observation.
    judged: str | None = None
    raw_reply: str | None = None
    cost_usd: float | None = None


class Share(Model):
    agreed: int
    compared: int


class Agreement(Model):
    """How often the calls of a tool, or one argument of them, were as approved."""

    evaluator: str
    tool: str
    argument: str | None = None  # None for whole calls, with the missing and extra ones
    left_out: bool = False  # Its value is generated anew in each run.
    candidate: Share | None = None
    baseline: Share | None = None


class EvaluatorInfo(Model):
    type: str
    layer: Layer
    version: str  # changes whenever the evaluator could score differently
    needs_expected: bool = False  # reads what a case expects, so it cannot score live traffic
    by_default: bool = False  # The suite does not name it.
    idle: bool = False  # It expects nothing of these cases, and only watches for a first write.
    numeric: bool = False  # It gives a number. A user's function shows that only when it runs.
    pairwise: bool = False  # It scores the candidate's output against the baseline's.
