"""Gemini, at Google AI and on Vertex AI, and the `google-genai` client."""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any

from goldtrace._providers import parts, sending
from goldtrace._providers.call import ModelCall
from goldtrace._providers.parts import Part
from goldtrace._providers.patching import argument, wrap
from goldtrace._providers.provider import (
    EMPTY_BALANCE,
    Api,
    Json,
    Prompt,
    Provider,
    Reply,
    Request,
)


class GenerateContent(Api):
    name = operation = "generate_content"
    vendor = "gcp.gemini"
    path = re.compile(r"/(?P<model>[^/]+):(streamG|g)enerateContent$")
    content_keys = ("systemInstruction", "system_instruction", "contents", "tools")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._candidates: defaultdict[int, Json] = defaultdict(lambda: {"parts": []})

    def is_streamed(self) -> bool:
        return "alt=sse" in self.request.url

    def prompt(self, content: Json) -> Prompt:
        system = _get(content, "systemInstruction") or {}
        messages = [
            {"role": "assistant" if turn.get("role") == "model" else "user", "parts": _parts(turn)}
            for turn in content["contents"]
        ]
        tools = [each for tool in content.get("tools") or () for each in _tools(tool)]
        return Prompt(_parts(system), messages, tools)

    def sampling(self, settings: Json) -> Json:
        return _get(settings, "generationConfig") or {}

    def add_event(self, event: Json) -> bool:
        self.reply |= event
        for candidate in event.get("candidates") or ():
            so_far = self._candidates[candidate.get("index") or 0]
            so_far["parts"] += (candidate.get("content") or {}).get("parts") or ()
            so_far["finishReason"] = candidate.get("finishReason") or so_far.get("finishReason")
        return "error" in event

    def streamed_reply(self) -> Json:
        candidates = [
            each | {"content": {"parts": list(_joined(each["parts"]))}}
            for each in self._candidates.values()
        ]
        # Each event has the count so far, which is final only once every candidate has stopped.
        unfinished = not all(each["finishReason"] for each in candidates)
        return (
            self.reply | {"candidates": candidates} | ({"usageMetadata": {}} if unfinished else {})
        )

    def identify(self, reply: Json) -> tuple[str | None, str | None]:
        return reply.get("responseId"), reply.get("modelVersion")

    def output(self, reply: Json) -> list[Json]:
        return [
            message
            for each in reply.get("candidates") or ()
            for message in parts.answer(_parts(each.get("content") or {}), each.get("finishReason"))
        ]

    def usage(self, reply: Json, headers: Mapping[str, str]) -> Json:
        usage = reply.get("usageMetadata") or {}
        if "promptTokenCount" not in usage:
            return {}

        def audio(key: str) -> int:
            counts = usage.get(key) or ()
            return sum(one.get("tokenCount", 0) for one in counts if one.get("modality") == "AUDIO")

        thinking = usage.get("thoughtsTokenCount") or 0
        return {
            "input_tokens": usage["promptTokenCount"] + (usage.get("toolUsePromptTokenCount") or 0),
            "output_tokens": (usage.get("candidatesTokenCount") or 0) + thinking,
            "cached_input_tokens": usage.get("cachedContentTokenCount"),
            "reasoning_tokens": thinking,
            "audio_input_tokens": audio("promptTokensDetails"),
            "cached_audio_tokens": audio("cacheTokensDetails"),
            "audio_output_tokens": audio("candidatesTokensDetails"),
        }

    def remote_tools(self) -> Iterator[str]:
        for tool in self.request.body.get("tools") or ():
            for server in _get(tool, "mcpServers") or ():
                transport = _get(server, "streamableHttpTransport") or {}
                yield transport.get("url") or server.get("name") or "mcp"


class EmbedContent(Api):
    name = operation = "embeddings"
    vendor = "gcp.gemini"
    path = re.compile(
        r"/(?=.*:(embedContent|batchEmbedContents)$|[^/]*embedding[^/]*:predict$)(?P<model>[^/]+):\w+$"
    )
    content_keys = ("content", "requests", "instances")

    def usage(self, reply: Json, headers: Mapping[str, str]) -> Json:
        """Google AI often reports no usage for embeddings, which leaves their cost unknown."""
        if predictions := reply.get("predictions"):
            counts = (each["embeddings"]["statistics"]["token_count"] for each in predictions)
            return {"input_tokens": int(sum(counts))}
        return {"input_tokens": (reply.get("usageMetadata") or {}).get("promptTokenCount")}


def _get(holder: Json, key: str) -> Any:
    """Google reads `inlineData` and `inline_data` alike, and clients send both."""
    return holder.get(key) or holder.get(_snake_case(key))


@functools.cache
def _snake_case(key: str) -> str:
    return re.sub("([A-Z])", r"_\1", key).lower()


def _tools(tool: Json) -> Iterator[Part]:
    for function in _get(tool, "functionDeclarations") or ():
        schema = function.get("parameters") or _get(function, "parametersJsonSchema")
        yield parts.tool(function.get("name"), function.get("description"), schema)
    yield from (parts.tool(None, kind=kind) for kind in tool if not kind.startswith("function"))


def _parts(turn: Json) -> list[Part]:
    return parts.parts_of(turn.get("parts"), _part)


def _part(part: Part) -> Part:
    if "text" in part:
        return parts.reasoning(part["text"]) if part.get("thought") else parts.text(part["text"])
    if call := _get(part, "functionCall"):
        return parts.tool_call(call.get("id"), call.get("name"), call.get("args") or {})
    if result := _get(part, "functionResponse"):
        return parts.tool_result(result.get("id"), result.get("response"))
    if data := _get(part, "inlineData"):
        return parts.blob(_get(data, "mimeType") or "", data.get("data"))
    if file := _get(part, "fileData"):
        return parts.uri(_get(file, "mimeType") or "", _get(file, "fileUri"))
    return {"type": next(iter(part), "unknown"), "part": part}


def _joined(streamed: list[Part]) -> Iterator[Part]:
    """Make one part of each run of streamed text or thought."""
    runs = groupby(streamed, lambda part: ("text" in part, bool(part.get("thought"))))
    for (is_text, thought), run in runs:
        if not is_text:
            yield from run
        elif text := "".join(part["text"] for part in run):
            yield {"text": text, "thought": thought}


class _Client:
    """`google-genai` sends through httpx, aiohttp or requests, so it is hooked above all three.

    It raises on a refusal. Here that error stands for the response, and is raised again afterwards.
    """

    def __init__(self, chunks: str) -> None:
        self._chunks = chunks

    def reply(self, response: Any) -> Reply:
        if isinstance(response, Exception):
            error: Any = response
            headers = getattr(error.response, "headers", None) or {}
            return Reply(error.code, headers, json.dumps(error.details, default=str).encode())
        body = response.response_stream
        return Reply(200, {}, "".join(body).encode() if isinstance(body, list) else None)

    async def load(self, response: Any) -> None:
        """The client has already read every body but a model's stream."""

    def watch(self, call: ModelCall, response: Any) -> None:
        call.watch(response, self._chunks)


def _request_of(client: Any, args: Any, kwargs: Any) -> Request:
    given = argument(args, kwargs, 0, "http_request")
    content = json.dumps(given.data) if isinstance(given.data, dict) else given.data
    vendor = "gcp.vertex_ai" if client.vertexai else "gcp.gemini"
    return Request(given.method, str(given.url), content, vendor)


def _as_response(error: Exception) -> Exception:
    if isinstance(getattr(error, "code", None), int) and hasattr(error, "details"):
        return error
    raise error


def _unless_refusal(response: Any) -> Any:
    if isinstance(response, Exception):
        raise response
    return response


def _send(original: Any, client: Any, args: Any, kwargs: Any) -> Any:
    def attempt() -> Any:
        try:
            return original(*args, **kwargs)
        except Exception as error:
            return _as_response(error)

    request = sending.described(_request_of, client, args, kwargs)
    return _unless_refusal(sending.send(request, _Client("segments"), attempt))


async def _send_async(original: Any, client: Any, args: Any, kwargs: Any) -> Any:
    async def attempt() -> Any:
        try:
            return await original(*args, **kwargs)
        except Exception as error:
            return _as_response(error)

    request = sending.described(_request_of, client, args, kwargs)
    return _unless_refusal(await sending.send_async(request, _Client("async_segments"), attempt))


def _hook_client() -> None:
    wrap("google.genai._api_client", "BaseApiClient._request_once", _send)
    wrap("google.genai._api_client", "BaseApiClient._async_request_once", _send_async)


PROVIDER = Provider(
    apis=(GenerateContent, EmbedContent),
    hook_client=_hook_client,
    hosts=("generativelanguage.googleapis.com:443",),
    url_variables=("GOOGLE_GEMINI_BASE_URL",),
    stores=("files", "cachedContents", "fileSearchStores", "batches", "interactions"),
    reads=(":countTokens", ":computeTokens"),
    account_faults={
        "credits are depleted": EMPTY_BALANCE,
        "spending cap": EMPTY_BALANCE,
        "BILLING_DISABLED": EMPTY_BALANCE,
        "enable billing": EMPTY_BALANCE,
        "API_KEY_INVALID": "the key is not valid",
        "API key not valid": "the key is not valid",
        "User location is not supported": "it does not serve this location",
    },
    retry_delay=re.compile(r'"retryDelay":\s*"([\d.]+)s"'),
)
