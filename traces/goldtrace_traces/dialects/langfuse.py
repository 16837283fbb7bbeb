"""The Langfuse SDKs, version 3 and later."""

from typing import Any

from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.payloads import request_settings, token_counts, usage_tokens
from goldtrace_traces.dialects.step import NO_MESSAGE, Kind, ModelNames, SpanReader
from goldtrace_traces.dialects.values import (
    MISSING,
    Positional,
    as_count,
    as_dict,
    as_name,
    call_arguments,
    first,
    structured,
)
from goldtrace_traces.pricing import Tokens

KIND = "langfuse.observation.type"
_LEVEL = "langfuse.observation.level"

_KINDS: dict[str, Kind] = {
    "generation": "llm",
    "embedding": "embedding",
    "tool": "tool",
    "retriever": "retriever",
}


class Langfuse(SpanReader):
    __slots__ = ()

    content_setting = (
        "Use @observe(capture_input=True, capture_output=True), and unset "
        "LANGFUSE_OBSERVE_DECORATOR_IO_CAPTURE_ENABLED."
    )

    def read_kind(self) -> Kind:
        return _KINDS.get(str(self.attributes[KIND]).lower(), "chain")

    def raw_input(self) -> Any:
        recorded = call_arguments(self._value("input"))
        if self.kind == "llm" and isinstance(recorded, Positional):
            return recorded.args[0] if recorded.args else _as_request(recorded)
        return recorded

    def raw_output(self) -> Any:
        return self._value("output")

    def _value(self, side: str) -> Any:
        keys = (f"langfuse.observation.{side}", f"langfuse.trace.{side}")
        return structured(first(self.attributes, *keys, default=MISSING))

    def model(self) -> ModelNames:
        named = as_name(self.attributes.get("langfuse.observation.model.name"))
        return ModelNames(answered=named) if named else GenAi(self.span).model()

    def tokens(self) -> Tokens | None:
        usage = as_dict(self.attributes.get("langfuse.observation.usage_details"))
        if "input" not in usage and "output" not in usage:
            return usage_tokens(usage) or GenAi(self.span).tokens()
        # In Langfuse's own shape each token is in one bucket: `input`, `input_cache_read`...
        return token_counts(
            _sum_of(usage, "input"),
            _sum_of(usage, "output"),
            _sum_of(usage, "cache_read", "cached"),
            _sum_of(usage, "cache_creation", "cache_write"),
        )

    def error(self) -> str | None:
        """Not every Langfuse SDK sets the span's status beside its own level."""
        if self.span.status == "error" or self.attributes.get(_LEVEL) != "ERROR":
            return super().error()
        return as_name(self.attributes.get("langfuse.observation.status_message")) or NO_MESSAGE

    def settings(self) -> dict[str, Any]:
        return request_settings(self.attributes.get("langfuse.observation.model.parameters"))


def _as_request(call: Positional) -> Any:
    """A decorated function is given a request's keys, or one value under a name of its own."""
    return call.kwargs if "messages" in call.kwargs else call.as_value() or MISSING


def _sum_of(usage: dict[str, Any], *words: str) -> int:
    return sum(
        as_count(count) or 0
        for bucket, count in usage.items()
        if any(word in bucket for word in words)
    )
