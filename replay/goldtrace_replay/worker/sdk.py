"""The worker's only door into the SDK's private modules.

The worker answers tools and reads model requests through the same code that records them in
production. This lists all that it relies on, so a change inside the SDK has one place to check.
"""

from collections.abc import Callable
from typing import Any

from goldtrace import _interception as interception
from goldtrace import _spans as open_spans
from goldtrace._decorators import VERSION
from goldtrace._interception import Answer, MarkedFunction, RunWithin, namesakes, steps
from goldtrace._mcp import requests, servers
from goldtrace._mcp.addresses import Address
from goldtrace._mcp.hooks import follow_mcp_clients
from goldtrace._mcp.servers import Connection, Send
from goldtrace._parameters import IGNORED, Parameters
from goldtrace._providers import registry, sending
from goldtrace._providers.call import ModelCall
from goldtrace._providers.provider import Api, Json, Reply, Request
from goldtrace._providers.transports import follow_model_clients
from goldtrace._streams import body_of, stream_in
from goldtrace._types import with_types
from goldtrace._values import Snapshot, restore, to_json_value
from goldtrace_schemas.span import Span

__all__ = [
    "IGNORED",
    "VERSION",
    "Address",
    "Answer",
    "Api",
    "Connection",
    "Json",
    "MarkedFunction",
    "ModelCall",
    "Parameters",
    "Reply",
    "Request",
    "RunWithin",
    "Send",
    "Snapshot",
    "body_of",
    "capture_locally",
    "follow_mcp_clients",
    "follow_model_clients",
    "interception",
    "namesakes",
    "open_spans",
    "registry",
    "requests",
    "restore",
    "sending",
    "servers",
    "steps",
    "stream_in",
    "to_json_value",
    "to_span",
    "with_types",
]


def capture_locally(sink: Callable[[Span], None]) -> None:
    """Give every finished span to `sink`, and send none."""
    # OpenTelemetry is slow to import, and the app's child processes do without it.
    from goldtrace import _capture

    _capture.capture_locally(sink)


def to_span(finished: Any) -> Span:
    """Convert a span that the app's own OpenTelemetry has finished."""
    from goldtrace import _shared_tracing

    return _shared_tracing.to_span(finished)
