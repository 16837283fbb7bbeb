"""Reads a recorded model call, also one whose request was not kept in its vendor's shape.

Other instrumentation and release 0.1 keep only the messages, the tools and the settings.
"""

import re
from contextlib import suppress

from goldtrace_replay.candidates.prompts.apis import APIS
from goldtrace_replay.candidates.prompts.apis.base import INSTRUCTION_ROLES
from goldtrace_replay.candidates.prompts.apis.google import json_schema
from goldtrace_replay.candidates.prompts.dialogue import (
    Call,
    Dialogue,
    Json,
    Part,
    Result,
    Text,
    Tool,
    Turn,
    UnfaithfulError,
)
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import LlmCall, Message, ToolDefinition

_VENDOR_WORDS = {"bedrock": "bedrock|aws", "anthropic": "anthropic", "google": "gemini|google|gcp"}
_VENDORS = {"messages": "anthropic", "generate_content": "google", "converse": "bedrock"}
_RESPONSES_SETTINGS = {
    *("max_output_tokens", "previous_response_id", "conversation", "text", "reasoning"),
    *("truncation", "include", "max_tool_calls"),
}
_BUILT_IN = re.compile(
    r"(web_search|file_search|code_interpreter|code_execution|image_generation|computer|mcp"
    r"|local_shell|bash|web_fetch|str_replace\w*|google_?[sS]earch|codeExecution|urlContext)"
    r"(_use)?(_preview)?[\d_]*"
)
_WEB_SEARCH = ("web_search", "web_search_preview")
# A message's text has a line such as "[image]" in place of each part that is not text.
_LOST_PART = re.compile(
    r"^\[((?:input_)?(?:image|audio|video|file|document)(?:[_-]url)?|blob|uri|binary|media"
    r"|item_reference|\w+_call|\w+_tool_(?:use|result))\]$\n?",
    re.MULTILINE,
)


def repeatable_calls(case: Case) -> list[LlmCall]:
    """Embeddings, and calls whose content was not captured, cannot be repeated."""
    calls = case.recorded.llm_calls if case.recorded else []
    return [call for call in calls if call.messages and call.api not in ("embeddings", "other")]


def instructions_of(call: LlmCall) -> str | None:
    """Return the text that a candidate's `prompt` replaces."""
    return next((each.content for each in call.messages if each.role in INSTRUCTION_ROLES), None)


def spoken(message: Message) -> str:
    return _LOST_PART.sub("", message.content or "")


def vendor_of(call: LlmCall) -> str:
    """Name the vendor whose API the call spoke. Most other servers speak OpenAI's."""
    provider = (call.provider or "").lower()
    named = (name for name, words in _VENDOR_WORDS.items() if re.search(words, provider))
    if call.api not in APIS:
        return next(named, "openai")
    is_hosted = call.api == "messages" and next(named, None) == "bedrock"
    return "bedrock" if is_hosted else _VENDORS.get(call.api, "openai")


def api_of(call: LlmCall) -> str:
    if call.api in APIS:
        return call.api
    if own := [api for api, vendor in _VENDORS.items() if vendor == vendor_of(call)]:
        return own[0]
    searches = any(tool.is_built_in for tool in map(_tool, call.tools))
    return "responses" if searches or _RESPONSES_SETTINGS & {*call.settings} else "chat_completions"


def dialogue_of(call: LlmCall) -> Dialogue:
    tools = list(map(_tool, call.tools))
    for tool in tools:
        if tool.is_built_in and tool.name not in _WEB_SEARCH:
            raise UnfaithfulError(f"the set-up of its built-in tool `{tool.name}` was not recorded")
        if vendor_of(call) == "google":
            tool.parameters = json_schema(tool.parameters)
    # Some libraries keep the whole list of tools among the settings.
    with suppress(AttributeError, LookupError, TypeError):
        body = {"messages": [], "contents": [], "tools": call.settings["tools"]}
        tools = APIS[api_of(call)].read(body).tools
    return Dialogue(list(map(_turn, call.messages)), tools)


def settings_of(call: LlmCall) -> Json:
    """Each library spells the settings as one API or another does, so every spelling is read."""
    given = call.settings | {"generationConfig": call.settings, "inferenceConfig": call.settings}
    settings: Json = {}
    for api in (*APIS.values(), APIS[api_of(call)]):
        with suppress(AttributeError, LookupError, TypeError, ValueError):
            for name, value in (api.settings(given) | api.settings(call.settings)).items():
                is_read = name == "tool_choice" and isinstance(value, dict) and len(value) > 1
                settings[name] = settings.get(name, value) if is_read else value
    return settings


def _tool(tool: ToolDefinition) -> Tool:
    is_bare = tool.description is None and tool.parameters is None
    is_built_in = is_bare and bool(_BUILT_IN.fullmatch(tool.name))
    return Tool(tool.name, tool.description, tool.parameters, is_built_in=is_built_in)


def _turn(message: Message) -> Turn:
    if lost := _LOST_PART.search(message.content or ""):
        raise UnfaithfulError(f"its `{lost[1]}` part was not recorded")
    if message.role == "tool":
        said = Text(message.content or "")
        return Turn("user", [Result(message.tool_call_id, [said], is_error=message.is_error)])
    parts: list[Part] = [Text(message.content)] if message.content else []
    parts += (Call(each.id, each.name, each.arguments) for each in message.tool_calls)
    if message.role in INSTRUCTION_ROLES:
        return Turn("system", parts)
    return Turn("assistant" if message.role == "assistant" else "user", parts)
