"""The parts of a message, as the GenAI conventions spell them."""

import json
from contextlib import suppress
from typing import Any

Part = dict[str, Any]


def content_parts(content: Any) -> list[Part]:
    if isinstance(content, list):
        return [_part(part) for part in content]
    return [_part(content)] if content else []


def _part(part: Any) -> Part:
    if not isinstance(part, dict):
        return {"type": "text", "content": str(part)}
    kind = part.get("type")
    if kind in ("text", "input_text", "output_text", "refusal"):
        return {"type": "text", "content": part.get("text") or part.get("refusal") or ""}
    if image := part.get("image_url"):
        uri = image.get("url") if isinstance(image, dict) else image
        return {"type": "uri", "modality": "image", "uri": uri}
    return part


def tool_call(call_id: str | None, call: dict[str, Any]) -> Part:
    """Arguments that are not JSON stay as the model wrote them."""
    arguments: Any = call.get("arguments", call.get("input"))
    with suppress(TypeError, ValueError):
        arguments = json.loads(arguments)
    return {"type": "tool_call", "id": call_id, "name": call.get("name"), "arguments": arguments}


def tool_result(call_id: str | None, result: Any) -> Part:
    return {"type": "tool_call_response", "id": call_id, "response": result}
