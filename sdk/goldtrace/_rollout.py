"""`Rollout`: one callable that routes each request to the baseline or the candidate."""

import functools
import inspect
import re
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import aclosing, closing
from types import MethodType
from typing import Any, Generic, ParamSpec, TypeVar, cast

from goldtrace._assignment import Assignment
from goldtrace._decorators import NAME, VERSION, workflow
from goldtrace._parameters import name_of
from goldtrace._rollout_state import RolloutState, Routing
from goldtrace._spans import logger, warn_once
from goldtrace_schemas.attributes import ROLLOUT_NAME_PATTERN

P = ParamSpec("P")
R = TypeVar("R")


class Rollout(Generic[P, R]):
    """Called like either arm. It serves the baseline until `goldtrace canary start NAME`.

    `key` keeps a user on one arm: a parameter's name, or a function of the same arguments.
    `fallback` retries on the baseline when the candidate raises. Leave it off unless the
    candidate cannot have written anything by then.
    """

    def __init__(
        self,
        name: str,
        *,
        baseline: Callable[P, R],
        candidate: Callable[P, R],
        key: str | Callable[P, object] | None = None,
        fallback: bool = False,
    ) -> None:
        if not re.fullmatch(ROLLOUT_NAME_PATTERN, name):
            raise ValueError(f"A rollout's name takes letters, digits, _ . and -, unlike {name!r}.")
        if _kind(baseline) is not _kind(candidate):
            raise TypeError(
                "Both arms must be of one kind: plain, async, or a generator of either."
            )
        functools.update_wrapper(self, baseline, updated=())
        self.__class__ = _kind(baseline)
        self._name = name
        self._baseline, self._candidate = (
            arm if hasattr(arm, NAME) else workflow(arm, name=name)
            for arm in cast(list[Callable[..., Any]], [baseline, candidate])
        )
        self._key = _by_parameter(baseline, key) if isinstance(key, str) else key
        self._fallback = fallback
        self._state = RolloutState(name, getattr(self._candidate, NAME), _identity(candidate))

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        assignment, arm = self._assign(args, kwargs)
        try:
            with assignment.marking():
                return cast(R, arm(*args, **kwargs))
        except Exception:
            if not self._falls_back(assignment):
                raise
        return cast(R, self._baseline(*args, **kwargs))

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def _assign(self, args: Any, kwargs: Any) -> tuple[Assignment, Callable[..., Any]]:
        routing, key = self._state.current(), None
        if routing.canary and self._key:
            try:
                found = self._key(*args, **kwargs)
                key = None if found is None else str(found)
            except Exception as fault:
                warn_once("A rollout's key failed, so the baseline served the request: %r", fault)
                routing = Routing()
        assignment = Assignment(self._name, routing, key)
        return assignment, self._candidate if assignment.to_candidate else self._baseline

    def _falls_back(self, assignment: Assignment) -> bool:
        return self._fallback and assignment.to_candidate


# Frameworks look at `__call__` to tell how a handler must be run, hence a class for each kind.
class _AsyncRollout(Rollout[..., Any]):
    async def __call__(self, *args: Any, **kwargs: Any) -> Any:
        assignment, arm = self._assign(args, kwargs)
        try:
            with assignment.marking():
                return await arm(*args, **kwargs)
        except Exception:
            if not self._falls_back(assignment):
                raise
        return await self._baseline(*args, **kwargs)


class _StreamRollout(Rollout[..., Any]):
    """A stream's trace starts with its first item, and after that it is too late to fall back."""

    def __call__(self, *args: Any, **kwargs: Any) -> Generator[Any, None, Any]:
        assignment, arm = self._assign(args, kwargs)
        stream, first = arm(*args, **kwargs), []
        try:
            with assignment.marking():
                first = [next(stream)]
        except StopIteration as stop:
            return stop.value
        except Exception:
            if not self._falls_back(assignment):
                raise
            stream = self._baseline(*args, **kwargs)
        with closing(stream):
            yield from first
            return (yield from stream)


class _AsyncStreamRollout(Rollout[..., Any]):
    async def __call__(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        assignment, arm = self._assign(args, kwargs)
        stream, first = arm(*args, **kwargs), []
        try:
            with assignment.marking():
                first = [await anext(stream)]
        except StopAsyncIteration:
            return
        except Exception:
            if not self._falls_back(assignment):
                raise
            stream = self._baseline(*args, **kwargs)
        async with aclosing(stream):
            for item in first:
                yield item
            async for item in stream:
                yield item


def _kind(arm: Callable[..., Any]) -> Any:
    for function in (arm, type(arm).__call__):
        if inspect.iscoroutinefunction(function):
            return _AsyncRollout
        if inspect.isgeneratorfunction(function):
            return _StreamRollout
        if inspect.isasyncgenfunction(function):
            return _AsyncStreamRollout
    return Rollout


def _identity(candidate: Callable[..., Any]) -> str:
    """What a canary is started for, so that its promotion never carries over to the next one."""
    declared: str | None = getattr(candidate, VERSION, None)
    if declared:
        return declared
    function = getattr(candidate, "func", candidate)  # functools.partial
    named = f"{getattr(function, '__module__', '')}:{name_of(candidate)}"
    logger.warning(
        "The candidate %s has no version, so once it is promoted, later code under that name gets "
        "all traffic with no canary. Give it @goldtrace.workflow(version=...).",
        named,
    )
    return named


def _by_parameter(function: Callable[..., Any], parameter: str) -> Callable[..., object]:
    signature = inspect.signature(function)
    if parameter not in signature.parameters:
        raise TypeError(
            f"{name_of(function)} has no parameter named {parameter} to use as the key."
        )
    return lambda *args, **kwargs: signature.bind(*args, **kwargs).arguments.get(parameter)
