"""Agent conversations as OTLP spans, shaped as OpenInference records them.

One conversation is one trace. Each model call repeats the system prompt and the history, once as
JSON and once as flattened attributes, so a trace is about 0.3 MB of which a few percent is new.
"""

import json
import random
import time
from pathlib import Path

from goldtrace_schemas.span import Span

SECOND_NS = 10**9
_WORDS = """booking flight cabin refund change baggage passenger payment policy cancel confirm
the a your our this that must can will not may with before after for every any basic business
economy insurance certificate member gold silver regular airport date price seat delay""".split()  # noqa: SIM905


def recorded_conversations(path):
    """Read the conversations of a tau-bench results file."""
    return [run["traj"] for run in json.loads(Path(path).read_text(encoding="utf-8"))]


def invented_conversation(seed, steps=13):
    """Make up a support chat with that many model calls, of which about half call a tool."""
    rng = random.Random(seed)

    def prose(rng, words):
        return " ".join(rng.choices(_WORDS, k=words)).capitalize() + "."

    policy = "\n\n".join(prose(random.Random(f"rule {n}"), 45) for n in range(22))
    messages = [{"role": "system", "content": policy}, {"role": "user", "content": prose(rng, 22)}]
    for step in range(steps):
        if step % 2 == 0:
            messages.append({"role": "assistant", "content": prose(rng, 60)})
            messages.append({"role": "user", "content": prose(rng, 18)})
            continue
        call_id, code = f"call_{rng.getrandbits(96):x}", f"{rng.getrandbits(24):06X}"
        function = {"name": "get_booking", "arguments": json.dumps({"booking": code})}
        legs = [{"flight": f"HAT{rng.randrange(300)}", "note": prose(rng, 14)} for _ in range(5)]
        result = {"booking": code, "legs": legs}
        if step == 1:
            result["email"] = f"customer{seed}@example.com"
        asked = [{"id": call_id, "type": "function", "function": function}]
        messages.append({"role": "assistant", "content": None, "tool_calls": asked})
        answered = {"tool_call_id": call_id, "name": "get_booking", "content": json.dumps(result)}
        messages.append({"role": "tool", **answered})
    return messages


def agent_spans(messages, ticket):
    """Return the spans in the order they end, the root last. `ticket` makes the input unique."""
    messages = [dict(message) for message in messages]
    messages[1]["content"] += f" (ticket {ticket})"
    trace_id, root_id = random.randbytes(16).hex(), random.randbytes(8).hex()
    start_ns = time.time_ns() - (len(messages) + 1) * SECOND_NS
    spans = []
    for at, message in enumerate(messages):
        if message["role"] == "assistant":
            name, attributes = "ChatCompletion", _model_call(messages[:at], message)
        elif message["role"] == "tool":
            name, attributes = message["name"], _tool_call(messages[at - 1], message)
        else:
            continue
        began = start_ns + at * SECOND_NS
        times = {"start_ns": began, "end_ns": began + SECOND_NS // 2}
        span_id = random.randbytes(8).hex()
        spans.append(Span(trace_id, span_id, root_id, name, attributes=attributes, **times))
    answers = [m["content"] for m in messages if m["role"] == "assistant" and m.get("content")]
    attributes = {
        "openinference.span.kind": "AGENT",
        "session.id": f"s{ticket}",
        "input.value": messages[1]["content"],
        "output.value": answers[-1],
    }
    times = {"start_ns": start_ns, "end_ns": start_ns + len(messages) * SECOND_NS}
    return [*spans, Span(trace_id, root_id, "", "airline", attributes=attributes, **times)]


def _tool_call(request, result):
    return {
        "openinference.span.kind": "TOOL",
        "tool.name": result["name"],
        "input.value": request["tool_calls"][0]["function"]["arguments"],
        "input.mime_type": "application/json",
        "output.value": result["content"],
    }


def _model_call(history, reply):
    attributes = {
        "openinference.span.kind": "LLM",
        "llm.system": "openai",
        "llm.model_name": "gpt-4o",
        "input.value": json.dumps({"model": "gpt-4o", "messages": history}),
        "input.mime_type": "application/json",
        "output.value": json.dumps({"choices": [{"message": reply}]}),
        "output.mime_type": "application/json",
        "llm.token_count.prompt": 1500 + 60 * len(history),
        "llm.token_count.completion": 80,
    }
    for at, message in enumerate(history):
        attributes |= _flattened(f"llm.input_messages.{at}.message", message)
    return attributes | _flattened("llm.output_messages.0.message", reply)


def _flattened(prefix, message):
    keys = ("role", "content", "tool_call_id")
    flat = {f"{prefix}.{key}": message[key] for key in keys if message.get(key)}
    for at, call in enumerate(message.get("tool_calls") or []):
        key = f"{prefix}.tool_calls.{at}.tool_call"
        flat[f"{key}.id"] = call["id"]
        flat[f"{key}.function.name"] = call["function"]["name"]
        flat[f"{key}.function.arguments"] = call["function"]["arguments"]
    return flat
