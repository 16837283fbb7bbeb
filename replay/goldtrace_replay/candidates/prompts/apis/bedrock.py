"""Amazon Bedrock's Converse."""

import json
from typing import Any, ClassVar

from goldtrace_replay.candidates.prompts.apis.anthropic import set_thinking, thinking_settings
from goldtrace_replay.candidates.prompts.apis.base import Api, put, schema_format, value_at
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
    UnfaithfulError,
    only_there,
    text_of,
)

_NAMES = {
    "temperature": "temperature",
    "top_p": "topP",
    "max_tokens": "maxTokens",
    "stop": "stopSequences",
}
_OWN_FIELDS = "additionalModelRequestFields"
_FORMAT = "outputConfig.textFormat"
_CHOICE = "toolConfig.toolChoice"
_UNSPOKEN = {"cachePoint", "reasoningContent"}


class Converse(Api):
    name = "converse"
    title = "Bedrock's Converse API"
    paths: ClassVar = {ours: f"inferenceConfig.{theirs}" for ours, theirs in _NAMES.items()}
    also_read = (
        *("system", "messages", "toolConfig.tools", _CHOICE, _FORMAT),
        f"{_OWN_FIELDS}.thinking",
    )
    only_here = ("guardrailConfig", "promptVariables")

    def set_prompt(self, body: Json, prompt: str) -> None:
        marks = [block for block in body.get("system") or () if "cachePoint" in block]
        body["system"] = [{"text": prompt}, *marks[-1:]]

    def read(self, body: Json) -> Dialogue:
        messages: list[Json] = [
            {"role": "system", "content": body.get("system")},
            *body["messages"],
        ]
        turns = [
            Turn(m["role"], [_part(b) for b in m["content"] if _UNSPOKEN.isdisjoint(b)])
            for m in messages
            if m["content"]
        ]
        tools = value_at(body, "toolConfig.tools") or ()
        return Dialogue(turns, [_tool(tool) for tool in tools if "cachePoint" not in tool])

    def write(self, dialogue: Dialogue) -> Json:
        messages: list[Json] = [
            {"role": turn.role, "content": list(map(self._block, turn.parts))}
            for turn in dialogue.alternating()
        ]
        documents = [b["document"] for m in messages for b in m["content"] if "document" in b]
        for number, document in enumerate(documents, 1):
            document["name"] = f"document {number}"  # Bedrock refuses two of one name.
        body: Json = {"messages": messages}
        put(body, "system", [{"text": text} for text in dialogue.instructions()] or None)
        specs = [
            tool.described(inputSchema={"json": tool.schema}, strict=tool.strict or None)
            for tool in dialogue.tools
        ]
        put(body, "toolConfig.tools", [{"toolSpec": spec} for spec in specs] or None)
        return body

    def _block(self, part: Part) -> Any:
        if isinstance(part, Text):
            return {"text": part.text}
        if isinstance(part, Call):
            return {"toolUse": {"toolUseId": part.id, "name": part.name, "input": part.as_object}}
        if isinstance(part, Result):
            content = list(map(self._block, part.parts or [Text("")]))
            status = {"status": "error"} if part.is_error else {}
            return {"toolResult": {"toolUseId": part.id, "content": content} | status}
        if part.url or not (part.kind in ("image", "video") or part.mime_type.endswith("/pdf")):
            raise part.refused_by(self.title)
        block = {"format": part.mime_type.partition("/")[2], "source": {"bytes": part.data}}
        if part.kind == "application":
            return {"document": block | {"name": "document"}}
        return {part.kind: block}

    def settings(self, body: Json) -> Json:
        settings = super().settings(body) | thinking_settings(body.get(_OWN_FIELDS) or {})
        match value_at(body, _CHOICE):
            case {"tool": {"name": name}}:
                settings["tool_choice"] = {"name": name}
            case {"any": _}:
                settings["tool_choice"] = "required"
        if schema := value_at(body, f"{_FORMAT}.structure.jsonSchema.schema"):
            settings["response_format"] = schema_format(json.loads(schema))
        return settings

    def set(self, body: Json, name: str, value: Any, model: str) -> bool:
        if name == "reasoning_effort":
            fields = body.get(_OWN_FIELDS) or {}
            is_set = set_thinking(fields, value, model)
            put(body, _OWN_FIELDS, fields or None)
            return is_set
        if name == "response_format":
            schema = value_at(value, "json_schema.schema")
            structure = {"jsonSchema": {"name": "output", "schema": json.dumps(schema)}}
            put(body, _FORMAT, schema and {"type": "json_schema", "structure": structure})
            return bool(schema) or value is None
        if name != "tool_choice":
            return super().set(body, name, value, model)
        if value == "none":
            raise UnfaithfulError(f"it forbids tool calls, which {self.title} cannot")
        required: Json | None = {"any": {}} if value == "required" else None
        put(body, _CHOICE, {"tool": value} if isinstance(value, dict) else required)
        return True


def _tool(tool: Json) -> Tool:
    if not (spec := tool.get("toolSpec")):
        return Tool(value_at(tool, "systemTool.name") or next(iter(tool)), is_built_in=True)
    about, strict = spec.get("description"), bool(spec.get("strict"))
    return Tool(spec["name"], about, spec["inputSchema"]["json"], strict)


def _part(block: Json) -> Part:
    if use := block.get("toolUse"):
        return Call(use["toolUseId"], use["name"], use["input"])
    if result := block.get("toolResult"):
        said = list(map(_said, result["content"]))
        return Result(result["toolUseId"], said, is_error=result.get("status") == "error")
    return _said(block)


def _said(block: Json) -> Text | Media:
    ((kind, body),) = block.items()
    match kind, body:
        case "text" | "json", _:
            return text_of(body)
        case _, {"format": form, "source": {"bytes": data}}:
            return Media(f"{'application' if kind == 'document' else kind}/{form}", data)
    raise only_there(kind)
