"""OpenAI's Responses API."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any, ClassVar

from goldtrace_replay.candidates.prompts.apis.base import (
    INSTRUCTION_ROLES,
    Api,
    listed,
    put,
    value_at,
)
from goldtrace_replay.candidates.prompts.apis.chat import function_tool, inline_file
from goldtrace_replay.candidates.prompts.dialogue import (
    Call,
    Dialogue,
    Json,
    Media,
    Result,
    Text,
    Turn,
    UnfaithfulError,
    only_there,
)
from goldtrace_replay.candidates.prompts.families import reasons


class Responses(Api):
    name = "responses"
    title = "the Responses API"
    paths: ClassVar = {
        **{name: name for name in ("temperature", "top_p", "tool_choice", "parallel_tool_calls")},
        "max_tokens": "max_output_tokens",
        "reasoning_effort": "reasoning.effort",
        "verbosity": "text.verbosity",
    }
    also_read = ("input", "instructions", "tools", "text.format")
    only_here = ("previous_response_id", "prompt")

    def set_prompt(self, body: Json, prompt: str) -> None:
        items = (item for item in items_of(body) if item.get("role") in INSTRUCTION_ROLES)
        if not body.get("instructions") and (first := next(items, None)):
            first["content"] = prompt
            return
        if not body.get("instructions") and (kept := [k for k in self.only_here if body.get(k)]):
            raise UnfaithfulError(f"its prompt may be stored at the provider, under `{kept[0]}`")
        body["instructions"] = prompt

    def read(self, body: Json) -> Dialogue:
        turns = [Turn("system", [Text(body["instructions"])])] if body.get("instructions") else []
        turns += (_turn(item) for item in items_of(body) if item.get("type") != "reasoning")
        return Dialogue(turns, [function_tool(tool, tool) for tool in body.get("tools") or ()])

    def write(self, dialogue: Dialogue) -> Json:
        body: Json = {"input": []}
        for at, turn in enumerate(dialogue.turns):
            if at == 0 and turn.role == "system" and len(dialogue.turns) > 1:
                body["instructions"] = "\n".join(Dialogue([turn]).instructions())
            else:
                body["input"] += self._items(turn)
        tools = [
            {"type": tool.name}
            if tool.is_built_in
            else tool.described(type="function", parameters=tool.schema, strict=tool.strict)
            for tool in dialogue.tools
        ]
        return body | ({"tools": tools} if tools else {})

    def _items(self, turn: Turn) -> Iterator[Json]:
        for _, run in groupby(turn.parts, lambda part: isinstance(part, Text | Media)):
            parts = list(run)
            if said := [part for part in parts if isinstance(part, Text | Media)]:
                yield {"role": turn.role, "content": self._content(said)}
            for part in parts:
                if isinstance(part, Call):
                    call = {"call_id": part.id, "name": part.name, "arguments": part.as_text}
                    yield {"type": "function_call"} | call
                elif isinstance(part, Result):
                    output = self._content(part.parts)
                    yield {"type": "function_call_output", "call_id": part.id, "output": output}

    def _content(self, said: list[Text | Media]) -> Any:
        if all(isinstance(part, Text) for part in said):
            return "\n".join(part.text for part in said if isinstance(part, Text))
        return [self._block(part) for part in said]

    def _block(self, part: Text | Media) -> Json:
        if isinstance(part, Text):
            return {"type": "input_text", "text": part.text}
        if part.kind == "image":
            return {"type": "input_image", "image_url": part.as_url}
        if part.mime_type != "application/pdf":
            raise part.refused_by(self.title)
        inline = {"filename": part.name or "document.pdf", "file_data": part.as_url}
        return {"type": "input_file"} | ({"file_url": part.url} if part.url else inline)

    def settings(self, body: Json) -> Json:
        settings = super().settings(body)
        match value_at(body, "text.format"):
            case {"type": "json_schema", **schema}:
                settings["response_format"] = {"type": "json_schema", "json_schema": schema}
            case dict(other):
                settings["response_format"] = other
        match body.get("tool_choice"):
            case {"name": name} | {"function": {"name": name}}:
                settings["tool_choice"] = {"name": name}
        return settings

    def set(self, body: Json, name: str, value: Any, model: str) -> bool:
        if name == "response_format":
            schema = value and value.get("json_schema")
            put(body, "text.format", {"type": "json_schema"} | schema if schema else value)
            return True
        if name == "reasoning_effort" and value is None:
            body.pop("reasoning", None)
        if name == "tool_choice" and isinstance(value, dict):
            value = {"type": "function"} | value
        return super().set(body, name, value, model)

    def fit_history(self, body: Json, model: str, *, is_new_model: bool) -> Iterator[str]:
        if not is_new_model or reasons(model):
            return
        included = [name for name in body.get("include") or () if "reasoning" not in name]
        put(body, "include", included or None)
        if any(item.get("type") == "reasoning" for item in items_of(body)):
            body["input"] = without_reasoning(body["input"])
            yield "the earlier turns' reasoning was left out"


def items_of(body: Json) -> list[Json]:
    given = body.get("input") or []
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def without_reasoning(items: list[Json]) -> list[Json]:
    """The provider looks up an item that has an id, and then insists on the reasoning before it."""
    stands_alone = ("message", "function_call")
    return [
        {key: item[key] for key in item if key != "id" or item.get("type") not in stands_alone}
        for item in items
        if item.get("type") != "reasoning"
    ]


def _turn(item: Json) -> Turn:
    match item.get("type", "message"):
        case "message":
            role: Any = "system" if item["role"] in INSTRUCTION_ROLES else item["role"]
            return Turn(role, [_part(block) for block in listed(item["content"])])
        case "function_call":
            return Turn("assistant", [Call(item["call_id"], item["name"], item["arguments"])])
        case "function_call_output":
            return Turn("user", [Result(item["call_id"], list(map(_part, listed(item["output"]))))])
    raise only_there(item["type"])


def _part(block: Json) -> Text | Media:
    match block:
        case {"text": str(text)} | {"refusal": str(text)}:
            return Text(text)
        case {"image_url": str(url)}:
            return Media.at(url, "image/*")
        case {"file_url": str(url)}:
            return Media.at(url, "application/pdf")
        case {"file_data": str(data)}:
            return inline_file(data, block.get("filename"))
    raise only_there("file_id" if block.get("file_id") else block["type"])
