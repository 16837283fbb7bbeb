"""Conversations as an agent that keeps its own history records them: one trace a turn."""

import json
import time
import uuid

from goldtrace_schemas import attributes as names
from goldtrace_schemas.span import Span

STEP_NS = 400_000_000
PIXEL = (
    "data:image/png;base64,iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk"
    "+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
WRITING = ("book_", "cancel_", "update_", "send_")


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def called(name, arguments, result):
    """A request and its result. Real logs repeat call ids, so these all share one."""
    function = {"name": name, "arguments": json.dumps(arguments)}
    asked = [{"id": "call_1", "type": "function", "function": function}]
    return [
        {"role": "assistant", "content": None, "tool_calls": asked},
        {"role": "tool", "tool_call_id": "call_1", "name": name, "content": json.dumps(result)},
    ]


def turn_spans(messages, conversation, *, workflow="airline", customer="mia", start_ns=None):
    """The spans of each turn. Every model call repeats the whole history."""
    start_ns = start_ns or time.time_ns() - (len(messages) + 1) * STEP_NS
    asked = [at for at, message in enumerate(messages) if message["role"] == "user"]
    traces = []
    for first, end in zip(asked, [*asked[1:], len(messages)], strict=True):
        trace_id = uuid.uuid4().hex
        held = {
            names.KIND: "workflow",
            names.INPUT: json.dumps({"thread": conversation, "text": messages[first]["content"]}),
            names.CONVERSATION: conversation,
            names.USER: customer,
        }
        if messages[end - 1]["role"] == "assistant":
            held[names.OUTPUT] = json.dumps(messages[end - 1]["content"])
        times = {"start_ns": start_ns + first * STEP_NS, "end_ns": start_ns + end * STEP_NS}
        spans = [Span(trace_id, "f" * 16, name=workflow, attributes=held, **times)]
        for at in range(first + 1, end):
            name, held = _step(messages, at)
            times = {"start_ns": start_ns + at * STEP_NS, "end_ns": start_ns + (at + 1) * STEP_NS}
            spans.append(Span(trace_id, f"{at:016x}", "f" * 16, name, attributes=held, **times))
        if spans[1:]:
            traces.append(spans)
    return traces


def _step(messages, at):
    message = messages[at]
    if message["role"] == "tool":
        return message["name"], {
            names.KIND: "tool",
            names.INPUT: messages[at - 1]["tool_calls"][0]["function"]["arguments"],
            names.OUTPUT: message["content"],
            names.WRITES: message["name"].startswith(WRITING),
        }
    return "chat", {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "gpt-4o",
        "gen_ai.input.messages": json.dumps(messages[:at]),
        "gen_ai.output.messages": json.dumps([message]),
        "gen_ai.usage.input_tokens": 1500 + 60 * at,
        "gen_ai.usage.output_tokens": 80,
    }
