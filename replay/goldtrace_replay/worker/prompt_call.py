"""The workflow that stands behind a prompt candidate: one chat request."""

import functools
from typing import Any

from openai import OpenAI

from goldtrace_evaluators.model_access import ModelAccess


@functools.cache
def _client(base_url: str | None, api_key_env: str | None) -> OpenAI:
    return ModelAccess(base_url=base_url, api_key_env=api_key_env).client()


def complete(
    request: dict[str, Any], base_url: str | None, api_key_env: str | None
) -> dict[str, Any]:
    chat = _client(base_url, api_key_env).chat
    message = chat.completions.create(**request).choices[0].message
    requested = [call.function for call in message.tool_calls or [] if call.type == "function"]
    return {
        "text": message.content or message.refusal,
        "tool_calls": [{"name": call.name, "arguments": call.arguments} for call in requested],
    }
