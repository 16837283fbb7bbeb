"""The APIs that a judge can be reached through: OpenAI's chat, Anthropic's and Gemini's."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple
from urllib.parse import quote

from goldtrace_schemas.trace import Usage

Json = dict[str, Any]


class Reply(NamedTuple):
    text: str
    cut_short: bool
    usage: Usage | None


class Options(NamedTuple):
    """What a request asks for beyond its messages. A server may turn out to refuse any of it."""

    cap: int
    cap_is_for_completion: bool = False  # OpenAI's newer name for the cap.
    has_temperature: bool = True
    has_schema: bool = True


class Vendor(ABC):
    model_prefix: ClassVar[str]  # How the names of its own models begin.
    url: ClassVar[str]
    url_variable: ClassVar[str]
    key_variables: ClassVar[tuple[str, ...]]

    @abstractmethod
    def headers(self, key: str) -> dict[str, str]:
        """Return the headers of each request, with the key."""

    @abstractmethod
    def request(
        self, model: str, system: str, user: str, schema: Json, options: Options
    ) -> tuple[str, Json]:
        """Return the path below the base URL, and the body."""

    @abstractmethod
    def reply(self, body: Json) -> Reply:
        """Read a reply, without its thinking. May raise on a body of another shape."""


class OpenAi(Vendor):
    model_prefix = "gpt-"
    url = "https://api.openai.com/v1"
    url_variable = "OPENAI_BASE_URL"
    key_variables = ("OPENAI_API_KEY",)

    def headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def request(
        self, model: str, system: str, user: str, schema: Json, options: Options
    ) -> tuple[str, Json]:
        body: Json = {
            "model": model,
            "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
            "max_completion_tokens" if options.cap_is_for_completion else "max_tokens": options.cap,
        }
        if options.has_temperature:
            body["temperature"] = 0
        if options.has_schema:
            named = {"name": "verdict", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": named}
        return "/chat/completions", body

    def reply(self, body: Json) -> Reply:
        choice, used = body["choices"][0], body.get("usage") or {}
        text = _spoken(choice["message"].get("content") or choice["message"].get("refusal") or "")
        sent, received, usage = used.get("prompt_tokens"), used.get("completion_tokens"), None
        if sent is not None and received is not None:
            cached = (used.get("prompt_tokens_details") or {}).get("cached_tokens") or 0
            # Gemini's compatible endpoint counts thinking only in the total.
            received = max(received, (used.get("total_tokens") or 0) - sent)
            usage = Usage(input_tokens=sent, output_tokens=received, cached_input_tokens=cached)
        return Reply(text, choice.get("finish_reason") == "length", usage)


class Anthropic(Vendor):
    model_prefix = "claude-"
    url = "https://api.anthropic.com"
    url_variable = "ANTHROPIC_BASE_URL"
    key_variables = ("ANTHROPIC_API_KEY",)

    def headers(self, key: str) -> dict[str, str]:
        return {"x-api-key": key, "anthropic-version": "2023-06-01"}

    def request(
        self, model: str, system: str, user: str, schema: Json, options: Options
    ) -> tuple[str, Json]:
        body: Json = {"model": model, "max_tokens": options.cap, "system": system}
        body["messages"] = [{"role": "user", "content": user}]
        if options.has_temperature:
            body["temperature"] = 0
        if options.has_schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return "/v1/messages", body

    def reply(self, body: Json) -> Reply:
        usage = None
        if used := body.get("usage"):
            read = used.get("cache_read_input_tokens") or 0
            written = used.get("cache_creation_input_tokens") or 0
            usage = Usage(
                input_tokens=used["input_tokens"] + read + written,
                output_tokens=used["output_tokens"],
                cached_input_tokens=read,
                cache_write_tokens=written,
            )
        return Reply(_spoken(body["content"]), body.get("stop_reason") == "max_tokens", usage)


class Google(Vendor):
    model_prefix = "gemini-"
    url = "https://generativelanguage.googleapis.com"
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")

    def headers(self, key: str) -> dict[str, str]:
        return {"x-goog-api-key": key}

    def request(
        self, model: str, system: str, user: str, schema: Json, options: Options
    ) -> tuple[str, Json]:
        config: Json = {"maxOutputTokens": options.cap}
        if options.has_temperature:
            config["temperature"] = 0
        if options.has_schema:
            config |= {"responseMimeType": "application/json", "responseJsonSchema": schema}
        return f"/v1beta/models/{quote(model.removeprefix('models/'), safe='')}:generateContent", {
            "systemInstruction": {"parts": [{"text": system}]},
            "contents": [{"role": "user", "parts": [{"text": user}]}],
            "generationConfig": config,
        }

    def reply(self, body: Json) -> Reply:
        # A prompt that Google blocks gets feedback in place of candidates.
        is_blocked = "promptFeedback" in body and "candidates" not in body
        candidate = {} if is_blocked else body["candidates"][0]
        used, usage = body.get("usageMetadata") or {}, None
        if "promptTokenCount" in used:
            thinking = used.get("thoughtsTokenCount") or 0
            usage = Usage(
                input_tokens=used["promptTokenCount"],
                output_tokens=(used.get("candidatesTokenCount") or 0) + thinking,
                cached_input_tokens=used.get("cachedContentTokenCount") or 0,
                reasoning_tokens=thinking,
            )
        text = _spoken((candidate.get("content") or {}).get("parts") or [])
        return Reply(text, candidate.get("finishReason") == "MAX_TOKENS", usage)


def _spoken(content: Any) -> str:
    """Join the text of content that comes in parts, and leave out the parts that are thinking."""
    if not isinstance(content, list):
        return str(content)
    parts = [{"text": part} if isinstance(part, str) else part for part in content]
    return "".join(
        part.get("text") or ""
        for part in parts
        if part.get("type", "text") in ("text", "output_text") and not part.get("thought")
    )


VENDORS: dict[str, Vendor] = {"openai": OpenAi(), "anthropic": Anthropic(), "google": Google()}
