"""Amazon Bedrock's Converse and InvokeModel, and the `boto3` client."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from goldtrace._providers import parts, sending
from goldtrace._providers.anthropic import Messages, parsed_arguments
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

_VENDOR = "aws.bedrock"
_INVOKE = re.compile(r"/model/(?P<model>.+)/invoke(-with-response-stream)?$")


class Converse(Api):
    name = "converse"
    vendor = _VENDOR
    path = re.compile(r"/model/(?P<model>.+)/converse(-stream)?$")
    content_keys = ("system", "messages", "toolConfig")

    def __init__(self, request: Request) -> None:
        super().__init__(request)
        self._tool_uses: dict[int, Json] = {}
        self._deltas: defaultdict[int, list[Json]] = defaultdict(list)

    def is_streamed(self) -> bool:
        return self.request.path.endswith("-stream")

    def prompt(self, content: Json) -> Prompt:
        messages = [
            {"role": message["role"], "parts": _parts(message["content"])}
            for message in content.get("messages") or ()
        ]
        listed = (content.get("toolConfig") or {}).get("tools") or ()
        tools = [
            parts.tool(spec["name"], spec.get("description"), spec["inputSchema"].get("json"))
            for spec in filter(None, (tool.get("toolSpec") for tool in listed))
        ]
        return Prompt(_parts(content.get("system")), messages, tools)

    def sampling(self, settings: Json) -> Json:
        return settings.get("inferenceConfig") or {}

    def add_event(self, event: Json) -> bool:
        ((kind, body),) = event.items()
        if kind == "contentBlockStart" and "toolUse" in body["start"]:
            self._tool_uses[body["contentBlockIndex"]] = body["start"]["toolUse"]
        elif kind == "contentBlockDelta":
            self._deltas[body["contentBlockIndex"]].append(body["delta"])
        elif kind in ("messageStop", "metadata", "error"):
            self.reply |= event if kind == "error" else body
        return kind in ("metadata", "error")

    def streamed_reply(self) -> Json:
        blocks = [self._block(at) for at in sorted({*self._tool_uses, *self._deltas})]
        return self.reply | {"output": {"message": {"content": blocks}}}

    def _block(self, at: int) -> Json:
        deltas = self._deltas[at]
        if at in self._tool_uses:
            written = "".join(delta["toolUse"]["input"] for delta in deltas)
            return {"toolUse": self._tool_uses[at] | {"input": parsed_arguments(written or "{}")}}
        if "reasoningContent" in deltas[0]:
            thought = "".join(delta["reasoningContent"].get("text", "") for delta in deltas)
            return {"reasoningContent": {"reasoningText": {"text": thought}}}
        return {"text": "".join(delta.get("text", "") for delta in deltas)}

    def output(self, reply: Json) -> list[Json]:
        message = (reply.get("output") or {}).get("message") or {}
        return parts.answer(_parts(message.get("content")), reply.get("stopReason"))

    def usage(self, reply: Json, headers: Mapping[str, str]) -> Json:
        if not (usage := reply.get("usage")):
            return {}
        read = usage.get("cacheReadInputTokens") or 0
        written = usage.get("cacheWriteInputTokens") or 0
        by_lifetime = {each["ttl"]: each["inputTokens"] for each in usage.get("cacheDetails") or ()}
        return {
            "input_tokens": usage["inputTokens"] + read + written,
            "output_tokens": usage["outputTokens"],
            "cached_input_tokens": read,
            "cache_write_tokens": written,
            "cache_write_1h_tokens": by_lifetime.get("1h"),
        }


def _parts(blocks: list[Part] | None) -> list[Part]:
    return [_part(block) for block in blocks or () if "cachePoint" not in block]


def _part(block: Part) -> Part:
    ((kind, body),) = block.items()
    match kind, body:
        case "text", _:
            return parts.text(body)
        case "reasoningContent", _:
            return parts.reasoning((body.get("reasoningText") or {}).get("text"))
        case "toolUse", _:
            return parts.tool_call(body.get("toolUseId"), body.get("name"), body.get("input"))
        case "toolResult", {"content": content}:
            result = next(iter(content[0].values())) if len(content) == 1 else content
            return parts.tool_result(body.get("toolUseId"), result, body.get("status") == "error")
        case _, {"format": form, "source": {"bytes": data}}:
            return parts.blob(f"{'application' if kind == 'document' else kind}/{form}", data)
    return {"type": kind, "part": block}


class InvokeClaude(Messages):
    """InvokeModel carries each model's own format, and Claude's is the Messages API."""

    vendor = _VENDOR
    path = _INVOKE

    def is_streamed(self) -> bool:
        return self.request.path.endswith("-stream")

    def add_event(self, event: Json) -> bool:
        return super().add_event(
            _unwrapped(event) if "chunk" in event else event | {"type": "error"}
        )


class InvokeModel(Api):
    """For any other model, Bedrock's own count of tokens is read, but no content."""

    vendor = _VENDOR
    path = _INVOKE

    def is_streamed(self) -> bool:
        return self.request.path.endswith("-stream")

    def add_event(self, event: Json) -> bool:
        self.reply = _unwrapped(event) if "chunk" in event else event
        return "error" in event

    def usage(self, reply: Json, headers: Mapping[str, str]) -> Json:
        if counts := reply.get("amazon-bedrock-invocationMetrics"):
            sent, received = counts["inputTokenCount"], counts["outputTokenCount"]
        else:
            sent = headers.get("x-amzn-bedrock-input-token-count")
            received = headers.get("x-amzn-bedrock-output-token-count", 0)
        return {} if sent is None else {"input_tokens": int(sent), "output_tokens": int(received)}


class InvokeEmbedding(InvokeModel):
    name = operation = "embeddings"
    path = re.compile(r"/model/(?P<model>.*embed.*)/invoke$")


def _unwrapped(event: Json) -> Json:
    inner: Json = json.loads(base64.b64decode(event["chunk"]["bytes"]))
    return inner


class _Botocore:
    def __init__(self, streamed: bool) -> None:
        self._streamed = streamed

    def reply(self, response: Any) -> Reply:
        unread = self._streamed and response.status_code < 300
        return Reply(response.status_code, response.headers, None if unread else response.content)

    def load(self, response: Any) -> None:
        """A refusal is read by `reply`, and Bedrock stores nothing whose id would be needed."""

    def watch(self, call: ModelCall, response: Any) -> None:
        if call.api.is_streamed():
            call.watch(response.raw, "stream", "close")
        else:  # InvokeModel gives the app a file to read.
            call.watch_file(response.raw)


def _call(original: Any, endpoint: Any, args: Any, kwargs: Any) -> Any:
    """Only Bedrock's runtime is a model's endpoint. AWS's other services are left alone."""
    operation = argument(args, kwargs, 0, "operation_model")
    service = getattr(getattr(operation, "service_model", None), "service_name", None)
    if service != "bedrock-runtime":
        return original(*args, **kwargs)
    url = argument(args, kwargs, 1, "request_dict")["url"]
    with sending.client_call(_VENDOR, Request("POST", url, None).address):
        return original(*args, **kwargs)


def _request_of(given: Any) -> Request | None:
    return Request(given.method, given.url, given.body) if sending.in_client_call() else None


def _send(original: Any, _session: Any, args: Any, kwargs: Any) -> Any:
    given = argument(args, kwargs, 0, "request")
    transport = _Botocore(getattr(given, "stream_output", False))
    request = sending.described(_request_of, given)
    return sending.send(request, transport, lambda: original(*args, **kwargs))


def _hook_client() -> None:
    wrap("botocore.endpoint", "Endpoint.make_request", _call)
    wrap("botocore.httpsession", "URLLib3Session.send", _send)


PROVIDER = Provider(
    apis=(Converse, InvokeClaude, InvokeEmbedding, InvokeModel),
    hook_client=_hook_client,
    url_variables=("AWS_ENDPOINT_URL_BEDROCK_RUNTIME",),
    reads=("/count-tokens", "/apply"),
    account_faults={
        "ServiceQuotaExceededException": EMPTY_BALANCE,
        "Too many tokens per day": EMPTY_BALANCE,
        "INVALID_PAYMENT_INSTRUMENT": EMPTY_BALANCE,
        "ModelErrorException": "the model failed",
    },
)
