"""Keeping an evaluator's model calls out of production's traces."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def untraced() -> Iterator[None]:
    """Importing an evaluator can import the app, and with it the app's tracing of `openai`."""
    with ExitStack() as stack:
        # Neither module is imported for this: one that is not loaded is tracing nothing.
        if spans := sys.modules.get("goldtrace._spans"):
            stack.enter_context(spans.untraced())
        if otel := sys.modules.get("opentelemetry.context"):
            token = otel.attach(otel.set_value(otel._SUPPRESS_INSTRUMENTATION_KEY, True))
            stack.callback(otel.detach, token)
        yield
