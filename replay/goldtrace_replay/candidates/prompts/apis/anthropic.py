"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any, ClassVar

from goldtrace_replay.candidates.prompts.apis.base import (
    BUDGETS,
    Api,
    effort_of,
    listed,
    put,
    schema_format,
    value_at,
)
from goldtrace_replay.candidates.prompts.dialogue import (
    Call,
    Dialogue,
    Json,
    Media,
    Part,
    Result,
    Text,
    Tool,
    Turn,
    only_there,
)
from goldtrace_replay.candidates.prompts.families import claude_version

_THOUGHTS = ("thinking", "redacted_thinking")
_CHOICES = {"auto": "auto", "any": "required", "none": "none"}


class Messages(Api):
    name = "messages"
    title = "Anthropic's Messages API"
    paths: ClassVar = {
        **{name: name for name in ("temperature", "top_p", "top_k", "max_tokens")},
        "stop": "stop_sequences",
    }
    also_read = (
        *("system", "messages", "tools", "tool_choice", "thinking", "anthropic_version"),
        *("output_config.format", "output_config.effort"),
    )
    only_here = ("mcp_servers", "container")

    def set_prompt(self, body: Json, prompt: str) -> None:
        # Without its cache mark, the new prompt would seem dearer than it will be.
        marks = [block for block in listed(body.get("system")) if block.get("cache_control")]
        body["system"] = [marks[-1] | {"text": prompt}] if marks else prompt

    def read(self, body: Json) -> Dialogue:
        messages: list[Json] = [
            {"role": "system", "content": body.get("system")},
            *body["messages"],
        ]
        turns = [
            Turn(m["role"], [_part(b) for b in listed(m["content"]) if b["type"] not in _THOUGHTS])
            for m in messages
            if m["content"]
        ]
        return Dialogue(turns, list(map(_tool, body.get("tools") or ())))

    def write(self, dialogue: Dialogue) -> Json:
        messages: list[Json] = [
            {"role": turn.role, "content": list(map(self._block, turn.parts))}
            for turn in dialogue.alternating()
        ]
        tools = [
            tool.described(input_schema=tool.schema, strict=tool.strict or None)
            for tool in dialogue.tools
        ]
        body = {"system": "\n".join(dialogue.instructions()), "messages": messages, "tools": tools}
        return {key: value for key, value in body.items() if value}

    def _block(self, part: Part) -> Json:
        if isinstance(part, Text):
            return {"type": "text", "text": part.text}
        if isinstance(part, Call):
            return {"type": "tool_use", "id": part.id, "name": part.name, "input": part.as_object}
        if isinstance(part, Result):
            content = [self._block(each) for each in part.parts if each != Text("")]
            result = {"type": "tool_result", "tool_use_id": part.id, "content": content}
            return result | ({"is_error": True} if part.is_error else {})
        if part.kind != "image" and part.mime_type != "application/pdf":
            raise part.refused_by(self.title)
        inline = {"type": "base64", "media_type": part.mime_type, "data": part.data}
        source = {"type": "url", "url": part.url} if part.url else inline
        return {"type": "image" if part.kind == "image" else "document", "source": source}

    def settings(self, body: Json) -> Json:
        settings = super().settings(body) | thinking_settings(body)
        match body.get("tool_choice"):
            case {"type": "tool", "name": name}:
                settings["tool_choice"] = {"name": name}
            case {"type": kind} if kind in _CHOICES:
                settings["tool_choice"] = _CHOICES[kind]
        if value_at(body, "tool_choice.disable_parallel_tool_use"):
            settings["parallel_tool_calls"] = False
        if schema := value_at(body, "output_config.format.schema"):
            settings["response_format"] = schema_format(schema)
        return settings

    def set(self, body: Json, name: str, value: Any, model: str) -> bool:
        if name == "reasoning_effort":
            return set_thinking(body, value, model)
        if name == "response_format":
            schema = value_at(value, "json_schema.schema")
            put(body, "output_config.format", schema and {"type": "json_schema", "schema": schema})
            return bool(schema) or value is None
        if name == "tool_choice":
            kinds = {ours: {"type": theirs} for theirs, ours in _CHOICES.items()}
            chosen = {"type": "tool"} | value if isinstance(value, dict) else kinds.get(value)
            put(body, name, chosen)
        elif name == "parallel_tool_calls":
            if value is False and value_at(body, "tool_choice.type") != "none":
                body.setdefault("tool_choice", {"type": "auto"})
                put(body, "tool_choice.disable_parallel_tool_use", True)
            else:
                put(body, "tool_choice.disable_parallel_tool_use", None)
        else:
            return super().set(body, name, value, model)
        return True

    def fit_history(self, body: Json, model: str, *, is_new_model: bool) -> Iterator[str]:
        is_adaptive = value_at(body, "thinking.type") == "adaptive"
        if is_new_model and is_adaptive and (claude_version(model) or (5, 0)) < (4, 6):
            set_thinking(body, thinking_settings(body)["reasoning_effort"], model)
            yield "adaptive thinking became a budget"


def thinking_settings(fields: Json) -> Json:
    match fields.get("thinking"):
        case {"type": "enabled", "budget_tokens": int(budget)}:
            return {"reasoning_effort": effort_of(budget)}
        case {"type": "adaptive"}:
            effort = value_at(fields, "output_config.effort")
            return {"reasoning_effort": effort if effort in BUDGETS else "high"}
    return {}


def set_thinking(fields: Json, effort: str | None, model: str) -> bool:
    put(fields, "thinking", None)
    put(fields, "output_config.effort", None)
    if effort in (None, "none"):
        return True
    version = claude_version(model)
    if version is None or version < (3, 7):
        return False
    if version < (4, 6):
        budget = BUDGETS.get(str(effort), BUDGETS["high"])
        fields["thinking"] = {"type": "enabled", "budget_tokens": budget}
    else:
        fields["thinking"] = {"type": "adaptive"}
        put(fields, "output_config.effort", "low" if effort == "minimal" else effort)
    return True


def _tool(tool: Json) -> Tool:
    if tool.get("type") not in (None, "custom"):
        return Tool(tool["type"], is_built_in=True)
    about, strict = tool.get("description"), bool(tool.get("strict"))
    return Tool(tool["name"], about, tool["input_schema"], strict)


def _part(block: Json) -> Part:
    if block["type"] == "tool_use":
        return Call(block["id"], block["name"], block["input"])
    if block["type"] == "tool_result":
        said = list(map(_said, listed(block.get("content"))))
        return Result(block["tool_use_id"], said, is_error=bool(block.get("is_error")))
    return _said(block)


def _said(block: Json) -> Text | Media:
    match block:
        case {"type": "text", "text": text} | {"source": {"type": "text", "data": text}}:
            return Text(text)
        case {"source": {"type": "base64", "media_type": mime_type, "data": data}}:
            return Media(mime_type, data)
        case {"type": kind, "source": {"type": "url", "url": url}}:
            return Media.at(url, "image/*" if kind == "image" else "application/pdf")
    raise only_there("file_id" if value_at(block, "source.file_id") else block["type"])
