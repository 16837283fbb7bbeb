"""`@workflow`, `@tool` and `@retriever`, each usable bare or with options."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar, overload

from goldtrace import _interception
from goldtrace._calls import Traced
from goldtrace._parameters import IGNORED, Parameters, name_of
from goldtrace._source import path_of, source_hash
from goldtrace._wrappers import wrap
from goldtrace_schemas import attributes as names

F = TypeVar("F", bound=Callable[..., Any])

# Set on a workflow that declares a version, so that replay can name it before any call.
VERSION = "_goldtrace_version"
# Set on every decorated function: the name that its spans carry.
NAME = "_goldtrace_name"


@overload
def workflow(
    function: F,
    /,
    *,
    name: str | None = ...,
    version: str | None = ...,
    ignore: Iterable[str] = ...,
) -> F: ...
@overload
def workflow(
    *, name: str | None = ..., version: str | None = ..., ignore: Iterable[str] = ...
) -> Callable[[F], F]: ...
def workflow(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    version: str | None = None,
    ignore: Iterable[str] = (),
) -> Any:
    """Record each call as one trace. Parameters named in `ignore` are left out of its input."""
    marks = {} if version is None else {names.VERSION: str(version)}
    return _decorate(function, "workflow", name, ignore, marks)


@overload
def tool(
    function: F, /, *, name: str | None = ..., writes: bool = ..., ignore: Iterable[str] = ...
) -> F: ...
@overload
def tool(
    *, name: str | None = ..., writes: bool = ..., ignore: Iterable[str] = ...
) -> Callable[[F], F]: ...
def tool(
    function: Any = None,
    /,
    *,
    name: str | None = None,
    writes: bool = False,
    ignore: Iterable[str] = (),
) -> Any:
    """Record each call, for replay to answer from. With `writes`, replay never runs it."""
    return _decorate(function, "tool", name, ignore, {names.WRITES: True} if writes else {})


@overload
def retriever(function: F, /, *, name: str | None = ..., ignore: Iterable[str] = ...) -> F: ...
@overload
def retriever(*, name: str | None = ..., ignore: Iterable[str] = ...) -> Callable[[F], F]: ...
def retriever(
    function: Any = None, /, *, name: str | None = None, ignore: Iterable[str] = ()
) -> Any:
    """A tool whose result is the documents that the model is given as context."""
    return _decorate(function, "retriever", name, ignore, {})


def _decorate(
    function: Any,
    kind: Literal["workflow", "tool", "retriever"],
    name: str | None,
    ignore: Iterable[str],
    marks: dict[str, Any],
) -> Any:
    ignored = [ignore] if isinstance(ignore, str) else list(ignore)
    if function is None:
        return lambda function: _decorate(function, kind, name, ignored, marks)
    if isinstance(function, (staticmethod, classmethod)):
        return type(function)(_decorate(function.__func__, kind, name, ignored, marks))
    if not callable(function):
        raise TypeError(f'@{kind} takes options by keyword, as in @{kind}(name="...").')
    name = name or name_of(function)
    parameters = Parameters(function, ignored)
    unknown = [given for given in ignored if given not in parameters.signature.parameters]
    if unknown and not parameters.keywords:
        # Refused when the function is defined, or a misspelling would record what was to stay out.
        raise TypeError(f"{name} has no parameter named {', '.join(unknown)} to ignore.")
    attributes = {names.KIND: kind, **marks}
    step = None
    if kind != "workflow":
        writes, path = names.WRITES in marks, path_of(function)
        step = _interception.MarkedFunction(
            name, kind, writes, function, source_hash(function), path, parameters.ignored
        )
        _interception.steps[name] = _interception.namesakes.setdefault(name, {})[path] = step
        attributes[names.FUNCTION] = path
        if step.source_hash:
            attributes[names.SOURCE_HASH] = step.source_hash
    wrapper = wrap(Traced(function, name, parameters, attributes, step))
    functools.update_wrapper(wrapper, function)
    setattr(wrapper, NAME, name)
    setattr(wrapper, IGNORED, parameters.ignored)
    if names.VERSION in marks:
        setattr(wrapper, VERSION, marks[names.VERSION])
    return wrapper
