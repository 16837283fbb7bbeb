"""Spans written by hand, in milliseconds from one moment."""

import json

from goldtrace_schemas.span import Span

TRACE_ID = "ab" * 16
START_NS = 1_780_000_000 * 10**9


def span(number, parent=None, attributes=None, *, at=None, **fields):
    """Objects among the attributes are written as JSON text, as libraries do."""
    start, end = at or ((number * 10, number * 10 + 5) if parent else (0, 1000))
    return Span(
        trace_id=TRACE_ID,
        span_id=f"{number:016x}",
        parent_span_id=f"{parent:016x}" if parent else "",
        start_ns=START_NS + start * 10**6,
        end_ns=START_NS + end * 10**6,
        attributes={
            key: json.dumps(value) if isinstance(value, dict | list) else value
            for key, value in (attributes or {}).items()
        },
        **({"name": f"span-{number}"} | fields),
    )


def marked(kind, input_, output):
    """The attributes of Goldtrace's own SDK."""
    return {
        "goldtrace.kind": kind,
        "goldtrace.input": json.dumps(input_),
        "goldtrace.output": json.dumps(output),
    }


def chain(input_="question", output="answer"):
    return {"openinference.span.kind": "CHAIN", "input.value": input_, "output.value": output}


def chat(tokens=(100, 10), response_id=None, messages=None, reply=None, model="gpt-4o-mini"):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.response.id": response_id,
        "gen_ai.usage.input_tokens": tokens and tokens[0],
        "gen_ai.usage.output_tokens": tokens and tokens[1],
        "gen_ai.input.messages": messages,
        "gen_ai.output.messages": reply and [reply],
    }
    return {key: value for key, value in attributes.items() if value is not None}


def user(text):
    return {"role": "user", "content": text}


def says(text):
    return {"role": "assistant", "content": text}


def asks(*calls):
    """Each call is (id, name, arguments)."""
    return {
        "role": "assistant",
        "tool_calls": [
            {"id": call_id, "function": {"name": name, "arguments": json.dumps(arguments)}}
            for call_id, name, arguments in calls
        ],
    }


def tool_says(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}
