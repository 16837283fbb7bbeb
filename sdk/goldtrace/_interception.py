"""The seam through which a replay worker answers tools and retrievers in their place."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, Protocol


@dataclass(frozen=True)
class MarkedFunction:
    """A function marked with `@tool` or `@retriever`."""

    name: str
    kind: Literal["tool", "retriever"]
    writes: bool
    function: Callable[..., Any]
    source_hash: str | None
    path: str = ""  # module:qualified name, which tells two tools of one name apart
    ignored: frozenset[str] = frozenset()  # the parameters that a trace leaves out


@dataclass(frozen=True)
class Answer:
    """What a step gives without running. For a generator, `result` lists what it yields."""

    source: Literal["recording", "shared", "reworded", "stub"]
    result: Any = None
    error: BaseException | None = None


@dataclass(frozen=True)
class RunWithin:
    """Lets a step run, inside a fresh `around()` each time that its own code is entered."""

    source: Literal["local", "live"]
    around: Callable[[], AbstractContextManager[object]]


class Interceptor(Protocol):
    def answer(self, step: MarkedFunction, arguments: dict[str, Any]) -> Answer | RunWithin | None:
        """None lets the function run. `arguments` are as a trace holds them. May raise."""


# Process-wide, because a context variable is lost in a thread pool and the tool would then run.
interceptor: Interceptor | None = None

# Every step defined so far, by name.
steps: dict[str, MarkedFunction] = {}
# The same by name and then by path, so that none is hidden by another of its name.
namesakes: dict[str, dict[str, MarkedFunction]] = {}
