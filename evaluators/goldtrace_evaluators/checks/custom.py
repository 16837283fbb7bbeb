"""The user's own functions and classes as evaluators."""

import inspect
import numbers
import threading
import traceback
from collections.abc import Awaitable, Callable
from concurrent.futures import Future, wait
from copy import deepcopy
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, JsonValue

from goldtrace_evaluators.check import Check, Context, Subject, UndecidedError, measured, scored
from goldtrace_evaluators.checks.golden import NO_EXPECTED, expected_answers
from goldtrace_evaluators.fields import (
    ImportPath,
    Seconds,
    Text,
)
from goldtrace_evaluators.registry import evaluator
from goldtrace_evaluators.settings import Numeric
from goldtrace_evaluators.untraced import untraced
from goldtrace_evaluators.user_code import load_object, source_fingerprint
from goldtrace_evaluators.values import is_number
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.score import Score

if TYPE_CHECKING:
    import asyncio

_ARGUMENTS: dict[str, Callable[[Subject], Any]] = {
    "input": lambda subject: subject.case.input,
    "output": lambda subject: subject.trace.output,
    "expected": lambda subject: next(iter(expected_answers(subject.case)), None),
    "case": lambda subject: subject.case,
    "trace": lambda subject: subject.trace,
}
_loop_lock = threading.Lock()


class PythonSettings(Numeric):
    """A function or class of your own decides."""

    type: Literal["python"]
    function: ImportPath = Field(description="module:name, imported from the suite's folder.")
    options: dict[str, JsonValue] = Field(
        default_factory=dict, description="The arguments that a class is built with."
    )
    version: Text | None = Field(None, description="Default: a hash of the function's source.")
    timeout: Seconds | None = Field(None, description="Seconds until it is unscored.")


@evaluator(PythonSettings)
class Python(Check[PythonSettings]):
    def __init__(self, settings: PythonSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._function = _callable(load_object(settings.function, context.base_dir), settings)
        self._names, required = _parameters(self._function, settings.function)
        self.needs_expected = "expected" in required
        self.may_read_expected = not {"expected", "case"}.isdisjoint(self._names)
        self.layer = "golden" if self.needs_expected else "rules"
        declared = settings.version or getattr(self._function, "version", None)
        self._version = (
            [settings.function.partition(":")[2], str(declared)]
            if declared
            else source_fingerprint(settings.function, context.base_dir)
        )

    def identity(self) -> dict[str, Any]:
        settings = self.settings
        identity = {"type": "python", "version": self._version, "threshold": settings.threshold}
        return identity | ({"options": settings.options} if settings.options else {})

    def skip_reason(self, case: Case) -> str | None:
        if self.needs_expected and not expected_answers(case):
            return NO_EXPECTED
        return None

    def score(self, subject: Subject) -> Score:
        timeout = self.settings.timeout
        if timeout is None:
            return self._call(subject)
        result: Future[Score] = Future()
        # A daemon thread, since a pool would wait for a stuck function when the process exits.
        threading.Thread(target=lambda: result.set_result(self._call(subject)), daemon=True).start()
        if not wait([result], timeout).done:
            raise UndecidedError(f"{self.settings.function} did not return within {timeout:g} s")
        return result.result()

    def _call(self, subject: Subject) -> Score:
        # Copies, so that a function which edits its arguments changes no other score.
        arguments = {name: deepcopy(_ARGUMENTS[name](subject)) for name in self._names}
        try:
            with untraced():
                result = self._function(**arguments)
                if inspect.isawaitable(result):
                    result = _await(result)
            return self._read(result)
        except AssertionError as error:
            return scored("fail", str(error) or traceback.extract_tb(error.__traceback__)[-1].line)
        except (Exception, SystemExit) as error:
            crash = f"{type(error).__name__}: {error}"
            return scored("unscored", f"{self.settings.function} raised {crash}")

    def _read(self, result: Any) -> Score:
        name = self.settings.function
        value, reason = result if isinstance(result, tuple) and len(result) == 2 else (result, None)
        reason = None if reason is None else str(reason)
        if getattr(value, "shape", None) == ():  # a NumPy scalar
            value = value.item()
        if value is None:
            return scored("skipped", reason or f"{name} returned None")
        if isinstance(value, bool):
            return scored("pass", reason) if value else scored("fail", reason or f"{name} said no")
        if not isinstance(value, numbers.Real) or not is_number(number := float(value)):
            wanted = "a bool, a (bool, reason) pair, a number or None"
            return scored("unscored", f"{name} returned {result!r}; it must return {wanted}")
        return measured(number, self.settings.threshold, reason)


def _callable(found: Any, settings: PythonSettings) -> Any:
    """Give a function as it is, and an instance of a class."""
    name = settings.function
    if not inspect.isclass(found):
        if settings.options:
            raise GoldtraceError(f"`options` go to a class's constructor, and {name} is no class")
        return found
    try:
        instance = found(**settings.options)
    except (Exception, SystemExit) as error:
        raise GoldtraceError(
            f"{name} could not be built from its `options` ({type(error).__name__}: {error})"
        ) from error
    if not callable(instance):
        raise GoldtraceError(f"{name} needs a method such as `def __call__(self, output)`")
    return instance


def _parameters(function: Any, reference: str) -> tuple[list[str], set[str]]:
    """The names to pass, and those among them that have no default."""
    offered = ", ".join(_ARGUMENTS)
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):
        raise GoldtraceError(f"{reference} must be a function taking any of {offered}") from None
    names: list[str] = []
    required: set[str] = set()
    for parameter in parameters:
        if parameter.kind is parameter.VAR_KEYWORD:
            return list(_ARGUMENTS), required
        has_default = parameter.default is not parameter.empty
        by_name = parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
        if by_name and parameter.name in _ARGUMENTS:
            names.append(parameter.name)
            required |= set() if has_default else {parameter.name}
        elif not has_default and parameter.kind is not parameter.VAR_POSITIONAL:
            raise GoldtraceError(
                f"{reference} takes `{parameter.name}`, which cannot be supplied; "
                f"an evaluator takes, by name, any of {offered}"
            )
    return names, required


def _await(result: Awaitable[Any]) -> Any:
    import asyncio

    async def finish() -> Any:
        try:
            return await result
        except SystemExit as error:  # it would stop the loop that other calls share
            raise RuntimeError(f"exit({error.code})") from error

    with _loop_lock:
        loop = _shared_loop()
    return asyncio.run_coroutine_threadsafe(finish(), loop).result()


@cache
def _shared_loop() -> "asyncio.AbstractEventLoop":
    """One loop for all, since an async client kept in a module is bound to its first loop."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="goldtrace-evaluators", daemon=True).start()
    return loop
