"""The parts of a message, as the GenAI conventions spell them."""

from collections.abc import Callable
from typing import Any

Part = dict[str, Any]


def parts_of(content: Any, read_block: Callable[[Part], Part]) -> list[Part]:
    """Read content that is a text or a list of blocks. A vendor's own block may be kept as is."""
    blocks = content if isinstance(content, list) else [content] if content else []
    return [read_block(block) if isinstance(block, dict) else text(block) for block in blocks]


def text(content: Any) -> Part:
    return {"type": "text", "content": str(content)}


def reasoning(content: str | None) -> Part:
    return {"type": "reasoning", "content": content}


def blob(mime_type: str, data: str | None) -> Part:
    return {
        "type": "blob",
        "modality": _modality(mime_type),
        "mime_type": mime_type,
        "content": data,
    }


def uri(mime_type: str, address: str | None) -> Part:
    return {"type": "uri", "modality": _modality(mime_type), "uri": address}


def _modality(mime_type: str) -> str:
    kind = mime_type.partition("/")[0]
    return kind if kind in ("image", "audio", "video") else "document"


def tool_call(call_id: str | None, name: str | None, arguments: Any) -> Part:
    """Arguments stay as the model wrote them, as an object or as text."""
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def tool_result(call_id: str | None, result: Any, is_error: bool = False) -> Part:
    part = {"type": "tool_call_response", "id": call_id, "response": result}
    return part | {"is_error": True} if is_error else part


def tool(name: str | None, description: Any = None, schema: Any = None, kind: Any = None) -> Part:
    """Describe a tool. One that is built into the provider has a `kind`, and may have no name."""
    kind = kind or "function"
    return {"type": kind, "name": name or kind, "description": description, "parameters": schema}


def answer(parts: list[Part], finish_reason: str | None) -> list[Part]:
    return [{"role": "assistant", "parts": parts, "finish_reason": finish_reason}] if parts else []
