"""A stand-in for OpenAI's chat, Responses and embeddings, and for Gemini's copy of chat."""

import json
import re

from tests.support.model_server import RawReply
from tests.support.providers.exchange import event_stream, halves, only_keys, require, text_of
from tests.support.providers.google import SIGNATURE, SKIPPED_SIGNATURES

_SHARED = (
    "model stream stream_options tools tool_choice parallel_tool_calls temperature top_p store "
    "metadata user service_tier prompt_cache_key prompt_cache_retention safety_identifier "
    "top_logprobs "
)
_CHAT = (
    "messages max_tokens max_completion_tokens response_format reasoning_effort n stop seed "
    "frequency_penalty presence_penalty logprobs logit_bias modalities audio prediction verbosity "
    "web_search_options"
)
_RESPONSES = (
    "input instructions max_output_tokens text reasoning previous_response_id conversation "
    "include truncation background prompt max_tool_calls"
)


def failure(fails):
    status, code, message = {
        "rate_limit": (429, "rate_limit_exceeded", "Rate limit reached."),
        "overload": (503, "server_error", "The engine is currently overloaded."),
        "balance": (429, "insufficient_quota", "You exceeded your current quota."),
        "bad_request": (400, "invalid_request_error", fails.message),
    }[fails.how]
    headers = {"Retry-After": "0"} if fails.how == "rate_limit" else {}
    return RawReply(status, {"error": {"message": message, "type": code, "code": code}}, headers)


def _check_settings(asked):
    body = asked.body
    if re.match(r"o\d|gpt-[5-9](?!.*chat)", asked.model):
        require(
            "max_tokens" not in body,
            "Unsupported parameter: 'max_tokens' is not supported with this model. "
            "Use 'max_completion_tokens' instead.",
        )
        for name in ("temperature", "top_p"):
            require(body.get(name) in (None, 1), f"Unsupported value: '{name}' with this model.")
    elif asked.model.startswith("gpt-"):
        for name in ("reasoning", "reasoning_effort"):
            require(not body.get(name), f"Unsupported parameter: '{name}' with this model.")


def read_chat(asked, _stand_in):
    body = asked.body
    only_keys(body, _SHARED + _CHAT)
    _check_settings(asked)
    if body.get("tools") and re.match(r"gpt-(5\.[4-9]|[6-9])", asked.model):
        unreasoning = body.get("reasoning_effort") == "none"
        require(unreasoning, "Function tools with reasoning_effort need /v1/responses.")
    asked.api, asked.streamed = "chat_completions", bool(body.get("stream"))
    asked.cap = body.get("max_completion_tokens") or body.get("max_tokens")
    asked.tools = [tool["function"]["name"] for tool in body.get("tools") or ()]
    awaited = set()
    for message in body["messages"]:
        role, calls = message["role"], message.get("tool_calls") or []
        if role == "tool":
            require(message["tool_call_id"] in awaited, "A 'tool' message must answer a tool call.")
            awaited.remove(message["tool_call_id"])
        else:
            require(not awaited, "'tool_calls' must be followed by a message for each call.")
            awaited = {call["id"] for call in calls}
        for call in calls:
            require(isinstance(call["function"]["arguments"], str), "'arguments' is not a string.")
        if calls and asked.model.startswith("gemini-3"):
            signature = calls[0].get("extra_content", {}).get("google", {}).get("thought_signature")
            signed = signature in (SIGNATURE, *SKIPPED_SIGNATURES)
            require(signed, "Function call is missing a thought_signature.")
        if role in ("system", "developer"):
            asked.system += text_of(message["content"])
        else:
            asked.turns.append((role, text_of(message.get("content"))))
    require(not awaited, "'tool_calls' must be followed by a message for each call.")


def _usage(asked, tokens, input_key, output_key):
    sent = tokens.input + tokens.cache_read
    listed = 0 if asked.model.startswith("gemini") else tokens.thinking
    return {
        input_key: sent,
        output_key: tokens.output + listed,
        "total_tokens": sent + tokens.output + tokens.thinking,
        f"{input_key}_details": {"cached_tokens": tokens.cache_read},
        f"{output_key}_details": {"reasoning_tokens": listed},
    }


def write_chat(asked, says, stand_in):
    calls = [
        {"id": call.id, "type": "function", "function": _function(call)} for call in says.calls
    ]
    if calls and asked.model.startswith("gemini-3"):
        calls[0]["extra_content"] = {"google": {"thought_signature": SIGNATURE}}
    reason = "length" if says.cut_short else "tool_calls" if calls else "stop"
    head = {"id": stand_in.new_id("chatcmpl"), "created": 0, "model": asked.model}
    usage = _usage(asked, says.tokens, "prompt_tokens", "completion_tokens")
    if not asked.streamed:
        message = {"role": "assistant", "content": says.text or None}
        message |= {"tool_calls": calls} if calls else {}
        choices = [{"index": 0, "finish_reason": reason, "message": message}]
        return RawReply(
            200, head | {"object": "chat.completion", "choices": choices, "usage": usage}
        )
    head["object"] = "chat.completion.chunk"

    def chunk(delta, reason=None):
        return head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}

    events = [chunk({"role": "assistant"}), *(chunk({"content": t}) for t in halves(says.text))]
    if says.breaks_off:
        return event_stream([*events, {"error": {"type": "server_error", "message": "Overloaded"}}])
    for index, call in enumerate(calls):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        rest = halves(call["function"]["arguments"])
        pieces = [opening, *({"index": index, "function": {"arguments": t}} for t in rest)]
        events += [chunk({"tool_calls": [piece]}) for piece in pieces]
    events.append(chunk({}, reason))
    if (asked.body.get("stream_options") or {}).get("include_usage"):
        events.append(head | {"choices": [], "usage": usage})
    return event_stream(events, "data: [DONE]\n\n")


def _function(call):
    return {"name": call.name, "arguments": json.dumps(call.arguments)}


def _conversation(body):
    given = body.get("conversation")
    return given["id"] if isinstance(given, dict) else given


def _history(body, stand_in):
    earlier = body.get("previous_response_id")
    require(not earlier or earlier in stand_in.stored, f"Previous response '{earlier}' not found.")
    given = body.get("input") or []
    new = [{"role": "user", "content": given}] if isinstance(given, str) else given
    return [*stand_in.stored.get(earlier or _conversation(body), []), *new]


def read_responses(asked, stand_in):
    body = asked.body
    only_keys(body, _SHARED + _RESPONSES)
    _check_settings(asked)
    asked.api, asked.streamed = "responses", bool(body.get("stream"))
    asked.cap, asked.system = body.get("max_output_tokens"), body.get("instructions") or ""
    asked.tools = [
        tool["name"] if tool["type"] == "function" else tool["type"]
        for tool in body.get("tools") or ()
    ]
    awaited = set()
    for item in _history(body, stand_in):
        kind = item.get("type", "message")
        if kind == "function_call":
            awaited.add(item["call_id"])
        elif kind == "function_call_output":
            require(item["call_id"] in awaited, "No tool call found for function call output.")
            awaited.remove(item["call_id"])
            asked.turns.append(("tool", text_of(item["output"])))
        elif kind == "message":
            require("tool_calls" not in item and item["role"] != "tool", "Unknown input item.")
            if item["role"] in ("system", "developer"):
                asked.system += text_of(item["content"])
            else:
                asked.turns.append((item["role"], text_of(item["content"])))
    require(not awaited, "No tool output found for function call.")


def write_responses(asked, says, stand_in):
    said = {"type": "output_text", "text": says.text, "annotations": []}
    message = {"type": "message", "role": "assistant", "status": "completed", "content": [said]}
    output = [message | {"id": stand_in.new_id("msg")}] if says.text else []
    output += [
        {"type": "function_call", "id": stand_in.new_id("fc"), "call_id": call.id} | _function(call)
        for call in says.calls
    ]
    response = {
        "id": stand_in.new_id("resp"),
        "object": "response",
        "created_at": 0,
        "model": asked.model,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "status": "incomplete" if says.cut_short else "completed",
        "output": output,
        "usage": _usage(asked, says.tokens, "input_tokens", "output_tokens"),
    }
    history = _history(asked.body, stand_in) + output
    kept = [response["id"] if asked.body.get("store", True) else None, _conversation(asked.body)]
    stand_in.stored |= dict.fromkeys(filter(None, kept), history)
    if not asked.streamed:
        return RawReply(200, response)
    started = response | {"status": "in_progress", "output": [], "usage": None}
    events = [{"type": "response.created", "response": started}]
    for index, item in enumerate(output):
        at = {"output_index": index, "item_id": item["id"], "content_index": 0}
        empty = {"content": []} if item["type"] == "message" else {"arguments": ""}
        events.append({"type": "response.output_item.added", "item": item | empty} | at)
        if item["type"] == "message":
            events.append({"type": "response.content_part.added", "part": said | {"text": ""}} | at)
            delta = {"type": "response.output_text.delta", "logprobs": []} | at
            events += [delta | {"delta": piece} for piece in halves(says.text)]
        events.append({"type": "response.output_item.done", "item": item} | at)
    if says.breaks_off:
        error = {"code": "server_error", "message": "Overloaded"}
        events.append({"type": "error", "error": error})
    else:
        events.append({"type": f"response.{response['status']}", "response": response})
    return event_stream(event | {"sequence_number": at} for at, event in enumerate(events))


def read_embeddings(asked, _stand_in):
    given = asked.body["input"]
    asked.api = "embeddings"
    asked.turns = [("user", text) for text in (given if isinstance(given, list) else [given])]


def write_embeddings(asked, says, _stand_in):
    data = [
        {"object": "embedding", "index": index, "embedding": [0.5, 0.25]}
        for index in range(len(asked.turns))
    ]
    usage = {"prompt_tokens": says.tokens.input, "total_tokens": says.tokens.input}
    return RawReply(200, {"object": "list", "model": asked.model, "data": data, "usage": usage})


ROUTES = {
    "/chat/completions$": (read_chat, write_chat),
    "/responses$": (read_responses, write_responses),
    "/embeddings$": (read_embeddings, write_embeddings),
}
