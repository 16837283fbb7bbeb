"""One span, as the library that wrote it meant it."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, NamedTuple

from goldtrace_schemas.attributes import ERROR_TYPE
from goldtrace_schemas.span import Span
from goldtrace_schemas.trace import Document, Message, ToolDefinition
from goldtrace_traces.dialects.messages import (
    answer,
    question,
    request_messages,
    request_tools,
    response_messages,
)
from goldtrace_traces.dialects.payloads import documents_in, returned_value
from goldtrace_traces.dialects.values import MISSING, Positional, as_dict, as_name, parsed
from goldtrace_traces.pricing import Tokens

# A chain is any other part of an app: a workflow, an agent, a graph's node, an unknown span.
Kind = Literal["chain", "llm", "embedding", "tool", "retriever"]

NO_MESSAGE = "The span failed without a message."
CUT_SHORT = (
    "JSON that was cut short. Raise or unset OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT and "
    "OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT."
)


def is_cut_short(text: Any) -> bool:
    return isinstance(text, str) and text[:2] in ('{"', "[{", '["') and parsed(text) is text


class ModelNames(NamedTuple):
    requested: str | None = None
    answered: str | None = None
    provider: str | None = None


class SpanReader:
    """The base of every dialect, and itself the reading of a span that no dialect knows.

    Only `kind` is worked out at once, so a summary pays for nothing that it does not ask for.
    """

    __slots__ = ("attributes", "kind", "logs", "span")

    # A dialect claims a span that has one of its `marks`, which are attributes that only its
    # library writes, or whose scope starts with one of its `scopes`. Neither is inherited.
    marks: ClassVar[tuple[str, ...]] = ()
    scopes: ClassVar[tuple[str, ...]] = ()
    # What the library writes in place of content that it does not keep.
    placeholders: ClassVar[tuple[str, ...]] = ()
    # The attributes that a replay feeds on and that are always JSON, unless they were cut short.
    json_attributes: ClassVar[tuple[str, ...]] = ()
    # How to make this library record inputs and outputs.
    content_setting = (
        "Trace the app with an LLM instrumentation, or mark its entry point @goldtrace.workflow."
    )

    def __init__(self, span: Span) -> None:
        self.span = span
        self.attributes = span.attributes
        self.logs: Sequence[Span] = ()
        self.kind: Kind = self.read_kind()

    def read_kind(self) -> Kind:
        return "chain"

    def name(self) -> str:
        return self.span.name

    def raw_input(self) -> Any:
        """The step's input as recorded, or MISSING."""
        return MISSING

    def raw_output(self) -> Any:
        return MISSING

    def input(self) -> Any:
        """What a replay would pass to this step."""
        if self.kind == "llm":
            return question(self.messages())
        value = self.raw_input()
        return value.as_value() if isinstance(value, Positional) else value

    def output(self) -> Any:
        return answer(self.replies()) if self.kind == "llm" else returned_value(self.raw_output())

    def capture_problem(self) -> str | None:
        """Why what was recorded is not what happened, and how to change that."""
        if any(is_cut_short(self.attributes.get(key)) for key in self.json_attributes):
            return f"its content is {CUT_SHORT}"
        return None

    def conclusion(self, reply: Any) -> Any:
        """What this root returned, if it recorded nothing and its last step gave `reply`."""
        return reply

    def call_id(self) -> str | None:
        """The id of the model's request for this tool."""
        return None

    def documents(self) -> list[Document]:
        return documents_in(self.output())

    def model(self) -> ModelNames:
        return ModelNames()

    def tokens(self) -> Tokens | None:
        return None

    def adds_to(self, before: "SpanReader") -> bool:
        """Whether this call's tokens include those of the last call under the same parent."""
        return False

    def response_id(self) -> str | None:
        return None

    def messages(self) -> list[Message]:
        return request_messages(self.raw_input())

    def replies(self) -> list[Message]:
        return response_messages(self.raw_output())

    def settings(self) -> dict[str, Any]:
        return {}

    def tools(self) -> list[ToolDefinition]:
        return request_tools(self.raw_input())

    def api(self) -> str | None:
        """Which of a vendor's APIs was called, as `LlmCall.api` names it."""
        return "embeddings" if self.kind == "embedding" else None

    def wire(self, tools: list[ToolDefinition]) -> dict[str, Any] | None:
        """The `request`, and any stored `reply`, in the vendor's own shape, if recorded whole."""
        return None

    def latency_ms(self) -> float | None:
        span = self.span
        return (span.end_ns - span.start_ns) / 1e6 if span.end_ns >= span.start_ns else None

    def error(self) -> str | None:
        if self.span.status != "error":
            return None
        message = self.span.status_message or as_name(self._exception().get("exception.message"))
        return message or self.error_type() or NO_MESSAGE

    def error_type(self) -> str | None:
        if self.span.status != "error":
            return None
        return as_name(self.attributes.get(ERROR_TYPE) or self._exception().get("exception.type"))

    def _exception(self) -> dict[str, Any]:
        raised = [event for event in self.span.events if event["name"] == "exception"]
        return as_dict(raised[-1]["attributes"]) if raised else {}
