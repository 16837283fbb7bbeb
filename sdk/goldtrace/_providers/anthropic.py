"""Anthropic's Messages API, at Anthropic and on Vertex AI. `bedrock.py` has it on Bedrock."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from goldtrace._providers import parts
from goldtrace._providers.parts import Part
from goldtrace._providers.provider import EMPTY_BALANCE, Api, Json, Prompt, Provider, Request
from goldtrace._providers.transports import hook_generated_client


class Messages(Api):
    name = "messages"
    vendor = "anthropic"
    path = re.compile(
        r"/messages$|/anthropic/models/(?!count-tokens)(?P<model>[^/]+):(streamR|r)awPredict$"
    )
    content_keys = ("system", "messages", "tools")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._blocks: dict[int, Json] = {}
        self._pieces: defaultdict[int, list[str]] = defaultdict(list)

    @classmethod
    def accepts(cls, request: Request) -> bool:
        body = request.body
        return "messages" in body and ("model" in body or "anthropic_version" in body)

    def prompt(self, content: Json) -> Prompt:
        messages = [
            {"role": message["role"], "parts": parts.parts_of(message["content"], _part)}
            for message in content["messages"]
        ]
        tools = [
            parts.tool(*map(tool.get, ("name", "description", "input_schema", "type")))
            for tool in content.get("tools") or ()
        ]
        return Prompt(parts.parts_of(content.get("system"), _part), messages, tools)

    def add_event(self, event: Json) -> bool:
        match event.get("type"):
            case "message_start":
                self.reply = event["message"]
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                delta = event["delta"]
                piece = delta.get("text") or delta.get("thinking") or delta.get("partial_json")
                self._pieces[event["index"]].append(piece or "")
            case "message_delta":
                final = {key: count for key, count in (event.get("usage") or {}).items() if count}
                usage = (self.reply.get("usage") or {}) | final
                self.reply |= event["delta"] | {"usage": usage}
            case "error":
                self.reply["error"] = event.get("error") or event
        return event.get("type") in ("message_stop", "error")

    def streamed_reply(self) -> Json:
        blocks = [_filled(block, "".join(self._pieces[at])) for at, block in self._blocks.items()]
        # Until the stream says why it stopped, its count of output tokens is a placeholder.
        usage = self.reply.get("usage") if self.reply.get("stop_reason") else None
        return self.reply | {"content": blocks, "usage": usage}

    def output(self, reply: Json) -> list[Json]:
        return parts.answer(parts.parts_of(reply.get("content"), _part), reply.get("stop_reason"))

    def usage(self, reply: Json, headers: Mapping[str, str]) -> Json:
        if not (usage := reply.get("usage")):
            return {}
        read = usage.get("cache_read_input_tokens") or 0
        written = usage.get("cache_creation_input_tokens") or 0
        by_lifetime = usage.get("cache_creation") or {}
        return {
            "input_tokens": usage["input_tokens"] + read + written,
            "output_tokens": usage["output_tokens"],
            "cached_input_tokens": read,
            "cache_write_tokens": written,
            "cache_write_1h_tokens": by_lifetime.get("ephemeral_1h_input_tokens"),
            "reasoning_tokens": (usage.get("output_tokens_details") or {}).get("thinking_tokens"),
            "web_searches": (usage.get("server_tool_use") or {}).get("web_search_requests"),
        }

    def changes(self) -> Iterator[str]:
        container = self.request.body.get("container")
        if found := container.get("id") if isinstance(container, dict) else container:
            yield found

    def creates(self, reply: Json) -> Iterator[str | None]:
        yield (reply.get("container") or {}).get("id")

    def remote_tools(self) -> Iterator[str]:
        for server in self.request.body.get("mcp_servers") or ():
            yield server.get("url") or server["name"]


def _filled(block: Json, streamed: str) -> Json:
    kind = block.get("type")
    if kind in ("text", "thinking"):
        return block | {kind: (block.get(kind) or "") + streamed}
    return block | {"input": parsed_arguments(streamed)} if streamed else block


def parsed_arguments(streamed: str) -> Any:
    """The arguments of a stream that was cut short stay as text."""
    try:
        return json.loads(streamed)
    except ValueError:
        return streamed


def _part(block: Part) -> Part:
    match block.get("type"), block.get("source"):
        case "text", _:
            return parts.text(block["text"])
        case "thinking", _:
            return parts.reasoning(block.get("thinking"))
        case "tool_use", _:
            return parts.tool_call(block.get("id"), block.get("name"), block.get("input"))
        case "tool_result", _:
            failed = bool(block.get("is_error"))
            return parts.tool_result(block.get("tool_use_id"), block.get("content"), failed)
        case _, {"type": "base64", "media_type": mime_type, "data": data}:
            return parts.blob(mime_type, data)
        case str(kind), {"type": "url", "url": url}:
            return parts.uri(kind, url)
    return block


PROVIDER = Provider(
    apis=(Messages,),
    hook_client=lambda: hook_generated_client(
        "anthropic", "anthropic", {"Bedrock": "aws.bedrock", "Vertex": "gcp.vertex_ai"}
    ),
    hosts=("api.anthropic.com:443",),
    url_variables=("ANTHROPIC_BASE_URL",),
    stores=("files", "batches"),
    reads=("/count_tokens", "/count-tokens:rawPredict"),
    account_faults={
        "credit balance is too low": EMPTY_BALANCE,
        "API usage limits": EMPTY_BALANCE,
        "billing_error": EMPTY_BALANCE,
        "organization has been disabled": "the organization is disabled",
    },
)
