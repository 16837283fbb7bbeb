"""OpenAI's chat completions, which many other servers speak too."""

from collections.abc import Iterator
from typing import Any, ClassVar

from goldtrace_replay.candidates.prompts.apis import google
from goldtrace_replay.candidates.prompts.apis.base import INSTRUCTION_ROLES, Api, listed, put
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
from goldtrace_replay.candidates.prompts.families import maker_of, needs_signatures, reasons

_PLAIN = (
    *("temperature", "top_p", "seed", "stop", "frequency_penalty", "presence_penalty"),
    *("max_tokens", "reasoning_effort", "verbosity", "logit_bias", "logprobs", "top_logprobs"),
    *("response_format", "tool_choice", "parallel_tool_calls"),
)
_SOUNDS = {"audio/wav": "wav", "audio/x-wav": "wav", "audio/mp3": "mp3", "audio/mpeg": "mp3"}


class Chat(Api):
    name = "chat_completions"
    title = "the chat completions API"
    paths: ClassVar = {name: name for name in _PLAIN}
    also_read = ("messages", "tools", "max_completion_tokens")
    only_here = ("web_search_options", "functions", "audio", "data_sources")

    def set_prompt(self, body: Json, prompt: str) -> None:
        messages = body["messages"]
        first = next((each for each in messages if each["role"] in INSTRUCTION_ROLES), None)
        if first is None:
            messages.insert(0, first := {"role": "system"})
        first["content"] = prompt

    def read(self, body: Json) -> Dialogue:
        tools = [function_tool(tool, tool.get("function")) for tool in body.get("tools") or ()]
        return Dialogue([_turn(message) for message in body["messages"]], tools)

    def write(self, dialogue: Dialogue) -> Json:
        messages: list[Json] = []
        for turn in dialogue.turns:
            messages += (
                {"role": "tool", "tool_call_id": part.id, "content": part.as_text(self.title)}
                for part in turn.parts
                if isinstance(part, Result)
            )
            said = [part for part in turn.parts if isinstance(part, Text | Media)]
            calls = [_written_call(part) for part in turn.parts if isinstance(part, Call)]
            if calls and not said and messages and messages[-1]["role"] == "assistant":
                # The Responses API gives each of several parallel calls an item of its own.
                messages[-1].setdefault("tool_calls", []).extend(calls)
            elif said or calls:
                message = {"role": turn.role, "content": self._content(said)}
                messages.append(message | ({"tool_calls": calls} if calls else {}))
        tools = [
            {
                "type": "function",
                "function": tool.described(parameters=tool.parameters, strict=tool.strict or None),
            }
            for tool in dialogue.tools
        ]
        return {"messages": messages} | ({"tools": tools} if tools else {})

    def _content(self, said: list[Text | Media]) -> Any:
        if all(isinstance(part, Text) for part in said):
            return "\n".join(part.text for part in said if isinstance(part, Text))
        return [self._block(part) for part in said]

    def _block(self, part: Text | Media) -> Json:
        if isinstance(part, Text):
            return {"type": "text", "text": part.text}
        if part.kind == "image":
            return {"type": "image_url", "image_url": {"url": part.as_url}}
        if part.data and part.mime_type in _SOUNDS:
            sound = {"data": part.data, "format": _SOUNDS[part.mime_type]}
            return {"type": "input_audio", "input_audio": sound}
        if part.data and part.mime_type == "application/pdf":
            file = {"filename": part.name or "document.pdf", "file_data": part.as_url}
            return {"type": "file", "file": file}
        raise part.refused_by(self.title)

    def settings(self, body: Json) -> Json:
        settings = super().settings(body)
        if body.get("max_completion_tokens"):
            settings["max_tokens"] = body["max_completion_tokens"]
        match body.get("tool_choice"):
            case {"function": {"name": name}}:
                settings["tool_choice"] = {"name": name}
        return settings

    def set(self, body: Json, name: str, value: Any, model: str) -> bool:
        if name == "max_tokens" and (reasons(model) or "max_completion_tokens" in body):
            body.pop(name, None)
            put(body, "max_completion_tokens", value)
            return True
        if name == "tool_choice" and isinstance(value, dict):
            value = {"type": "function", "function": value}
        return super().set(body, name, value, model)

    def fit_history(self, body: Json, model: str, *, is_new_model: bool) -> Iterator[str]:
        for message in body["messages"]:
            calls = message.get("tool_calls") or []
            if is_new_model and maker_of(model) != "google":
                for holder in (message, *calls):
                    holder.pop("extra_content", None)
            elif calls and needs_signatures(model) and "extra_content" not in calls[0]:
                calls[0]["extra_content"] = {"google": {"thought_signature": google.UNSIGNED}}
                yield google.UNSIGNED_NOTE


def function_tool(tool: Json, function: Json | None) -> Tool:
    if tool.get("type") != "function" or function is None:
        return Tool(tool["type"], is_built_in=True)
    about, schema = function.get("description"), function.get("parameters")
    return Tool(function["name"], about, schema, bool(function.get("strict")))


def _turn(message: Json) -> Turn:
    said = [_part(block) for block in listed(message.get("content") or message.get("refusal"))]
    if message["role"] == "tool":
        return Turn("user", [Result(message.get("tool_call_id"), said)])
    parts: list[Part] = [*said]
    for call in message.get("tool_calls") or ():
        if "function" not in call:
            raise only_there(call["type"])
        parts.append(Call(call.get("id"), call["function"]["name"], call["function"]["arguments"]))
    return Turn("system" if message["role"] in INSTRUCTION_ROLES else message["role"], parts)


def _part(block: Json) -> Text | Media:
    match block:
        case {"type": "text", "text": text} | {"type": "refusal", "refusal": text}:
            return Text(text)
        case {"image_url": {"url": url}} | {"image_url": str(url)}:
            return Media.at(url, "image/*")
        case {"input_audio": {"data": data, "format": form}}:
            return Media(f"audio/{form}", data)
        case {"file": {"file_data": data} as file}:
            return inline_file(data, file.get("filename"))
    raise only_there("file_id" if "file" in block else block["type"])


def inline_file(data: str, name: str | None) -> Media:
    url = data if data.startswith("data:") else f"data:application/pdf;base64,{data}"
    return Media.at(url, "application/pdf", name)


def _written_call(call: Call) -> Json:
    function = {"name": call.name, "arguments": call.as_text}
    return {"id": call.id, "type": "function", "function": function}
