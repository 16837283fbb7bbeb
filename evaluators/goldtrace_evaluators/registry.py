"""Which check scores each `type` of evaluator. Every module under `checks/` registers its own."""

import importlib
import operator
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from functools import cache, reduce
from typing import Annotated, Any, TypeVar, get_args

from pydantic import Field, GetCoreSchemaHandler, GetPydanticSchema

from goldtrace_evaluators.check import Check, Context
from goldtrace_evaluators.settings import Settings

C = TypeVar("C", bound=type[Check[Any]])

_registered: dict[type[Settings], type[Check[Any]]] = {}


def evaluator(settings: type[Settings]) -> Callable[[C], C]:
    """Register a check. Its settings have a `type: Literal[...]`, by which a suite asks for it."""

    def register(check: C) -> C:
        _registered[settings] = check
        return check

    return register


@cache
def evaluators() -> Mapping[type[Settings], type[Check[Any]]]:
    """Map the settings of every built-in evaluator to its check, in the order of their types."""
    checks = importlib.import_module(f"{__package__}.checks")
    for module in pkgutil.iter_modules(checks.__path__, f"{checks.__name__}."):
        importlib.import_module(module.name)
    return {settings: _registered[settings] for settings in sorted(_registered, key=type_name)}


def type_name(settings: type[Settings]) -> str:
    return str(get_args(settings.model_fields["type"].annotation)[0])


def any_settings(choices: Callable[[], Iterable[type[Settings]]]) -> GetPydanticSchema:
    """Annotate a field that takes any of these settings, told apart by `type`.

    Models are built on first use, and only then are the choices listed. So a check may hold others.
    """

    def schema(source: Any, handler: GetCoreSchemaHandler) -> Any:
        union = reduce(operator.or_, choices())
        return handler.generate_schema(Annotated[union, Field(discriminator="type")])

    return GetPydanticSchema(schema)


# What a suite may say under `evaluators:`.
EvaluatorSettings = Annotated[Settings, any_settings(evaluators)]


def build_check(settings: Settings, context: Context) -> Check[Any]:
    return _registered[type(settings)](settings, context)
