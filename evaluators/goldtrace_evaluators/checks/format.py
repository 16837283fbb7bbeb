"""The first layer: is the output JSON, and of the right shape?"""

import math
from abc import abstractmethod
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, Field, JsonValue, ValidationError

from goldtrace_evaluators.check import Context, Finding, ValueRule
from goldtrace_evaluators.fields import (
    ImportPath,
)
from goldtrace_evaluators.registry import evaluator
from goldtrace_evaluators.settings import OnValue
from goldtrace_evaluators.user_code import load_object, source_fingerprint
from goldtrace_evaluators.values import as_json, embedded_json, leaves, parse_json, shorten, show
from goldtrace_schemas.errors import GoldtraceError, describe_invalid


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


F = TypeVar("F", bound=JsonSettings | JsonSchemaSettings | PydanticSettings)


class Format(ValueRule[F]):
    layer = "format"

    def __init__(self, settings: F, context: Context) -> None:
        super().__init__(settings, context)
        self._embedded = not isinstance(settings, PydanticSettings) and settings.embedded

    @abstractmethod
    def flaw(self, value: Any) -> str | None:
        """What is wrong with a parsed value."""

    def test(self, value: Any) -> Finding:
        if not isinstance(value, str):
            flaw = _non_json_number(value) or self.flaw(value)
        elif self._embedded:
            flaws = [self.flaw(found) for found in embedded_json(value)]
            flaw = None if None in flaws else next(iter(flaws), "holds no JSON object or array")
        else:
            flaw = self._flaw_of_text(value)
        return Finding(flaw is None, f"{self.label} {flaw or 'has this format'}")

    def _flaw_of_text(self, text: str) -> str | None:
        try:
            value = parse_json(text)
        except ValueError as error:
            if text.lstrip().startswith("```"):
                return "is not JSON: it is wrapped in a code fence"
            return f"is not JSON ({error}): {show(text)}"
        return self.flaw(value)


def _non_json_number(value: Any) -> str | None:
    for leaf in leaves(value):
        if isinstance(leaf, float) and not math.isfinite(leaf):
            return f"holds {leaf}, which is not a JSON number"
    return None


@evaluator(JsonSettings)
class Json(Format[JsonSettings]):
    in_cases = True
    instant = True

    def test(self, value: Any) -> Finding:
        return Finding(False, f"{self.label} is empty") if value is None else super().test(value)

    def flaw(self, value: Any) -> str | None:
        return None


class Shape(Format[F]):
    def _flaw_of_text(self, text: str) -> str | None:
        """Plain text fits a schema that asks for a string."""
        flaw = super()._flaw_of_text(text)
        return flaw and (None if self.wants_text() and self.flaw(text) is None else flaw)

    def wants_text(self) -> bool:
        return self.settings.path is not None


@evaluator(JsonSchemaSettings)
class JsonSchema(Shape[JsonSchemaSettings]):
    in_cases = True
    instant = True

    def __init__(self, settings: JsonSchemaSettings, context: Context) -> None:
        from goldtrace_evaluators.schema_files import load_schema

        super().__init__(settings, context)
        self._schema = load_schema(
            settings.json_schema, None if context.from_case else context.base_dir
        )

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"schema": self._schema.documents}

    def wants_text(self) -> bool:
        return super().wants_text() or self._schema.documents[0].get("type") == "string"

    def flaw(self, value: Any) -> str | None:
        error = self._schema.best_error(value)
        if error is None:
            return None
        place = error.json_path.removeprefix("$").removeprefix(".")
        return f"breaks the schema{f' at {place}' if place else ''}: {shorten(error.message, 300)}"


@evaluator(PydanticSettings)
class Pydantic(Shape[PydanticSettings]):
    def __init__(self, settings: PydanticSettings, context: Context) -> None:
        super().__init__(settings, context)
        model = load_object(settings.model, context.base_dir)
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise GoldtraceError(
                f"{settings.model} is not a pydantic model; name a subclass of BaseModel"
            )
        self._model = model
        self._source = source_fingerprint(settings.model, context.base_dir)

    def identity(self) -> dict[str, Any]:
        return super().identity() | {"model": self._source}

    def flaw(self, value: Any) -> str | None:
        try:
            self._model.model_validate_json(as_json(value))
        except ValidationError as error:
            return f"does not fit {self._model.__name__}: {describe_invalid(error)}"
        return None
