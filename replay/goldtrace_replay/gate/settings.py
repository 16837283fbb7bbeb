"""The keys of a suite that say what the gate demands."""

import re
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    FiniteFloat,
    PlainSerializer,
    WithJsonSchema,
    model_validator,
)

from goldtrace_schemas.model import Model

MEASURES = ("latency", "cost")

_PERCENTAGE = r"\+?\s*([0-9]+(?:\.[0-9]+|,[0-9]{1,2})?)\s*[%％]"


def percent(fraction: float) -> str:
    return f"{round(fraction * 100, 6):g}%"


def _fraction(value: Any) -> float:
    if isinstance(value, str) and (match := re.fullmatch(_PERCENTAGE, value.strip())):
        return float(match[1].replace(",", ".")) / 100
    if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
        raise ValueError(f"{value!r} is not a percentage; write one such as 90%")
    if value > 1 or (value == 1 and isinstance(value, int)):
        raise ValueError(
            f"a bare {value:g} could mean {value:g}% or {percent(value)}; write it with a % sign"
        )
    return float(value)


def parse_share(value: Any) -> float:
    fraction = _fraction(value)
    if fraction > 1:
        raise ValueError(f"{value} is more than 100%")
    return fraction


def _number(value: Any) -> Any:
    """People think of a score from 0 to 1, such as recall, as a percentage too."""
    is_percentage = isinstance(value, str) and re.fullmatch(_PERCENTAGE, value.strip())
    return _fraction(value) if is_percentage else value


_AS_TEXT = PlainSerializer(percent)
_SCHEMA = WithJsonSchema(
    {
        "anyOf": [
            {"type": "string", "pattern": f"^{_PERCENTAGE}$"},
            {"type": "number", "minimum": 0, "maximum": 1},
        ]
    }
)
Percentage = Annotated[float, BeforeValidator(_fraction), _AS_TEXT, _SCHEMA]
Share = Annotated[float, BeforeValidator(parse_share), _AS_TEXT, _SCHEMA]
_PERCENT_TEXT = Annotated[str, Field(pattern=f"^{_PERCENTAGE}$")]
Mean = Annotated[
    FiniteFloat, BeforeValidator(_number, json_schema_input_type=float | _PERCENT_TEXT)
]
Switch = Annotated[bool, WithJsonSchema({"enum": [True, False, "on", "off"]})]


class RuleSettings(Model):
    min: Share | None = Field(None, description="The lowest pass rate, such as 90%.")
    max_drop: Share | None = Field(
        None, description="How many points the pass rate may fall below the baseline's."
    )
    min_mean: Mean | None = Field(
        None, description="For an evaluator that gives a number: the lowest mean, such as 0.8."
    )
    max_mean_drop: Mean | None = Field(
        None, ge=0, description="How far that mean may fall below the baseline's, such as 0.05."
    )
    max_increase: Percentage | None = Field(
        None, description="For latency and cost: how far above the baseline's they may be."
    )
    tag: str | None = Field(None, description="Apply the rule to the cases with this tag only.")
    blocking: bool | None = Field(None, description="false makes the rule warn only.")


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Rules = Annotated[
    list[RuleSettings],
    Field(min_length=1),
    BeforeValidator(_as_list, json_schema_input_type=RuleSettings | list[RuleSettings]),
]


class GateSettings(Model):
    gate: dict[str, Rules] | None = Field(
        None, description="Rules by evaluator name, and for latency and cost."
    )
    statistics: Switch = Field(True, description="off applies every threshold literally.")
    repeats: int | None = Field(
        None, ge=1, le=1000, description="Runs of each case. By default, enough for 100 in all."
    )
    recorded_allowance: Share = Field(
        0.05, description="How far a pass rate may fall below the recorded one under max_drop."
    )
    latency_slack_ms: FiniteFloat = Field(
        10, ge=0, description="A rise in latency smaller than this never counts."
    )

    @model_validator(mode="after")
    def _check_limits(self) -> Self:
        for name, rules in (self.gate or {}).items():
            for rule in rules:
                limits = rule.min, rule.max_drop, rule.min_mean, rule.max_mean_drop
                on_scores = any(limit is not None for limit in limits)
                on_amount = rule.max_increase is not None
                if name in MEASURES and (on_scores or not on_amount):
                    raise ValueError(f"gate.{name}: takes one limit, as in {{max_increase: 20%}}")
                if name not in MEASURES and (on_amount or not on_scores):
                    raise ValueError(
                        f"gate.{name}: an evaluator's rule limits its pass rate, "
                        "as in {min: 90%} or {max_drop: 0%}, or its mean, as in {min_mean: 0.8}"
                    )
        return self
