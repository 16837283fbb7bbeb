"""The keys that several evaluators share. Each evaluator's own are beside it, under `checks/`."""

from typing import Literal, Self

from pydantic import ConfigDict, Field, FiniteFloat, model_validator

from goldtrace_evaluators.fields import JmesPath, Match
from goldtrace_schemas.model import Model


class Settings(Model):
    model_config = ConfigDict(serialize_by_alias=True, coerce_numbers_to_str=True)


class Negatable(Settings):
    negated: bool = Field(False, alias="not", description="Pass when the check does not hold.")


class OnValue(Negatable):
    of: Literal["output", "input", "trace"] = Field("output", description="What the check reads.")
    path: JmesPath | None = Field(None, description="JMESPath to a part of it; default: all.")


class Numeric(Settings):
    threshold: FiniteFloat | None = Field(
        None, description="Pass a case at or above this number, in place of gating the mean."
    )


class Comparing(Settings):
    match: Match = Field("exact", description="How the value is compared with an accepted one.")
    ignore_case: bool = Field(False, description="Treat upper and lower case alike.")
    tolerance: FiniteFloat = Field(0, ge=0, description="How far numbers may differ.")

    @model_validator(mode="after")
    def _options_fit_the_match(self) -> Self:
        if self.tolerance and self.match != "exact":
            raise ValueError("tolerance works only with `match: exact`; remove one of them")
        if self.ignore_case and self.match == "loose_json":
            raise ValueError("ignore_case does not work with `match: loose_json`; remove it")
        return self
