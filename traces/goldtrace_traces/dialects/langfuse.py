"""The Langfuse SDKs, version 3 and later."""

from typing import Any

from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.payloads import named_model, request_settings
from goldtrace_traces.dialects.step import (
    CUT_SHORT,
    NO_MESSAGE,
    Kind,
    ModelNames,
    SpanReader,
    is_cut_short,
)
from goldtrace_traces.dialects.usage import completed, lacks_detail, usage_tokens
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

    marks = (KIND,)
    placeholders = ("@@@langfuseMedia:", "<not serializable", "<truncated due to size")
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
        if named:
            return ModelNames(answered=named)
        standard = GenAi(self.span).model()
        if any(standard[:2]) or self.kind == "chain":
            return standard
        return ModelNames(*named_model(self.raw_input(), self.raw_output()))

    def capture_problem(self) -> str | None:
        recorded = self._value("input")
        is_call = isinstance(recorded, str) and recorded.startswith('{"args"')
        return f"its input is {CUT_SHORT}" if is_call and is_cut_short(recorded) else None

    def tokens(self) -> Tokens | None:
        usage = as_dict(self.attributes.get("langfuse.observation.usage_details"))
        counted = usage_tokens(_with_buckets_added(usage)) or GenAi(self.span).tokens()
        if self.kind != "chain" and lacks_detail(counted):
            return completed(counted, self.raw_output())
        return counted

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


def _with_buckets_added(usage: dict[str, Any]) -> dict[str, Any]:
    """In Langfuse's own shape each token is in one bucket, such as `input` or `input_audio`."""
    if "input" not in usage and "output" not in usage:
        return usage
    sums = {
        side: sum(as_count(count) or 0 for bucket, count in usage.items() if side in bucket)
        for side in ("input", "output")
    }
    total = as_count(usage.get("total")) or sum(sums.values()) + sum(
        as_count(usage.get(bucket)) or 0 for bucket in ("thoughts", "reasoning", "reasoning_tokens")
    )
    # Buckets that add up to more than the total were given as parts of `input` and `output`.
    return usage if sum(sums.values()) > total else usage | sums | {"total": total}
