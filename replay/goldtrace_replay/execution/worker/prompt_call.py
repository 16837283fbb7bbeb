"""The workflow that stands behind a prompt candidate: one chat request."""

import functools
import os
from typing import Any

from openai import OpenAI


@functools.cache
def _client(base_url: str | None, api_key_env: str) -> OpenAI:
    # A local server wants no key, but the client insists on one.
    return OpenAI(base_url=base_url, api_key=os.environ.get(api_key_env) or "none")


def complete(request: dict[str, Any], base_url: str | None, api_key_env: str) -> dict[str, Any]:
    chat = _client(base_url, api_key_env).chat
    message = chat.completions.create(**request).choices[0].message
    requested = [call.function for call in message.tool_calls or [] if call.type == "function"]
    return {
        "text": message.content or message.refusal,
        "tool_calls": [{"name": call.name, "arguments": call.arguments} for call in requested],
    }
