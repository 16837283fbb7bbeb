"""The workflow that stands behind a prompt candidate: one chat request."""

import functools
import os
from typing import Any

from openai import OpenAI


@functools.cache
def _client(base_url: str | None, key_variable: str | None) -> OpenAI:
    key = os.environ.get(key_variable, "").strip() if key_variable else ""
    # A local server wants no key, but the client insists on one.
    return OpenAI(base_url=base_url, api_key=key or "none")


def complete(
    request: dict[str, Any], base_url: str | None, key_variable: str | None
) -> dict[str, Any]:
    chat = _client(base_url, key_variable).chat
    message = chat.completions.create(**request).choices[0].message
    requested = [call.function for call in message.tool_calls or [] if call.type == "function"]
    return {
        "text": message.content or message.refusal,
        "tool_calls": [{"name": call.name, "arguments": call.arguments} for call in requested],
    }
