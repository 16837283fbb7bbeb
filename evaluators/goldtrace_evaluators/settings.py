"""What a suite may say under `evaluators:`, and what a case may say under `checks`."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    JsonValue,
    model_validator,
)

from goldtrace_evaluators.paths import compile_path
from goldtrace_schemas.model import Model


def _valid_path(path: str) -> str:
    compile_path(path)
    return path


def _valid_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"{pattern!r} is not a regular expression ({error}); "
            "put a backslash before special characters, or use `contains` for plain text"
        ) from None
    return pattern


def _valid_import(reference: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", reference):
        raise ValueError(f"{reference!r} must look like module:name, as in checks:is_polite")
    return reference


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


JmesPath = Annotated[str, AfterValidator(_valid_path)]
JmesPaths = Annotated[
    list[JmesPath], BeforeValidator(_listed, json_schema_input_type=str | list[str])
]
ImportPath = Annotated[str, AfterValidator(_valid_import)]
Text = Annotated[str, Field(min_length=1)]
Kind = Literal["email", "phone", "url", "id"]
Match = Literal["exact", "text", "starts_with", "contains", "fuzzy", "loose_json"]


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
    pattern: Annotated[Text, AfterValidator(_valid_pattern)] = Field(
        description="Searched anywhere; anchor it with ^ and $."
    )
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
    timeout: FiniteFloat | None = Field(None, gt=0, description="Seconds until it is unscored.")


EvaluatorSettings = Annotated[
    JsonSettings
    | JsonSchemaSettings
    | PydanticSettings
    | RangeSettings
    | LengthSettings
    | OneOfSettings
    | RegexSettings
    | ContainsSettings
    | ToolCalledSettings
    | EqualsSettings
    | PythonSettings,
    Field(discriminator="type"),
]
