"""A stand-in for Anthropic's Messages API."""

import json

from tests.support.model_server import RawReply
from tests.support.providers.exchange import event_stream, halves, only_keys, require, text_of

SIGNATURE = "signed-by-the-stand-in"
_KEYS = (
    "model messages max_tokens system stream tools tool_choice temperature top_p top_k thinking "
    "stop_sequences metadata service_tier output_config cache_control container mcp_servers "
    "context_management anthropic_version anthropic_beta"
)


def failure(fails):
    status, kind, message = {
        "rate_limit": (429, "rate_limit_error", "This request would exceed your rate limit."),
        "overload": (529, "overloaded_error", "Overloaded"),
        "balance": (400, "invalid_request_error", "Your credit balance is too low."),
        "bad_request": (400, "invalid_request_error", fails.message),
    }[fails.how]
    headers = {"Retry-After": "0"} if fails.how == "rate_limit" else {}
    return RawReply(status, {"type": "error", "error": {"type": kind, "message": message}}, headers)


def read(asked, _stand_in):
    body = asked.body
    only_keys(body, _KEYS)
    require("max_tokens" in body, "max_tokens: Field required")
    require(0 <= body.get("temperature", 1) <= 1, "temperature: range: 0..1")
    require(not {"temperature", "top_p"} <= body.keys(), "Use only one of temperature and top_p.")
    if (thinking := body.get("thinking") or {}).get("type") == "enabled":
        require(body.get("temperature", 1) == 1, "temperature may only be 1 with thinking.")
        require(1024 <= thinking["budget_tokens"] < body["max_tokens"], "budget_tokens: range")
    asked.api, asked.streamed = "messages", bool(body.get("stream"))
    asked.cap, asked.system = body["max_tokens"], text_of(body.get("system"))
    for tool in body.get("tools") or ():
        is_custom = tool.get("type", "custom") == "custom"
        require(tool.get("type") != "function", "tools: Input tag 'function' is not known.")
        require(not is_custom or "input_schema" in tool, "tools.input_schema: Field required")
        asked.tools.append(tool.get("name"))
    require(body["messages"], "messages: at least one message is required")
    awaited = set()
    for message in body["messages"]:
        awaited = _read_message(asked, message, awaited)
    require(not awaited, "tool_use ids were found without tool_result blocks immediately after.")


def _read_message(asked, message, awaited):
    role, content = message["role"], message["content"]
    require(role in ("user", "assistant"), f'Unexpected role "{role}".')
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    results = [block for block in blocks if block["type"] == "tool_result"]
    answered = {result["tool_use_id"] for result in results}
    require(answered == awaited, "Each tool_use needs its tool_result in the next message.")
    for block in blocks:
        require(block["type"] != "image_url", "Input tag 'image_url' is not known.")
        require(block["type"] != "text" or block["text"], "text content blocks must be non-empty")
        require(block["type"] != "tool_use" or isinstance(block["input"], dict), "input: an object")
        signed = block["type"] != "thinking" or block.get("signature") == SIGNATURE
        require(signed, "Invalid `signature` in `thinking` block")
    asked.turns += [("tool", text_of(result.get("content"))) for result in results]
    if len(results) < len(blocks):
        asked.turns.append((role, text_of(blocks)))
    return {block["id"] for block in blocks if block["type"] == "tool_use"}


def message(asked, says, stand_in):
    tokens = says.tokens
    thought = {"type": "thinking", "thinking": "Let me see.", "signature": SIGNATURE}
    blocks = [thought] if tokens.thinking else []
    blocks += [{"type": "text", "text": says.text}] if says.text else []
    blocks += [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in says.calls
    ]
    return {
        "id": stand_in.new_id("msg"),
        "type": "message",
        "role": "assistant",
        "model": asked.model,
        "content": blocks,
        "stop_sequence": None,
        "stop_reason": "max_tokens" if says.cut_short else "tool_use" if says.calls else "end_turn",
        "usage": {
            "input_tokens": tokens.input,
            "output_tokens": tokens.output + tokens.thinking,
            "cache_read_input_tokens": tokens.cache_read,
            "cache_creation_input_tokens": tokens.cache_write + tokens.cache_write_1h,
            "cache_creation": {
                "ephemeral_5m_input_tokens": tokens.cache_write,
                "ephemeral_1h_input_tokens": tokens.cache_write_1h,
            },
        },
    }


def events(whole, breaks_off=False):
    usage = whole["usage"]
    started = whole | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": started}
    for index, block in enumerate(whole["content"]):
        kind = block["type"]
        if kind == "tool_use":
            empty, pieces = {"input": {}}, halves(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        else:
            empty = {kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in halves(block[kind])]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": one} for one in deltas)
        yield {"type": "content_block_stop", "index": index}
    if breaks_off:
        yield {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        return
    final = {"output_tokens": usage["output_tokens"]}
    yield {"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": final}
    yield {"type": "message_stop"}


def write(asked, says, stand_in):
    whole = message(asked, says, stand_in)
    return event_stream(events(whole, says.breaks_off)) if asked.streamed else RawReply(200, whole)


ROUTES = {"/v1/messages$": (read, write)}
