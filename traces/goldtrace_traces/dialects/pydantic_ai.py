"""pydantic-ai, which adds an agent's whole conversation and result to the GenAI conventions."""

from typing import Any

from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.messages import question, read_messages
from goldtrace_traces.dialects.step import Kind
from goldtrace_traces.dialects.values import (
    MISSING,
    as_count,
    as_list,
    as_name,
    first,
    structured,
)


class PydanticAi(GenAi):
    __slots__ = ()

    scopes = ("pydantic-ai",)
    json_attributes = (*GenAi.json_attributes, "pydantic_ai.all_messages")
    content_setting = "Instrument the agent with InstrumentationSettings(include_content=True)."

    def read_kind(self) -> Kind:
        return "chain" if "agent_name" in self.attributes else super().read_kind()

    def name(self) -> str:
        return as_name(self.attributes.get("agent_name")) or super().name()

    def raw_input(self) -> Any:
        if self.kind != "chain":
            return self._tool_value("tool_arguments", super().raw_input())
        conversation = as_list(self.attributes.get("pydantic_ai.all_messages"))
        # Earlier turns came as history; this run's input ends where the model first speaks.
        end = as_count(self.attributes.get("pydantic_ai.new_message_index")) or 0
        while end < len(conversation) and not _is_reply(conversation[end]):
            end += 1
        return question(read_messages(conversation[:end]))

    def raw_output(self) -> Any:
        if self.kind != "chain":
            return self._tool_value("tool_response", super().raw_output())
        return structured(self.attributes.get("final_result", MISSING))

    def _tool_value(self, old_key: str, standard: Any) -> Any:
        return structured(first(self.attributes, old_key, default=standard))


def _is_reply(message: Any) -> bool:
    return isinstance(message, dict) and message.get("role") == "assistant"
