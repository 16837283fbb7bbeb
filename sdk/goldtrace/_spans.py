"""Open spans, and which of them is current.

The current span is kept apart from OpenTelemetry's, so that the app's own tracing sees no change.
"""

import logging
import time
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Protocol

from goldtrace_schemas import attributes as names

logger = logging.getLogger("goldtrace")

SCOPE = "goldtrace"
MAX_ERROR_CHARACTERS = 32_000


class Tracer(Protocol):
    """Makes spans in a form of its own, which only its own methods are given.

    `_private_tracing` has the default one, and `_shared_tracing` that for the app's provider.
    """

    def start(self, name: str, parent: Any, client: bool) -> Any:
        """Start a span under `parent`, or a new trace for None. `client` marks a remote call."""

    def trace_id(self, span: Any) -> str:
        """Return the id of the span's trace, as 32 hex digits."""

    def attach(self, span: Any) -> Any:
        """Make the span current for the app's own tracing, if shared, and return a token."""

    def detach(self, token: Any) -> None:
        """Undo the `attach` that returned this token."""

    def fail(self, span: Any, message: str, details: dict[str, str]) -> None:
        """Set the span's status to error, and add an `exception` event with these attributes."""

    def end(self, span: Any, attributes: dict[str, Any], end_ns: int) -> None:
        """End the span with a copy of the attributes, and hand it on. It does not block."""


# None until `init` or `capture_locally`.
tracing: Tracer | None = None

current: ContextVar["OpenSpan | None"] = ContextVar("goldtrace_span", default=None)
# The span of whoever queued the work that this thread took last. It parents no workflow.
handed_over: ContextVar["OpenSpan | None"] = ContextVar("goldtrace_handed_over", default=None)
# Told of every workflow that starts while this is set.
on_workflow: ContextVar["Callable[[OpenSpan], None] | None"] = ContextVar(
    "goldtrace_on_workflow", default=None
)

# Until the first workflow starts, the app is starting up.
workflows_started = 0
# Adds to a trace's first span, just before that ends.
before_root_ends: "Callable[[OpenSpan], None] | None" = None

_paused: ContextVar[bool] = ContextVar("goldtrace_paused", default=False)

_warned: set[str] = set()


def warn_once(message: str, *details: object) -> None:
    """A fault that recurs on every request must not flood the app's log."""
    if message not in _warned:
        _warned.add(message)
        logger.warning(message, *details)


def active_tracing() -> Tracer | None:
    return None if _paused.get() else tracing


@contextmanager
def untraced() -> Iterator[None]:
    """For evaluators: importing one may have run the app's `init`, but they are not its traffic."""
    token = _paused.set(True)
    try:
        yield
    finally:
        _paused.reset(token)


class OpenSpan:
    """A child of the current span, or the root of a new trace."""

    __slots__ = ("_root", "_started", "attributes", "ended", "notes", "tracing")

    def __init__(
        self, tracing: Tracer, name: str, attributes: dict[str, Any], client: bool = False
    ) -> None:
        global workflows_started
        parent = current.get()
        if attributes.get(names.KIND) == "workflow":
            workflows_started += 1
            # A task started in a workflow inherits its span, and may go on to serve other requests.
            if parent and parent.root.ended:
                parent = None
        elif parent is None and (sender := handed_over.get()) and not sender.root.ended:
            parent = sender
        # A trace stays with the tracer that began it, even if `init` is called again meanwhile.
        self.tracing: Tracer = parent.tracing if parent else tracing
        self._root = parent.root if parent else None
        self.attributes = attributes
        self.ended: bool = False
        self.notes: dict[str, Any] = {}  # for `before_root_ends`
        self._started: Any = self.tracing.start(name, parent._started if parent else None, client)

    @property
    def root(self) -> "OpenSpan":
        return self._root or self

    @property
    def trace_id(self) -> str:
        return self.tracing.trace_id(self._started)

    def enter(self) -> tuple[Any, Any]:
        return current.set(self), self.tracing.attach(self._started)

    def leave(self, entered: tuple[Any, Any]) -> None:
        try:
            current.reset(entered[0])
        except ValueError:  # an abandoned coroutine is closed in whichever context collects it
            return
        self.tracing.detach(entered[1])

    def end(self, error: BaseException | None = None, end_ns: int | None = None) -> None:
        if self.ended:
            return
        self.ended = True
        end_ns = end_ns or time.time_ns()
        try:
            if error is not None:
                self._record(error)
            if before_root_ends and self._root is None:
                before_root_ends(self)
            self.tracing.end(self._started, self.attributes, end_ns)
        except Exception as fault:
            warn_once("Goldtrace could not record a span: %r", fault)

    def _record(self, error: BaseException) -> None:
        kind = self.attributes[names.ERROR_TYPE] = type(error).__name__
        try:
            message = str(error)[:MAX_ERROR_CHARACTERS]
        except Exception:
            message = kind
        stack = "".join(traceback.format_exception(error))[-MAX_ERROR_CHARACTERS:]
        details = {"exception.type": kind, "exception.message": message}
        self.tracing.fail(self._started, message, details | {"exception.stacktrace": stack})


def current_trace_id() -> str | None:
    """The id of the trace being recorded, as `feedback` takes it. None outside a workflow."""
    span = current.get()
    return span.trace_id if span else None


def annotate(
    *,
    user: object = None,
    conversation: object = None,
    tags: Iterable[str] | str | None = None,
    version: str | None = None,
) -> None:
    """Describe the trace being recorded. Tags add up. Outside a workflow this does nothing."""
    span = current.get()
    if span is None:
        return
    attributes = span.root.attributes
    given = {names.USER: user, names.CONVERSATION: conversation, names.VERSION: version}
    try:
        attributes |= {name: str(value) for name, value in given.items() if value is not None}
        if tags:
            added = [tags] if isinstance(tags, str) else map(str, tags)
            attributes[names.TAGS] = list(dict.fromkeys([*attributes.get(names.TAGS, ()), *added]))
    except Exception as fault:
        warn_once("goldtrace.annotate could not use its arguments: %r", fault)
