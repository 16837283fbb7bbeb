"""Strands Agents, which puts Bedrock's content blocks in either form of the GenAI conventions."""

from typing import Any

from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.messages import result_of_blocks
from goldtrace_traces.dialects.step import NO_MESSAGE, ModelNames
from goldtrace_traces.dialects.values import MISSING, as_text, structured


class Strands(GenAi):
    __slots__ = ()

    scopes = ("strands",)
    placeholders = ("[REDACTED]", "<replaced>")
    content_setting = (
        "Remove gen_ai_unredacted_attributes from OTEL_SEMCONV_STABILITY_OPT_IN, and export the "
        "spans with their events."
    )

    def raw_input(self) -> Any:
        recorded = super().raw_input()
        if self.kind != "tool" or recorded is not MISSING:
            return recorded
        parts = self._first_part("gen_ai.input.messages")
        return structured(parts.get("arguments", self._content("content")))

    def raw_output(self) -> Any:
        if self.kind != "tool":
            return super().raw_output()
        return MISSING if self._failed() else structured(self._result())

    def error(self) -> str | None:
        if self.span.status == "error" or not self._failed():
            return super().error()
        result = self._result()
        return NO_MESSAGE if result is MISSING else as_text(result)

    def model(self) -> ModelNames:
        """Strands names itself as the provider, whichever one it calls."""
        return super().model()._replace(provider=None)

    def _failed(self) -> bool:
        return "error" in (self.span.status, self.attributes.get("gen_ai.tool.status"))

    def _result(self) -> Any:
        blocks = super().raw_output()
        if blocks is MISSING:
            parts = self._first_part("gen_ai.output.messages")
            blocks = parts.get("response", self._content("message"))
        return result_of_blocks(structured(blocks))

    def _first_part(self, key: str) -> dict[str, Any]:
        return next(iter(self._parts(key)), {})
