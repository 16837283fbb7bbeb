"""A stand-in for the Gemini API."""

import json
import re

from tests.support.model_server import RawReply
from tests.support.providers.exchange import event_stream, halves, only_keys, require, text_of

SIGNATURE = "c2lnbmVkLWhlcmUh"
# Google documents these for a history that another model wrote. The second is in base64.
SKIPPED_SIGNATURES = (
    "skip_thought_signature_validator",
    "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=",
)
_KEYS = "contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent"
_CONFIG = (
    "temperature topP topK maxOutputTokens stopSequences seed candidateCount thinkingConfig "
    "responseMimeType responseSchema responseJsonSchema responseModalities presencePenalty "
    "frequencyPenalty responseLogprobs logprobs speechConfig mediaResolution"
)


def failure(fails):
    code, status, message = {
        "rate_limit": (429, "RESOURCE_EXHAUSTED", "Resource has been exhausted."),
        "overload": (503, "UNAVAILABLE", "The model is overloaded."),
        "balance": (429, "RESOURCE_EXHAUSTED", "Your prepayment credits are depleted."),
        "bad_request": (400, "INVALID_ARGUMENT", fails.message),
    }[fails.how]
    error = {"code": code, "message": message, "status": status}
    if fails.how == "rate_limit":
        error["details"] = [
            {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "0s"}
        ]
    return RawReply(code, {"error": error})


def _camel(fields):
    """Google takes a field's name in either spelling."""
    return {re.sub("_(.)", lambda m: m[1].upper(), key): value for key, value in fields.items()}


def read(asked, _stand_in):
    body = _camel(asked.body)
    config = _camel(body.get("generationConfig") or {})
    only_keys(body, _KEYS)
    only_keys(config, _CONFIG)
    asked.api, asked.streamed = "generate_content", ":stream" in asked.path
    asked.cap = config.get("maxOutputTokens")
    asked.system = text_of(body.get("systemInstruction", {}).get("parts"))
    for tool in map(_camel, body.get("tools") or ()):
        require("type" not in tool, 'Unknown name "type" at tools.')
        for function in tool.pop("functionDeclarations", ()):
            strange = "additionalProperties" in (function.get("parameters") or {})
            require(not strange and "strict" not in function, "Unknown name in a declaration.")
            asked.tools.append(function["name"])
        asked.tools += tool
    require(body["contents"], "contents is not specified")
    awaited = 0
    for turn in body["contents"]:
        require(turn.get("role", "user") in ("user", "model"), "Use a valid role: user, model.")
        parts = [_camel(part) for part in turn["parts"]]
        results = [part["functionResponse"] for part in parts if "functionResponse" in part]
        require(len(results) == awaited, "Each function call needs a function response.")
        require(all(isinstance(one["response"], dict) for one in results), "response: an object")
        calls = [part for part in parts if "functionCall" in part]
        if calls and asked.model.startswith("gemini-3"):
            signed = calls[0].get("thoughtSignature") in (SIGNATURE, *SKIPPED_SIGNATURES)
            require(signed, "Function call is missing a thought_signature.")
        awaited = len(calls)
        role = "assistant" if turn.get("role") == "model" else "user"
        answered = [("tool", json.dumps(result["response"])) for result in results]
        asked.turns += answered or [(role, text_of(parts))]


def write(asked, says, stand_in):
    tokens, head = says.tokens, {"modelVersion": asked.model, "responseId": stand_in.new_id("r")}
    calls = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in says.calls]
    if calls and asked.model.startswith("gemini-3"):
        calls[0]["thoughtSignature"] = SIGNATURE
    usage = {"promptTokenCount": tokens.input + tokens.cache_read}

    def reply(parts, **candidate):
        content = {"role": "model", "parts": parts}
        candidates = [{"index": 0, "content": content, **candidate}]
        return head | {"candidates": candidates, "usageMetadata": dict(usage)}

    events = [reply([{"text": piece}]) for piece in halves(says.text)]
    usage |= {
        "candidatesTokenCount": tokens.output,
        "thoughtsTokenCount": tokens.thinking,
        "cachedContentTokenCount": tokens.cache_read,
        "totalTokenCount": usage["promptTokenCount"] + tokens.output + tokens.thinking,
    }
    reason = "MAX_TOKENS" if says.cut_short else "STOP"
    if not asked.streamed:
        text = [{"text": says.text}] if says.text else []
        return RawReply(200, reply(text + calls, finishReason=reason))
    overloaded = {"error": {"code": 503, "status": "UNAVAILABLE", "message": "Overloaded"}}
    last = overloaded if says.breaks_off else reply(calls or [{"text": ""}], finishReason=reason)
    return event_stream([*events, last])


def read_embeddings(asked, _stand_in):
    asked.api = "embeddings"
    asked.turns = [("user", text_of(one["content"]["parts"])) for one in asked.body["requests"]]


def write_embeddings(asked, _says, _stand_in):
    return RawReply(200, {"embeddings": [{"values": [0.5, 0.25]} for _ in asked.turns]})


ROUTES = {
    "/models/(?P<model>[^/]+):(streamG|g)enerateContent$": (read, write),
    "/models/(?P<model>[^/]+):batchEmbedContents$": (read_embeddings, write_embeddings),
}
