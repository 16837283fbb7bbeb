"""Tool calls and retrievals, from their own spans and from what the model was told of them."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, get_args

from goldtrace_schemas import attributes as keys
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.requested import runners
from goldtrace_schemas.trace import LlmCall, Message, Retrieval, Rung, ToolCall, ToolRequest
from goldtrace_traces.dialects.goldtrace import Goldtrace, python_types
from goldtrace_traces.dialects.step import SpanReader
from goldtrace_traces.dialects.values import (
    MISSING,
    Positional,
    as_dict,
    as_name,
    from_repr,
    structured,
)
from goldtrace_traces.reading.tree import Tree


@dataclass(slots=True)
class _Exchange:
    """A model's request for a tool, and the result that the app sent back."""

    request: ToolRequest
    result: Any = MISSING
    at_ns: int = 0
    error: str | None = None
    claimed: bool = False

    def call(self) -> ToolCall:
        result = self.result if self.error is None else None
        request = self.request
        return ToolCall(
            name=request.name, arguments=request.arguments, result=result, error=self.error
        )


class ToolCalls:
    def __init__(self, tree: Tree, llm_calls: list[LlmCall]) -> None:
        self.tools: list[ToolCall] = []
        self.retrievals: list[Retrieval] = []
        # The first step whose recording could not answer in a replay.
        self.unrecorded: SpanReader | None = None
        steps = _tool_steps(tree)
        foreign = [step for step in steps if not isinstance(step, Goldtrace)]
        exchanges = _exchanges(tree, llm_calls)
        matched = _match(foreign, exchanges)
        schemas = {tool.name: tool.parameters for call in llm_calls for tool in call.tools}
        timed, marked = [], []
        for step in steps:
            call = self._read(step, matched.get(step), schemas)
            if isinstance(step, Goldtrace):
                marked.append(call)
            if isinstance(call, Retrieval):
                self.retrievals.append(call)
            else:
                timed.append((step.span.start_ns, call))
        # A call that left no span is known from what the model asked for, and was then told.
        left = [each for each in exchanges if not each.claimed]
        for exchange, runner in zip(left, runners([e.request for e in left], marked), strict=True):
            if runner is None and exchange.result is not MISSING:
                timed.append((exchange.at_ns, exchange.call()))
        self.tools = [call for _, call in sorted(timed, key=lambda pair: pair[0])]

    def _read(
        self, step: SpanReader, exchange: _Exchange | None, schemas: dict[str, Any]
    ) -> ToolCall:
        name, arguments, result, error = step.name(), _arguments(step), step.output(), step.error()
        if not isinstance(step, Goldtrace):
            arguments = _by_name(arguments, exchange, schemas.get(name))
        if result is MISSING and exchange and error is None:
            result, error = exchange.result if exchange.error is None else None, exchange.error
        documents = step.documents() if step.kind == "retriever" else None
        if result is MISSING and documents:
            result = [document.model_dump(exclude_none=True) for document in documents]
        if step.capture_problem() or (arguments is MISSING and result is MISSING and not error):
            self.unrecorded = self.unrecorded or step
        answered_from = step.attributes.get(keys.ANSWERED_FROM)
        fields: dict[str, Any] = {
            "span_id": step.span.span_id,
            "name": name,
            "arguments": None if arguments is MISSING else arguments,
            "result": None if result is MISSING else result,
            "error": error,
            "error_type": step.error_type(),
            "writes": step.attributes.get(keys.WRITES) is True,
            "latency_ms": step.latency_ms(),
            "source_hash": as_name(step.attributes.get(keys.SOURCE_HASH)),
            "function": as_name(step.attributes.get(keys.FUNCTION)),
            "types": python_types(step),
            "answered_from": answered_from if answered_from in get_args(Rung) else "live",
        }
        return ToolCall(**fields) if documents is None else Retrieval(**fields, documents=documents)


def _arguments(step: SpanReader) -> Any:
    """LangChain hands its tracers `str(arguments)`, which some record bare or under `input`."""
    recorded = step.raw_input()
    if step.kind != "tool" or isinstance(step, Goldtrace):
        return recorded
    is_wrapped = isinstance(recorded, dict) and recorded.keys() == {"input"}
    text = recorded["input"] if is_wrapped else recorded
    if isinstance(text, str) and text.startswith("{'"):
        return as_dict(from_repr(text)) or recorded
    return recorded


def _tool_steps(tree: Tree) -> list[SpanReader]:
    """One span for each call, though a framework and a decorator may both trace it."""
    steps = [step for step in tree.steps if step.kind in ("tool", "retriever")]
    repeats = set()
    for step in steps:
        outer = tree.by_id.get(step.span.parent_span_id)
        if (
            outer is not None
            and outer.kind in ("tool", "retriever")
            and (type(outer), outer.span.scope) != (type(step), step.span.scope)
            and outer.name() == step.name()
        ):
            repeats.add(outer if isinstance(step, Goldtrace) else step)
    return [step for step in steps if step not in repeats]


def _exchanges(tree: Tree, llm_calls: list[LlmCall]) -> list[_Exchange]:
    exchanges, seen = [], set()
    asking: list[Message] = []
    for before, call in pairwise(llm_calls):
        # A tool may embed text or ask a model itself, so the request need not be in the last reply.
        if any(reply.tool_calls for reply in before.output):
            asking = before.output
        at_ns = tree.by_id[call.span_id or ""].span.start_ns
        for position, (request, result) in enumerate(_answered(call.messages, asking)):
            # A retried call sends the same results again.
            identity = (len(call.messages), position, request.id, _signature(request))
            if identity not in seen:
                seen.add(identity)
                error = result.content if result.is_error else None
                exchanges.append(_Exchange(request, structured(result.content), at_ns, error))
    answered = Counter(_signature(exchange.request) for exchange in exchanges)
    for request in (r for call in llm_calls for reply in call.output for r in reply.tool_calls):
        answered[_signature(request)] -= 1
        if answered[_signature(request)] < 0:
            exchanges.append(_Exchange(request))
    return exchanges


def _answered(
    messages: list[Message], previous_reply: list[Message]
) -> Iterator[tuple[ToolRequest, Message]]:
    """The tool results that follow the model's last turn, each with its request."""
    end = len(messages)
    while end and messages[end - 1].role != "assistant":
        end -= 1
    start = end
    while start and messages[start - 1].role == "assistant":
        start -= 1
    # A provider that keeps the conversation itself is sent the results alone.
    requests = [r for turn in messages[start:end] or previous_reply for r in turn.tool_calls]
    results = [m for m in messages[end:] if m.role == "tool" and m.content is not None]
    by_id = {result.tool_call_id: result for result in results if result.tool_call_id}
    if len(by_id) == len(results) and by_id.keys() <= {request.id for request in requests}:
        yield from ((r, by_id[r.id]) for r in requests if r.id in by_id)
    else:
        yield from zip(requests, results, strict=False)


def _signature(request: ToolRequest) -> tuple[str, ...]:
    return request.name, *_values(request.arguments)


def _values(arguments: Any) -> list[str]:
    """Arguments without their names, which not every library records."""
    if isinstance(arguments, Positional):
        values = [*arguments.args, *arguments.kwargs.values()]
    elif arguments is MISSING:
        values = []
    else:
        values = list(arguments.values()) if isinstance(arguments, dict) else [arguments]
    return sorted(map(canonical_json, values))


def _match(steps: list[SpanReader], exchanges: list[_Exchange]) -> dict[SpanReader, _Exchange]:
    """Pairs spans with requests by call id, then by arguments, then by order."""
    if not exchanges:
        return {}
    queues: dict[object, deque[_Exchange]] = {}
    for exchange in exchanges:
        name = exchange.request.name
        for key in (
            ("id", name, exchange.request.id),
            ("values", _signature(exchange.request)),
            name,
        ):
            queues.setdefault(key, deque()).append(exchange)
    matched: dict[SpanReader, _Exchange] = {}
    for key_of in (
        lambda step: step.call_id() and ("id", step.name(), step.call_id()),
        lambda step: ("values", (step.name(), *_values(_arguments(step)))),
        lambda step: step.name(),
    ):
        for step in steps:
            queue = None if step in matched else queues.get(key_of(step))
            while queue and queue[0].claimed:
                queue.popleft()
            if queue:
                matched[step] = queue.popleft()
                matched[step].claimed = True
    return matched


def _by_name(arguments: Any, exchange: _Exchange | None, schema: Any) -> Any:
    asked = exchange.request.arguments if exchange else MISSING
    # LangChain's word for a tool's whole input, in place of its parameters.
    if isinstance(arguments, dict) and arguments.keys() == {"input"} and as_dict(asked):
        return asked
    if arguments is MISSING or isinstance(arguments, dict):
        return asked if arguments is MISSING else arguments
    call = arguments if isinstance(arguments, Positional) else Positional([arguments], {})
    if not call.args:
        return call.kwargs
    if isinstance(asked, dict) and _values(asked) == _values(call):
        return asked
    declared = as_dict(as_dict(schema).get("properties")) or as_dict(asked)
    names = [name for name in declared if name not in call.kwargs]
    if len(names) < len(call.args):
        return call.as_value()
    return dict(zip(names, call.args, strict=False)) | call.kwargs
