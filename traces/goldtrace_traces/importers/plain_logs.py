"""An app's own log, one JSON object a run, as a trace for each line."""

import re
import time
from collections import Counter
from dataclasses import dataclass
from typing import Any

from goldtrace_schemas import attributes as keys
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.span import Span
from goldtrace_traces.dialects.genai import OPERATION
from goldtrace_traces.dialects.usage import usage_tokens
from goldtrace_traces.dialects.values import MISSING, as_name, as_number, as_text, first
from goldtrace_traces.importers.fields import attribute, derived_id, epoch_ns, json_text
from goldtrace_traces.otlp.decoded import LATEST_NS

_INPUTS = ("input", "inputs", "prompt", "question", "query", "request", "messages")
_OUTPUTS = ("output", "outputs", "response", "completion", "answer", "result")
_TIMES = ("timestamp", "time", "starttime", "startedat", "createdat", "ts")
_LABELS = {
    keys.USER: ("userid", "user"),
    keys.CONVERSATION: ("conversationid", "sessionid", "conversation"),
    keys.VERSION: ("version",),
    keys.TAGS: ("tags",),
}
_NOT_IN_A_NAME = re.compile("[ _@-]")


@dataclass(frozen=True)
class LogOptions:
    workflow: str | None = None
    input_key: str | None = None
    output_key: str | None = None


class _Line:
    """Finds `user_id`, `userId` and `User ID` alike, and remembers what was never asked for."""

    def __init__(self, record: dict[str, Any]) -> None:
        self.rest = dict(record)
        self._spelling = {_plain(key): key for key in record}

    def take(self, *names: str, default: Any = None) -> Any:
        for name in names:
            if (key := self._spelling.get(_plain(name))) in self.rest:
                return self.rest.pop(key)
        return default

    def take_path(self, path: str) -> Any:
        if (value := self.take(path, default=MISSING)) is not MISSING:
            return value
        value = self.rest
        for name in path.split("."):
            value = _Line(value).take(name, default=MISSING) if isinstance(value, dict) else MISSING
        return value


def _plain(name: str) -> str:
    return _NOT_IN_A_NAME.sub("", name).lower()


class PlainLog:
    def __init__(self, options: LogOptions) -> None:
        self._options = options
        self._seen: Counter[str] = Counter()

    def spans(self, record: dict[str, Any]) -> list[Span]:
        line, options = _Line(record), self._options
        input_ = _side(line, options.input_key, _INPUTS)
        output = _side(line, options.output_key, _OUTPUTS)
        error = line.take("error")
        if input_ is MISSING or (output is MISSING and not error):
            side = "input" if input_ is MISSING else "output"
            raise GoldtraceError(
                f"found no {side} among its keys ({json_text(list(record))[1:-1][:200]}), and it "
                f"is in no trace format that Goldtrace reads. Name the key with --{side}-key."
            )
        moment = line.take(*_TIMES)
        start_ns = time.time_ns() if moment in (None, "") else epoch_ns(moment, "its time")
        latency_ms = max(as_number(line.take("latencyms", "durationms")) or 0, 0)
        trace_id = self._trace_id(record)
        root = Span(
            trace_id=trace_id,
            span_id=trace_id[:16],
            name=attribute(options.workflow or as_name(line.take("workflow")) or "imported"),
            start_ns=start_ns,
            end_ns=int(min(start_ns + int(min(latency_ms, 1e13) * 1e6), LATEST_NS)),
            status="error" if error else "ok",
            status_message=attribute(as_text(attribute(error))) if error else "",
            attributes=_attributes(line, input_, output),
            scope="goldtrace",
        )
        return [root, *_model_call(root, line)]

    def _trace_id(self, record: dict[str, Any]) -> str:
        """From the line and its count so far, so a log that has grown adds only its new lines."""
        content = derived_id(canonical_json(record), 32)
        self._seen[content] += 1
        return derived_id(f"{content}/{self._seen[content]}", 32)


def _side(line: _Line, chosen: str | None, usual: tuple[str, ...]) -> Any:
    return line.take_path(chosen) if chosen else line.take(*usual, default=MISSING)


def _attributes(line: _Line, input_: Any, output: Any) -> dict[str, Any]:
    attributes = {keys.KIND: "workflow", keys.FROM_LOG: True, keys.INPUT: json_text(input_)}
    if output is not MISSING:
        attributes[keys.OUTPUT] = json_text(output)
    for key, names in _LABELS.items():
        if (value := line.take(*names)) is not None:
            attributes[key] = attribute(value)
    if line.rest:
        attributes["metadata"] = json_text(line.rest)
    return attributes


def _model_call(root: Span, line: _Line) -> list[Span]:
    model = as_name(line.take("model"))
    counts = {name: value for name, value in line.rest.items() if "token" in name.lower()}
    tokens = usage_tokens(first(line.rest, "usage", default=counts))
    if model is None and tokens is None:
        return []
    attributes: dict[str, Any] = {OPERATION: "chat", "gen_ai.request.model": attribute(model or "")}
    if tokens:
        attributes |= {key: n for key, n in zip(keys.USAGE.values(), tokens, strict=True) if n}
    return [
        Span(
            trace_id=root.trace_id,
            span_id=root.trace_id[16:],
            parent_span_id=root.span_id,
            name="chat",
            start_ns=root.start_ns,
            end_ns=root.end_ns,
            attributes=attributes,
            scope=root.scope,
        )
    ]
