"""`init`, and the functions that reach its queue. The heavy imports wait for `init`."""

import os
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from goldtrace import _spans
from goldtrace._spans import logger, warn_once
from goldtrace_schemas import attributes as names
from goldtrace_schemas.span import Span

if TYPE_CHECKING:
    from opentelemetry.sdk.trace import ReadableSpan, TracerProvider

    from goldtrace._sender import Sender
    from goldtrace._transport import Collector

DEFAULT_URL = "http://127.0.0.1:4318"
MAX_COMMENT_CHARACTERS = 32_000

_sender: "Sender | None" = None
_settings: tuple[str, dict[str, str], object, object] | None = None
_local = False


@dataclass(frozen=True)
class Stats:
    """Spans and feedback in this process, since `init`."""

    sent: int = 0
    dropped: int = 0
    queued: int = 0


def init(
    url: str | None = None,
    *,
    api_key: str | None = None,
    project: str | None = None,
    redact: bool | Mapping[str, Any] = False,
    tracer_provider: "TracerProvider | None" = None,
) -> None:
    """Start sending traces. A setting that cannot be used is logged, and tracing stays off.

    `url`, `api_key` and `project` default to GOLDTRACE_URL, GOLDTRACE_API_KEY and
    GOLDTRACE_PROJECT. `redact` is True for the rules in the GOLDTRACE_REDACT_* variables, or rules
    such as `{"emails": True}`. `tracer_provider` shares spans with the app's own tracing.
    """
    # GOLDTRACE_REPLAY also reaches the processes that a replayed candidate starts.
    if _local or _is_set("GOLDTRACE_REPLAY") or _is_set("GOLDTRACE_DISABLED"):
        return
    try:
        _connect(url, api_key, project, redact, tracer_provider)
    except Exception as fault:
        _disconnect()
        logger.error("Goldtrace is not tracing: %s", fault)


def _is_set(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() in ("1", "true", "yes", "on")


def _connect(
    url: str | None,
    api_key: str | None,
    project: str | None,
    redact: bool | Mapping[str, Any],
    provider: "TracerProvider | None",
) -> None:
    from goldtrace._http import credentials
    from goldtrace._private_tracing import PrivateTracing
    from goldtrace._sender import Sender
    from goldtrace._shared_tracing import SharedTracing
    from goldtrace._transport import Collector

    global _sender, _settings
    url = url or os.environ.get("GOLDTRACE_URL") or DEFAULT_URL
    headers = credentials(api_key, project)
    settings = (url, headers, redact, provider)
    if settings == _settings:
        return
    sender = Sender(Collector(url, headers), _redaction(redact))
    tracing = PrivateTracing(deliver) if provider is None else SharedTracing(deliver, provider)
    _disconnect()
    _sender, _settings = sender, settings
    start_tracing(tracing)


def _redaction(redact: bool | Mapping[str, Any]) -> Callable[[list[Span]], object] | None:
    if redact is False or redact is None:
        return None
    from goldtrace_traces.redaction import RedactionRules, Redactor, load_key

    rules = RedactionRules.from_environment(None if redact is True else dict(redact))
    return Redactor(rules, load_key(None)).redact_spans


def deliver(span: "ReadableSpan | Span") -> None:
    if sender := _sender:
        sender.put(span)


def _disconnect() -> None:
    global _sender, _settings
    if _sender:
        _sender.close()
    _sender = _settings = _spans.tracing = None


def destination() -> "Collector | None":
    """The collector that `init` named."""
    return sender.collector if (sender := _sender) else None


def start_tracing(tracing: _spans.Tracer) -> None:
    from goldtrace._mcp.hooks import follow_mcp_clients
    from goldtrace._providers.transports import follow_model_clients
    from goldtrace._threads import follow_thread_pools

    _spans.tracing = tracing
    follow_thread_pools()
    follow_model_clients()
    follow_mcp_clients()


def keep_local() -> None:
    """From now on `init` does nothing."""
    global _local
    _local = True
    _disconnect()


def feedback(trace_id: str | None, score: float, comment: str | None = None) -> None:
    """Rate a trace, from 0 (bad) to 1 (good), at any time and from any process."""
    if (sender := _sender) is None:
        return
    try:
        sender.put(_feedback_record(trace_id, score, comment))
    except Exception as fault:
        sender.count_dropped(1)
        warn_once("goldtrace.feedback was dropped: %s", fault)


def _feedback_record(trace_id: str | None, score: float, comment: str | None) -> Span:
    trace_id = str(trace_id).lower()
    if not re.fullmatch("(?!0{32})[0-9a-f]{32}", trace_id):
        raise ValueError("pass the id that goldtrace.current_trace_id() gave inside the workflow.")
    if not 0 <= float(score) <= 1:
        raise ValueError(f"the score must be from 0 to 1, not {score}.")
    attributes: dict[str, Any] = {names.FEEDBACK_SCORE: float(score)}
    if comment:
        attributes[names.FEEDBACK_COMMENT] = str(comment)[:MAX_COMMENT_CHARACTERS]
    now = time.time_ns()
    return Span(
        trace_id, "", name=names.FEEDBACK_EVENT, kind="log", start_ns=now, attributes=attributes
    )


def flush(timeout: float = 10) -> bool:
    """Wait for what is queued. True if the collector has all that ended since the last flush."""
    return _sender.flush(timeout) if _sender else True


def stats() -> Stats:
    """How many spans were acknowledged, were given up on, and are still waiting."""
    return Stats(*_sender.counts()) if _sender else Stats()
