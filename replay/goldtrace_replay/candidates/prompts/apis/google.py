"""Gemini's generateContent."""

import json
import mimetypes
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, ClassVar

from goldtrace_replay.candidates.prompts.apis.base import (
    BUDGETS,
    Api,
    effort_of,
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
    text_of,
)
from goldtrace_replay.candidates.prompts.families import gemini_version, needs_signatures

# Google documents this signature for a history that another model wrote.
UNSIGNED = "skip_thought_signature_validator"
UNSIGNED_NOTE = "earlier tool calls had no thought signature, so they were marked as unsigned"

_THINKING = "generationConfig.thinkingConfig"
_MIME_TYPE = "generationConfig.responseMimeType"
_JSON_SCHEMA = "generationConfig.responseJsonSchema"
_OWN_SCHEMA = "generationConfig.responseSchema"
_CHOICE = "toolConfig.functionCallingConfig"
_MODES = {"AUTO": "auto", "ANY": "required", "NONE": "none"}
_NAMES = {
    "temperature": "temperature",
    "top_p": "topP",
    "top_k": "topK",
    "seed": "seed",
    "max_tokens": "maxOutputTokens",
    "stop": "stopSequences",
    "frequency_penalty": "frequencyPenalty",
    "presence_penalty": "presencePenalty",
}


class GenerateContent(Api):
    name = "generate_content"
    title = "the Gemini API"
    paths: ClassVar = {ours: f"generationConfig.{theirs}" for ours, theirs in _NAMES.items()}
    also_read = (
        *("systemInstruction", "contents", "tools", _CHOICE),
        *(_THINKING, _MIME_TYPE, _JSON_SCHEMA, _OWN_SCHEMA),
    )
    only_here = ("cachedContent",)

    def set_prompt(self, body: Json, prompt: str) -> None:
        put(body, "systemInstruction.parts", [{"text": prompt}])

    def read(self, body: Json) -> Dialogue:
        system = value_at(body, "systemInstruction")
        turns = [Turn("system", _parts(system))] if system else []
        for turn in body["contents"]:
            turns.append(Turn("assistant" if turn.get("role") == "model" else "user", _parts(turn)))
        return Dialogue(turns, [each for tool in body.get("tools") or () for each in _tools(tool)])

    def write(self, dialogue: Dialogue) -> Json:
        contents = [
            {
                "role": "model" if turn.role == "assistant" else "user",
                "parts": list(map(self._written, turn.parts)),
            }
            for turn in dialogue.alternating()
        ]
        body: Json = {"contents": contents}
        if system := dialogue.instructions():
            self.set_prompt(body, "\n".join(system))
        if declared := [t.described(parametersJsonSchema=t.parameters) for t in dialogue.tools]:
            body["tools"] = [{"functionDeclarations": declared}]
        return body

    def _written(self, part: Part) -> Json:
        if isinstance(part, Text):
            return {"text": part.text}
        if isinstance(part, Call):
            return {"functionCall": {"name": part.name, "args": part.as_object}}
        if isinstance(part, Result):
            text = part.as_text(self.title)
            response = {"error" if part.is_error else "output": text}
            with suppress(ValueError, RecursionError):
                if not part.is_error and isinstance(parsed := json.loads(text), dict):
                    response = parsed
            return {"functionResponse": {"name": part.name, "response": response}}
        if part.url is None:
            return {"inlineData": {"mimeType": part.mime_type, "data": part.data}}
        guessed = mimetypes.guess_type(part.url.partition("?")[0])[0]
        if (mime_type := guessed if "*" in part.mime_type else part.mime_type) is None:
            raise part.refused_by(self.title)
        return {"fileData": {"mimeType": mime_type, "fileUri": part.url}}

    def settings(self, body: Json) -> Json:
        settings = super().settings(body)
        budget = value_at(body, f"{_THINKING}.thinkingBudget")
        if level := value_at(body, f"{_THINKING}.thinkingLevel"):
            settings["reasoning_effort"] = level.lower()
        elif budget is not None and budget >= 0:  # -1 leaves it to the model.
            settings["reasoning_effort"] = effort_of(budget)
        if schema := value_at(body, _JSON_SCHEMA) or json_schema(value_at(body, _OWN_SCHEMA)):
            settings["response_format"] = schema_format(schema)
        elif value_at(body, _MIME_TYPE) == "application/json":
            settings["response_format"] = {"type": "json_object"}
        allowed = value_at(body, f"{_CHOICE}.allowedFunctionNames") or ()
        if mode := _MODES.get((value_at(body, f"{_CHOICE}.mode") or "").upper()):
            is_forced = mode == "required" and len(allowed) == 1
            settings["tool_choice"] = {"name": next(iter(allowed))} if is_forced else mode
        return settings

    def set(self, body: Json, name: str, value: Any, model: str) -> bool:
        if name == "reasoning_effort":
            thinking = value and _thinking(value, model)
            put(body, _THINKING, thinking)
            return bool(thinking) or value in (None, "none")
        if name == "response_format":
            is_json = value and value["type"] != "text"
            put(body, _MIME_TYPE, "application/json" if is_json else None)
            put(body, _OWN_SCHEMA, None)
            put(body, _JSON_SCHEMA, value_at(value, "json_schema.schema"))
        elif name == "tool_choice" and isinstance(value, dict):
            put(body, _CHOICE, {"mode": "ANY", "allowedFunctionNames": [value["name"]]})
        elif name == "tool_choice":
            put(body, _CHOICE, {ours: {"mode": mode} for mode, ours in _MODES.items()}.get(value))
        else:
            return super().set(body, name, value, model)
        return True

    def fit_history(self, body: Json, model: str, *, is_new_model: bool) -> Iterator[str]:
        level = value_at(body, f"{_THINKING}.thinkingLevel")
        if is_new_model and level and (gemini_version(model) or 3) < 3:
            self.set(body, "reasoning_effort", level.lower(), model)
            yield "the thinking level became a budget"
        for turn in body["contents"] if needs_signatures(model) else ():
            calls = [part for part in turn["parts"] if value_at(part, "functionCall")]
            if calls and not value_at(calls[0], "thoughtSignature"):
                calls[0]["thoughtSignature"] = UNSIGNED
                yield UNSIGNED_NOTE


def _thinking(effort: str, model: str) -> Json | None:
    version = gemini_version(model) or 3
    effort = effort if effort in BUDGETS else "high"
    if version >= 3:
        return {"thinkingLevel": "minimal" if effort == "none" else effort}
    return {"thinkingBudget": BUDGETS[effort]} if version >= 2.5 else None


def json_schema(own: Any) -> Any:
    """Turn Google's own kind of schema, with its upper-case types, into JSON Schema."""
    if not isinstance(own, dict):
        return own
    left_out = ("nullable", "propertyOrdering", "property_ordering", "any_of")
    schema = {key: value for key, value in own.items() if key not in left_out}
    if isinstance(kind := own.get("type"), str):
        schema["type"] = [kind.lower(), "null"] if own.get("nullable") else kind.lower()
    if properties := own.get("properties"):
        schema["properties"] = {name: json_schema(each) for name, each in properties.items()}
    if "items" in own:
        schema["items"] = json_schema(own["items"])
    if choices := value_at(own, "anyOf"):
        schema["anyOf"] = list(map(json_schema, choices))
    return schema


def _tools(tool: Json) -> Iterator[Tool]:
    for each in value_at(tool, "functionDeclarations") or ():
        schema = value_at(each, "parametersJsonSchema") or json_schema(each.get("parameters"))
        yield Tool(each["name"], each.get("description"), schema, strict=False)
    yield from (Tool(kind, is_built_in=True) for kind in tool if not kind.startswith("function"))


def _parts(turn: Json) -> list[Part]:
    return [_part(part) for part in turn["parts"] if not part.get("thought")]


def _part(part: Json) -> Part:
    if "text" in part:
        return Text(part["text"])
    if call := value_at(part, "functionCall"):
        return Call(call.get("id"), call["name"], call.get("args"))
    if (result := value_at(part, "functionResponse")) and not result.get("parts"):
        return Result(result.get("id"), [text_of(result["response"])], result.get("name"))
    if blob := value_at(part, "inlineData"):
        # Google's client writes the URL-safe alphabet, which the other vendors refuse.
        return Media(value_at(blob, "mimeType"), blob["data"].replace("-", "+").replace("_", "/"))
    url = value_at(part, "fileData.fileUri") or ""
    if url.startswith("http") and "generativelanguage" not in url:
        return Media.at(url, value_at(part, "fileData.mimeType") or "application/*")
    raise only_there(next(iter(part)))
