"""What the whole dataset's recordings say about one tool that reads."""

import functools
import inspect
import threading
from contextvars import ContextVar
from enum import Enum
from typing import Any, Literal, get_args, get_origin

from goldtrace_replay.worker import identity
from goldtrace_replay.worker.matching import Arguments, shape_of, whole_numbers_as_integers
from goldtrace_replay.worker.messages import CaseReads, RecordedCall
from goldtrace_replay.worker.rewording import Vocabulary, is_query_name
from goldtrace_replay.worker.sdk import MarkedFunction
from goldtrace_schemas.canonical import canonical_json


def own_reads(step: MarkedFunction, by_case: list[CaseReads]) -> list[tuple[int, RecordedCall]]:
    """List a tool's recorded calls that have arguments, each with its position in `by_case`."""
    calls = [(at, call) for at, case in enumerate(by_case) for call in case.calls]
    own = set(map(id, identity.own_calls(step, [call for _, call in calls])))
    return [(at, call) for at, call in calls if id(call) in own and call.arguments is not None]


class DatasetReads:
    """Built on a tool's first miss, in time proportional to its recorded calls."""

    def __init__(self, step: MarkedFunction, by_case: list[CaseReads]) -> None:
        self._step = step
        self._shape = shape = shape_of(step.function)
        self._calls = [
            (number, call, shape.compared(shape.recorded_arguments(call)))
            for number, call in own_reads(step, by_case)
        ]
        self._vocabulary = functools.cache(self._read_queries)

    def shared(self, arguments: Arguments) -> RecordedCall | None:
        """Find another case's recording of this very call, if it can be trusted here too."""
        if self._step.ignored or arguments == self._shape.compared({}):
            return None  # something that no recording shows decides the result
        return self._by_arguments.get(canonical_json(arguments))

    @functools.cached_property
    def _by_arguments(self) -> dict[str, RecordedCall]:
        """Empty for a tool whose result depends on more than its arguments."""
        first: dict[str, tuple[int, RecordedCall]] = {}
        confirmed = False  # two cases got the same result from one call
        for number, call, arguments in self._calls:
            case, earlier = first.setdefault(canonical_json(arguments), (number, call))
            if earlier is not call and _outcome(earlier) != _outcome(call):
                return {}
            confirmed |= case != number and bool(call.result)
        if not confirmed and _reads_context(self._step):
            return {}
        return {key: call for key, (_, call) in first.items()}

    def is_reworded(self, recorded: Arguments, arguments: Arguments) -> bool:
        """Say whether two calls differ in nothing but the wording of their queries."""
        return recorded.keys() == arguments.keys() and all(
            canonical_json(old) == canonical_json(arguments[name])
            if not (isinstance(old, str) and isinstance(arguments[name], str))
            else old == arguments[name] or self._is_same_query(name, old, arguments[name])
            for name, old in recorded.items()
        )

    def _is_same_query(self, name: str, recorded: str, text: str) -> bool:
        vocabulary = self._vocabulary(name)
        return vocabulary is not None and vocabulary.is_rewording(recorded, text)

    def _read_queries(self, name: str) -> Vocabulary | None:
        """Give None for an argument that is not a query."""
        shape = self._shape
        retrieves_by_it = self._step.kind == "retriever" and shape.names == [name]
        if not (retrieves_by_it or is_query_name(name)):
            return None
        if name in shape.names and _is_choice(shape.annotation(name)):
            return None
        values = (arguments.get(name) for _, _, arguments in self._calls)
        return Vocabulary(value for value in values if isinstance(value, str))


def _outcome(call: RecordedCall) -> str:
    return canonical_json([whole_numbers_as_integers(call.result), call.error])


def _is_choice(annotation: Any) -> bool:
    if get_origin(annotation) is Literal:
        return True
    if isinstance(annotation, type) and not get_args(annotation):
        return issubclass(annotation, Enum)
    return any(map(_is_choice, get_args(annotation)))


def _reads_context(step: MarkedFunction) -> bool:
    """Say whether a tool may know its customer from a closure or a context variable."""
    function = inspect.unwrap(step.function)
    code, scope = getattr(function, "__code__", None), getattr(function, "__globals__", {})
    return code is not None and (
        bool(code.co_freevars)
        or any(isinstance(scope.get(name), ContextVar | threading.local) for name in code.co_names)
    )
