"""A stand-in for Amazon Bedrock's Converse, and for InvokeModel with Claude and Titan."""

import base64
import json
import struct
from zlib import crc32

from tests.support.model_server import RawReply
from tests.support.providers import anthropic
from tests.support.providers.exchange import halves, only_keys, require, text_of

_KEYS = (
    "messages system inferenceConfig toolConfig additionalModelRequestFields guardrailConfig "
    "additionalModelResponseFieldPaths requestMetadata performanceConfig outputConfig serviceTier"
)


def failure(fails):
    status, kind, message = {
        "rate_limit": (429, "ThrottlingException", "Too many requests, please wait."),
        "overload": (503, "ServiceUnavailableException", "Bedrock is unable to process it."),
        "balance": (400, "ServiceQuotaExceededException", "Your request exceeds the quota."),
        "bad_request": (400, "ValidationException", fails.message),
    }[fails.how]
    return RawReply(status, {"message": message}, {"x-amzn-ErrorType": kind})


def read(asked, _stand_in):
    body = asked.body
    config = body.get("inferenceConfig") or {}
    only_keys(body, _KEYS)
    only_keys(config, "maxTokens temperature topP stopSequences")
    asked.api, asked.streamed = "converse", asked.path.endswith("-stream")
    asked.cap, asked.system = config.get("maxTokens"), text_of(body.get("system"))
    tools = body.get("toolConfig", {}).get("tools", ())
    asked.tools = [tool["toolSpec"]["name"] for tool in tools if "cachePoint" not in tool]
    require(body["messages"][0]["role"] == "user", "A conversation must start with a user message.")
    awaited = set()
    for message in body["messages"]:
        role, blocks = message["role"], message["content"]
        require(role in ("user", "assistant"), "role must be user or assistant.")
        require(all(len(block) == 1 for block in blocks), "A content block must set one key.")
        require(all(block.get("text", "x") for block in blocks), "A text field is blank.")
        results = [block["toolResult"] for block in blocks if "toolResult" in block]
        require({one["toolUseId"] for one in results} == awaited, "Expected toolResult blocks.")
        awaited = {block["toolUse"]["toolUseId"] for block in blocks if "toolUse" in block}
        require(tools or not awaited, "toolConfig must be defined when using toolUse blocks.")
        answered = [
            ("tool", text_of(one["content"]) or json.dumps(one["content"][0].get("json")))
            for one in results
        ]
        asked.turns += answered or [(role, text_of(blocks))]


def write(asked, says, _stand_in):
    tokens = says.tokens
    written = {"5m": tokens.cache_write, "1h": tokens.cache_write_1h}
    usage = {
        "inputTokens": tokens.input,
        "outputTokens": tokens.output + tokens.thinking,
        "cacheReadInputTokens": tokens.cache_read,
        "cacheWriteInputTokens": sum(written.values()),
    }
    usage["totalTokens"] = sum(usage.values())
    usage["cacheDetails"] = [{"ttl": ttl, "inputTokens": n} for ttl, n in written.items() if n]
    reason = "max_tokens" if says.cut_short else "tool_use" if says.calls else "end_turn"
    uses = [
        {"toolUseId": call.id, "name": call.name, "input": call.arguments} for call in says.calls
    ]
    metadata = {"usage": usage, "metrics": {"latencyMs": 1}}
    if not asked.streamed:
        blocks = ([{"text": says.text}] if says.text else []) + [{"toolUse": use} for use in uses]
        output = {"message": {"role": "assistant", "content": blocks}}
        return RawReply(200, {"output": output, "stopReason": reason} | metadata)
    frames = [frame("messageStart", {"role": "assistant"})]
    for piece in halves(says.text):
        frames.append(frame("contentBlockDelta", {"delta": {"text": piece}}, 0))
    frames.append(frame("contentBlockStop", {}, 0))
    if says.breaks_off:
        overloaded = frame("serviceUnavailableException", {"message": "Overloaded"})
        return _stream([*frames, overloaded])
    for index, use in enumerate(uses, 1):
        pieces = halves(json.dumps(use.pop("input")))
        frames.append(frame("contentBlockStart", {"start": {"toolUse": use}}, index))
        frames += [
            frame("contentBlockDelta", {"delta": {"toolUse": {"input": piece}}}, index)
            for piece in pieces
        ]
        frames.append(frame("contentBlockStop", {}, index))
    frames += [frame("messageStop", {"stopReason": reason}), frame("metadata", metadata)]
    return _stream(frames)


def frame(name, payload, index=None):
    kind = "exception" if name.endswith("Exception") else "event"
    named = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for key, value in named.items()
    )
    body = json.dumps(payload if index is None else payload | {"contentBlockIndex": index}).encode()
    prelude = struct.pack(">II", len(headers) + len(body) + 16, len(headers))
    packed = prelude + struct.pack(">I", crc32(prelude)) + headers + body
    return packed + struct.pack(">I", crc32(packed))


def _stream(frames):
    return RawReply(200, b"".join(frames), {"Content-Type": "application/vnd.amazon.eventstream"})


def read_claude(asked, stand_in):
    require("anthropic_version" in asked.body, "anthropic_version: Field required")
    anthropic.read(asked, stand_in)
    asked.streamed = asked.path.endswith("-stream")


def write_claude(asked, says, stand_in):
    whole = anthropic.message(asked, says, stand_in)
    if not asked.streamed:
        return RawReply(200, whole)
    encoded = (base64.b64encode(json.dumps(event).encode()) for event in anthropic.events(whole))
    return _stream(frame("chunk", {"bytes": event.decode()}) for event in encoded)


def read_titan(asked, _stand_in):
    asked.api, asked.turns = "embeddings", [("user", asked.body["inputText"])]


def write_titan(_asked, says, _stand_in):
    body = {"embedding": [0.5, 0.25], "inputTextTokenCount": says.tokens.input}
    return RawReply(200, body, {"X-Amzn-Bedrock-Input-Token-Count": says.tokens.input})


ROUTES = {
    "/model/(?P<model>.+)/converse(-stream)?$": (read, write),
    "/model/(?P<model>.*claude.*)/invoke(-with-response-stream)?$": (read_claude, write_claude),
    "/model/(?P<model>.*titan-embed.*)/invoke$": (read_titan, write_titan),
}
