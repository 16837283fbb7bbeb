"""What a suite may say under `evaluators:`, and what a case may say under `checks`."""

from typing import Annotated, Literal, Self, TypeAlias, get_args

from pydantic import (
    ConfigDict,
    Field,
    FiniteFloat,
    JsonValue,
    model_validator,
)

from goldtrace_evaluators.fields import (
    Criterion,
    ImportPath,
    JmesPath,
    JmesPaths,
    Kinds,
    Match,
    Pattern,
    PerMinute,
    Seconds,
    Text,
)
from goldtrace_evaluators.model_access import ModelAccess
from goldtrace_schemas.model import Model


class Settings(Model):
    model_config = ConfigDict(serialize_by_alias=True, coerce_numbers_to_str=True)


class Negatable(Settings):
    negated: bool = Field(False, alias="not", description="Pass when the check does not hold.")


class OnValue(Negatable):
    of: Literal["output", "input", "trace"] = Field("output", description="What the check reads.")
    path: JmesPath | None = Field(None, description="JMESPath to a part of it; default: all.")


class Bounds(OnValue):
    min: FiniteFloat | None = Field(None, description="Lowest allowed, inclusive.")
    max: FiniteFloat | None = Field(None, description="Highest allowed, inclusive.")

    @model_validator(mode="after")
    def _has_bounds(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max; swap them")
        return self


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


class JsonSettings(OnValue):
    """The output is JSON."""

    type: Literal["json"]
    embedded: bool = Field(False, description="Accept an object or array amid other text.")


class JsonSchemaSettings(OnValue):
    """The output is JSON that fits a schema."""

    type: Literal["json_schema"]
    json_schema: str | dict[str, JsonValue] = Field(
        alias="schema", description="A JSON or YAML file beside the suite, or the schema itself."
    )
    embedded: bool = Field(False, description="Accept an object or array amid other text.")


class PydanticSettings(OnValue):
    """The output is JSON that a pydantic model accepts."""

    type: Literal["pydantic"]
    model: ImportPath = Field(description="module:Class, imported from the suite's folder.")


class RangeSettings(Bounds):
    """A number lies between bounds."""

    type: Literal["range"]


class LengthSettings(Bounds):
    """A text's or list's length lies between bounds."""

    type: Literal["length"]
    unit: Literal["characters", "words"] = Field("characters", description="Lists count items.")


class OneOfSettings(OnValue, Comparing):
    """A value is one of those listed."""

    type: Literal["one_of"]
    values: list[JsonValue] = Field(min_length=1, description="The accepted values.")


class RegexSettings(OnValue):
    """A regular expression is found in the text."""

    type: Literal["regex"]
    pattern: Pattern = Field(description="Searched anywhere; anchor it with ^ and $.")
    ignore_case: bool = Field(False, description="Treat upper and lower case alike.")


class ContainsSettings(OnValue):
    """The text contains given texts."""

    type: Literal["contains"]
    value: Text | None = Field(None, description="A text that must appear.")
    any: list[Text] | None = Field(None, min_length=1, description="At least one must appear.")
    all: list[Text] | None = Field(None, min_length=1, description="Every one must appear.")
    ignore_case: bool = Field(False, description="Treat upper and lower case alike.")

    @model_validator(mode="after")
    def _has_one_list(self) -> Self:
        if [self.value, self.any, self.all].count(None) != 2:
            raise ValueError("give exactly one of value, any and all")
        return self


class ToolCalledSettings(Negatable):
    """The workflow called a tool or retriever."""

    type: Literal["tool_called"]
    name: Text = Field(description="The tool's name.")
    arguments: JsonValue = Field(None, description="Arguments that the call must include.")
    requested: bool = Field(False, description="Read what the model asked for, not what ran.")


class EqualsSettings(Comparing):
    """The output matches the case's `expected`, or one of its `expected_any`."""

    type: Literal["equals"]
    path: JmesPaths | None = Field(None, description="JMESPath, or a list; default: all of it.")


class PythonSettings(Settings):
    """A function of your own decides."""

    type: Literal["python"]
    function: ImportPath = Field(description="module:function, imported from the suite's folder.")
    threshold: FiniteFloat | None = Field(None, description="The lowest number that passes.")
    version: Text | None = Field(None, description="Default: a hash of the function's source.")
    timeout: Seconds | None = Field(None, description="Seconds until it is unscored.")


class LanguageSettings(OnValue):
    """The text is in a given language, or in the input's."""

    type: Literal["language"]
    language: Text = Field("input", description="A code such as en, vi or zh, or `input`.")
    input_path: JmesPath | None = Field(None, description="The part of the input to go by.")


class MentionsSettings(OnValue):
    """The text holds an email address, phone number, URL, id or number."""

    type: Literal["mentions"]
    kinds: Kinds = Field(min_length=1, description="Any one of these is enough.")


class GroundedSettings(Settings):
    """The output invents nothing that the input, tool results and retrieved text lack."""

    type: Literal["grounded"]
    path: JmesPath | None = Field(None, description="The part to search for kinds; default: all.")
    kinds: Kinds = Field(["email", "phone", "url", "id"], description="What to look for.")
    fields: JmesPaths = Field([], description="Output fields whose values need a source too.")

    @model_validator(mode="after")
    def _checks_something(self) -> Self:
        if not self.kinds and not self.fields:
            raise ValueError("nothing would be checked; give kinds or fields")
        return self


_Rules: TypeAlias = (
    RangeSettings
    | LengthSettings
    | OneOfSettings
    | RegexSettings
    | ContainsSettings
    | LanguageSettings
    | MentionsSettings
    | ToolCalledSettings
    | JsonSettings
    | JsonSchemaSettings
)


class ConditionSettings(Settings):
    """One rule must hold whenever another does."""

    type: Literal["condition"]
    premise: _Rules = Field(alias="if", discriminator="type", description="When `then` applies.")
    then: _Rules = Field(discriminator="type", description="What must hold.")


class Question(Negatable):
    """A model grades the output."""

    type: Literal["judge"]
    criterion: Criterion | None = Field(None, description="A built-in question.")
    rubric: Text | None = Field(None, description="What a passing output does, in your words.")
    path: JmesPath | None = Field(None, description="The part of the output to show the judge.")

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if not self.criterion and not self.rubric:
            raise ValueError(f"give a rubric, or a criterion: {', '.join(get_args(Criterion))}")
        return self


class Endpoint(ModelAccess, Settings):
    model: Text | None = Field(None, description="The judge's model.")
    max_tokens: int = Field(500, gt=0, description="Cap on the judge's reply.")
    timeout: Seconds = Field(60, description="Seconds to wait for one reply.")
    rate_limit: PerMinute | None = Field(None, description="Judge requests a minute.")


class JudgeSettings(Question, Endpoint):
    """A model grades the output."""

    model: Text = Field(description="The judge's model.")


class ExpectedBehaviorSettings(Endpoint):
    """A model decides whether the run did what the case's `expected_behavior` says."""

    type: Literal["expected_behavior"]
    model: Text = Field(description="The judge's model.")


class CaseChecksSettings(Endpoint):
    """Every check that the case itself carries passes. Only their rubrics need a model."""

    type: Literal["case_checks"]


_Declared: TypeAlias = EqualsSettings | GroundedSettings | ConditionSettings

EvaluatorSettings: TypeAlias = Annotated[
    _Rules
    | _Declared
    | PydanticSettings
    | PythonSettings
    | JudgeSettings
    | ExpectedBehaviorSettings
    | CaseChecksSettings,
    Field(discriminator="type"),
]

# Cases come from data files, so nothing here names code or an endpoint.
CaseCheckSettings: TypeAlias = Annotated[_Rules | _Declared | Question, Field(discriminator="type")]
