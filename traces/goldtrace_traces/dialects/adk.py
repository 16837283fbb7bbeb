"""Google's Agent Development Kit, with its own spans or with OpenInference's."""

from typing import Any

from goldtrace_schemas.trace import Message, ToolDefinition
from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.messages import (
    answer,
    question,
    read_messages,
    request_messages,
    request_tools,
    response_messages,
)
from goldtrace_traces.dialects.openinference import OpenInference
from goldtrace_traces.dialects.step import Kind, ModelNames
from goldtrace_traces.dialects.values import MISSING, as_dict

_OWN = "gcp.vertex.agent"
# After parallel calls, one more span repeats all their results.
_MERGED = "(merged"


class AdkOpenInference(OpenInference):
    __slots__ = ()

    scopes = ("openinference.instrumentation.google_adk",)

    def read_kind(self) -> Kind:
        return "chain" if _MERGED in self.span.name else super().read_kind()

    def raw_input(self) -> Any:
        recorded = super().raw_input()
        if self.kind != "chain":
            return recorded
        return question(read_messages(as_dict(recorded).get("new_message")))

    def raw_output(self) -> Any:
        recorded = super().raw_output()
        envelope = as_dict(recorded)
        if self.kind == "chain":
            return answer(read_messages(envelope.get("content"), "assistant"))
        if self.kind == "tool" and {"name", "response"} <= envelope.keys():
            return _as_returned(envelope["response"])
        return recorded


class Adk(GenAi):
    __slots__ = ()

    scopes = (_OWN,)
    placeholders = ("<not serializable>",)
    content_setting = (
        "Set OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=SPAN_ONLY and "
        "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true."
    )

    def read_kind(self) -> Kind:
        return "chain" if _MERGED in self.span.name else super().read_kind()

    def raw_input(self) -> Any:
        # Hidden arguments are written as an empty object, and so is the hidden result.
        if self.kind == "tool" and self._own("tool_response"):
            return self._own("tool_call_args")
        return super().raw_input()

    def raw_output(self) -> Any:
        if self.kind != "tool":
            return super().raw_output()
        return _as_returned(self._own("tool_response") or super().raw_output())

    def model(self) -> ModelNames:
        names = super().model()
        return names._replace(provider=None) if names.provider == _OWN else names

    def messages(self) -> list[Message]:
        return super().messages() or request_messages(self._own("llm_request") or MISSING)

    def replies(self) -> list[Message]:
        return super().replies() or response_messages(self._own("llm_response").get("content"))

    def tools(self) -> list[ToolDefinition]:
        return request_tools(self._own("llm_request")) or super().tools()

    def _own(self, name: str) -> dict[str, Any]:
        """Read an attribute of ADK's first telemetry schema."""
        return as_dict(self.attributes.get(f"{_OWN}.{name}"))


def _as_returned(response: Any) -> Any:
    """ADK puts any result that is not an object under `result`."""
    wrapped = isinstance(response, dict) and response.keys() == {"result"}
    return response["result"] if wrapped and not isinstance(response["result"], dict) else response
