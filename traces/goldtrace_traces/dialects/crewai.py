"""CrewAI, traced by OpenInference. Its model calls come from the vendor's own instrumentor."""

import re
from typing import Any

from goldtrace_traces.dialects.openinference import KIND, OpenInference
from goldtrace_traces.dialects.usage import response_tokens
from goldtrace_traces.dialects.values import MISSING, as_dict, first, structured
from goldtrace_traces.pricing import Tokens

# A crew or flow without a name is called by an id, which is new in each run.
_RUN_ID = re.compile(r"_[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class CrewAi(OpenInference):
    __slots__ = ()

    scopes = ("openinference.instrumentation.crewai",)

    def name(self) -> str:
        return _RUN_ID.sub("", super().name())

    def raw_input(self) -> Any:
        recorded = super().raw_input()
        # A task's input describes the agent, and holds nothing that the app was asked.
        is_task = self.attributes.get(KIND) == "AGENT" and "agent" in as_dict(recorded)
        return MISSING if is_task else recorded

    def raw_output(self) -> Any:
        recorded = super().raw_output()
        result = as_dict(recorded)
        if self.kind == "chain" and {"raw", "pydantic"} <= result.keys():
            return first(result, "pydantic", "json_dict", default=structured(result["raw"]))
        return recorded

    def tokens(self) -> Tokens | None:
        """A crew's total shows that models were called, even if nothing traced them."""
        return response_tokens(super().raw_output()) if self.kind == "chain" else super().tokens()
