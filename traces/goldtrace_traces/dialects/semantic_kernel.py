"""Semantic Kernel, whose model calls put their messages in log records."""

import re
from typing import Any

from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.step import Kind
from goldtrace_traces.dialects.values import MISSING, from_repr, structured

_ARGUMENTS = "gen_ai.tool.call.arguments"
_RESULT = "gen_ai.tool.call.result"
# An agent without a name gets a random one.
_UNNAMED = re.compile("agent_[A-Za-z]{16}")
# A prompt function's result is written as the `repr` of its messages.
_MESSAGES = re.compile(r'\["?\[?\w*(Message|Text)Content\(')


class SemanticKernel(GenAi):
    __slots__ = ()

    scopes = ("semantic_kernel.", "Microsoft.SemanticKernel")
    content_setting = (
        "Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true, and export "
        "the `semantic_kernel` logger's records to Goldtrace too, from level INFO."
    )

    def read_kind(self) -> Kind:
        # A function that no model asked for, such as a prompt, is part of the app itself.
        kind = super().read_kind()
        return "chain" if kind == "tool" and self.call_id() is None else kind

    def name(self) -> str:
        name = super().name().removeprefix("execute_tool ")
        return "agent" if self.kind == "chain" and _UNNAMED.fullmatch(name) else name

    def raw_input(self) -> Any:
        if self.kind == "chain" and _ARGUMENTS in self.attributes:
            return structured(self.attributes[_ARGUMENTS]) or MISSING
        return super().raw_input()

    def raw_output(self) -> Any:
        if _RESULT not in self.attributes:
            return super().raw_output()
        result = self.attributes[_RESULT]
        return MISSING if _MESSAGES.match(str(result)) else from_repr(result)
