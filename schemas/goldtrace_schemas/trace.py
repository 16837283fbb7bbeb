"""One run of a workflow, in the same shape whichever library traced it."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field, PlainSerializer

from goldtrace_schemas.mcp import server_name
from goldtrace_schemas.model import Model
from goldtrace_schemas.references import resolved, with_references
from goldtrace_schemas.sharing import SHARED
from goldtrace_schemas.span import Span

# Most calls have none of these, so a zero is not written.
RareCount = Annotated[int, Field(exclude_if=lambda count: not count)]


class Usage(Model):
    """What a provider billed. The first two counts are totals, and the other tokens are parts."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_input_tokens: int = 0  # read from the cache
    cache_write_tokens: RareCount = 0
    cache_write_1h_tokens: RareCount = 0  # those of the cache writes that are kept for an hour
    reasoning_tokens: RareCount = 0
    audio_input_tokens: RareCount = 0
    cached_audio_tokens: RareCount = 0  # counted both as cached and as audio input
    audio_output_tokens: RareCount = 0
    web_searches: RareCount = 0  # run by the provider, for a fee each

    @classmethod
    def total(cls, usages: Sequence["Usage"]) -> "Usage":
        return cls(**{name: sum(getattr(one, name) for one in usages) for name in cls.model_fields})


class ToolRequest(Model):
    """A tool call that a model asked for."""

    id: str | None = None
    name: str
    arguments: Any = None


class Message(Model):
    role: str
    content: str | None = None
    tool_calls: list[ToolRequest] = Field(default_factory=list)
    tool_call_id: str | None = None
    is_error: bool = False  # a tool's result that tells the model of its failure


class ToolDefinition(Model):
    name: str
    description: str | None = None
    parameters: Any = None


class LlmCall(Model):
    span_id: str | None = None
    model: str | None = None  # as requested, or as answered where only that is known
    response_model: str | None = None
    provider: str | None = None
    messages: Annotated[list[Message], SHARED] = Field(default_factory=list)
    output: Annotated[list[Message], SHARED] = Field(default_factory=list)
    settings: dict[str, Any] = Field(default_factory=dict)
    tools: Annotated[list[ToolDefinition], SHARED] = Field(default_factory=list)
    usage: Usage | None = None
    cost_usd: float | None = None
    latency_ms: float | None = None
    error: str | None = None
    # "chat_completions", "responses", "messages", "generate_content", "converse", "embeddings" or
    # "other". None when the library that traced the call does not say.
    api: str | None = None
    response_id: str | None = None
    # The vendor's own shape of the call, where it is known. Read it with `sent` and `received`.
    wire: dict[str, Any] | None = None

    def sent(self) -> dict[str, Any] | None:
        """The request's body as the app sent it, but for its model, streaming and credentials."""
        body = self._from_wire("request")
        return None if body is None else self.settings | body

    def received(self) -> list[Any] | None:
        """The items that the provider stored as its reply, which a later call may build on."""
        items: list[Any] | None = self._from_wire("reply")
        return items

    def keep_wire(self, wire: dict[str, Any]) -> None:
        self.wire = with_references(wire, self._repeated_on_wire())

    def _from_wire(self, side: str) -> Any:
        try:
            return resolved((self.wire or {}).get(side), self._repeated_on_wire())
        except LookupError:  # The messages were edited or erased.
            return None

    def _repeated_on_wire(self) -> list[Any]:
        texts = [message.content for message in (*self.messages, *self.output)]
        return texts + [part for tool in self.tools for part in (tool.description, tool.parameters)]


# Where a tool's result came from. In production it is always `live`. With `none`, replay had no
# answer to give.
Rung = Literal["local", "recording", "shared", "reworded", "live", "stub", "none"]


# The Python types that JSON loses, such as tuples and integer keys, under "input" and "output".
# The SDK writes them, and replay puts them back.
PythonTypes = dict[str, list[Any]]


class ToolCall(Model):
    span_id: str | None = None
    name: str
    arguments: Any = None
    result: Any = None
    error: str | None = None
    error_type: str | None = None
    writes: bool = False
    latency_ms: float | None = None
    source_hash: str | None = None
    function: str | None = None  # module:qualified name, which tells two tools of one name apart
    types: PythonTypes = Field(default_factory=dict)
    answered_from: Rung = "live"


class Document(Model):
    id: str | None = None
    content: str
    score: float | None = None


class Retrieval(ToolCall):
    documents: list[Document] = Field(default_factory=list)


class McpServer(Model):
    """What an MCP server said of itself, from which replay opens a session without it."""

    key: str  # A call's `function` names it.
    transport: str = "other"
    address: list[str] = Field(default_factory=list)  # a hash of each part of its URL or command
    replies: dict[str, dict[str, Any]] = Field(default_factory=dict)  # by `mcp.request_key`

    @property
    def name(self) -> str:
        return server_name(self.replies)


class Feedback(Model):
    score: float  # 0 is bad, 1 is good
    comment: str | None = None


class RolloutMark(Model):
    name: str
    arm: Literal["baseline", "candidate"]
    share: float
    canary: str | None = None
    unit: str | None = None  # a hash of the sticky key
    failed: bool = False  # the arm raised, even if a workflow around it carried on
    finished: bool = False  # the arm's own span has arrived, even if its caller's never does


# A time is written as text in every mode, since a case is hashed as plain JSON.
_Time = Annotated[
    AwareDatetime, PlainSerializer(lambda at: at.isoformat().replace("+00:00", "Z"), str)
]


class Recording(Model):
    """What a run did with its input: all that a case keeps of its source trace."""

    trace_id: str | None = None
    workflow: str | None = None
    version: str | None = None
    started_at: _Time | None = None  # the time that the workflow sees in a replay
    types: PythonTypes = Field(default_factory=dict)
    output: Any = None
    # True for the text of a stream, and False for a list that is known to be no text's chunks.
    streamed: bool | None = None
    error: str | None = None
    latency_ms: float | None = None
    usage: Usage = Field(default_factory=Usage)
    cost_usd: float | None = None  # None when any call's price or usage is unknown
    llm_calls: list[LlmCall] = Field(default_factory=list)
    tool_calls: list[ToolCall] = Field(default_factory=list)
    retrievals: list[Retrieval] = Field(default_factory=list)
    mcp_servers: list[McpServer] = Field(default_factory=list, exclude_if=lambda each: not each)

    def replies(self) -> list[str]:
        """The texts that models answered with."""
        return [each.content for call in self.llm_calls for each in call.output if each.content]

    @property
    def has_outcome(self) -> bool:
        """False for a hand-written case that brings tool results only."""
        return self.output is not None or self.error is not None or self.latency_ms is not None


class Trace(Recording):
    input: Any = None
    complete: bool = True
    replayable: bool = True
    not_replayable_reason: str | None = None
    user: str | None = None
    conversation: str | None = None
    tags: list[str] = Field(default_factory=list)
    feedback: list[Feedback] = Field(default_factory=list)
    rollout: RolloutMark | None = None
    spans: list[Span] = Field(default_factory=list)

    def recording(self) -> Recording:
        return Recording(**{name: getattr(self, name) for name in Recording.model_fields})
