"""LlamaIndex, traced by OpenInference, which makes a span of nearly every method."""

import ast
import re
from typing import Any

from goldtrace_traces.dialects.openinference import OpenInference
from goldtrace_traces.dialects.payloads import request_settings
from goldtrace_traces.dialects.step import Kind
from goldtrace_traces.dialects.values import MISSING, Positional, as_dict, as_list, as_text, parsed

_SENDS = re.compile(r"\._?a?(stream_)?(chat|complete)$")
# The events of a workflow are recorded as their `repr`, cut to 200 characters.
_EVENT = re.compile(r"\w+Event\(")
_MAX_EVENT_CHARS = 10_000
# These describe the model, and are not sent to it.
_METADATA = (
    "context_window",
    "num_output",
    "is_chat_model",
    "is_function_calling_model",
    "system_role",
)


class LlamaIndex(OpenInference):
    __slots__ = ()

    scopes = ("openinference.instrumentation.llama_index",)

    def read_kind(self) -> Kind:
        kind = super().read_kind()
        if kind == "llm":
            # Every method of a model's class has this kind, also one that only builds a prompt.
            sends = _SENDS.search(self.span.name) or "llm.token_count.prompt" in self.attributes
            return kind if sends else "chain"
        # A retriever's public method calls its private one.
        return "chain" if kind == "retriever" and "._" in self.span.name else kind

    def raw_input(self) -> Any:
        recorded = super().raw_input()
        given = as_dict(recorded)
        if self.kind == "tool" and given and given.keys() <= {"args", "kwargs"}:
            keywords = as_dict(given.get("kwargs"))
            # The workflow's context is passed beside the model's arguments.
            asked = {k: v for k, v in keywords.items() if "Context object at" not in as_text(v)}
            return Positional(as_list(given.get("args")), asked)
        if self.kind != "chain":
            return recorded
        if "start_event" in given:
            return _fields(given["start_event"]) or MISSING
        return MISSING if self._is_plumbing() else recorded

    def raw_output(self) -> Any:
        recorded = super().raw_output()
        if self.kind == "tool":
            return as_dict(recorded).get("raw_output", recorded)
        if self.kind == "retriever":
            return MISSING  # It names the nodes without their text, which `documents` has.
        if self.kind != "chain":
            return recorded
        if isinstance(recorded, str) and _EVENT.match(recorded):
            return _fields(recorded).get("result", MISSING)
        return MISSING if self._is_plumbing() else recorded

    def conclusion(self, reply: Any) -> Any:
        if self.span.name.startswith("ReActAgent.") and isinstance(reply, str):
            return reply.partition("Answer:")[2].strip() or reply
        return reply

    def settings(self) -> dict[str, Any]:
        listed = super().settings() | request_settings(as_dict(self.raw_input()).get("kwargs"))
        return {k: v for k, v in listed.items() if k not in (*_METADATA, "formatted")}

    def _is_plumbing(self) -> bool:
        """A workflow's steps and a model's helpers record objects that cannot be read back."""
        return super().read_kind() == "llm" or "ev" in as_dict(super().raw_input())


def _fields(event: Any) -> dict[str, Any]:
    """Read an event's fields from its `repr`, if that is whole and they are plain values."""
    try:
        call = ast.parse(event[:_MAX_EVENT_CHARS], mode="eval").body
        keywords = call.keywords if isinstance(call, ast.Call) else []
        return as_dict(parsed(as_text({k.arg: ast.literal_eval(k.value) for k in keywords})))
    except (ValueError, TypeError, LookupError, SyntaxError, RecursionError, MemoryError):
        return {}
