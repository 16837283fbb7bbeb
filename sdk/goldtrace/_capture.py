"""Keep spans in this process, as a replay worker must."""

from collections.abc import Callable

from goldtrace import _setup
from goldtrace._private_tracing import PrivateTracing
from goldtrace_schemas.span import Span


def capture_locally(sink: Callable[[Span], None]) -> None:
    """Give every finished span to `sink`, on the thread that ends it, and never send anything."""
    _setup.keep_local()
    _setup.start_tracing(PrivateTracing(sink))
