"""Builds the request that repeats a recorded call, with the candidate's changes."""

import copy
from collections.abc import Collection, Iterator
from typing import NamedTuple

from goldtrace_replay.candidates.prompts import families, recorded
from goldtrace_replay.candidates.prompts.apis import APIS
from goldtrace_replay.candidates.prompts.apis.base import Api
from goldtrace_replay.candidates.prompts.dialogue import Dialogue, Json, UnfaithfulError, only_there
from goldtrace_replay.candidates.prompts.models import Fitting
from goldtrace_replay.candidates.prompts.routes import Route
from goldtrace_schemas.trace import LlmCall

# These say nothing to the model, so a move leaves them behind without a word.
_BOOKKEEPING = {
    *("user", "metadata", "store", "include", "service_tier", "safety_identifier", "labels"),
    *("prompt_cache_key", "prompt_cache_retention", "cache_control", "requestMetadata"),
    "reasoning.summary",
}
_ABOUT_TOOLS = ("tool_choice", "parallel_tool_calls")
_BEDROCK_VERSION = "bedrock-2023-05-31"


class Request(NamedTuple):
    body: Json
    changes: list[str]  # A clause for each difference from the recording that nobody asked for.


def build_request(
    call: LlmCall, route: Route, prompt: str | None, settings: Json, refused: Collection[str] = ()
) -> Request:
    """Raise UnfaithfulError if the model would not be asked what the recorded one was.

    `settings` are the suite's, and `refused` names those that the model has turned down.
    """
    if call.settings.get("conversation"):
        raise UnfaithfulError(
            "its history is in a conversation at the provider, whose earlier items were not "
            "recorded, and which replay must not add to"
        )
    try:
        return _build(call, route, prompt, settings, refused)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnfaithfulError(f"its request has a shape that is not known ({error!r})") from error


def _build(
    call: LlmCall, route: Route, prompt: str | None, settings: Json, refused: Collection[str]
) -> Request:
    api, model, changes = APIS[route.api], route.model, list[str]()
    body = _body(call, route, changes)
    body.pop("background", None)  # The reply would only say that the work is queued.
    effort = api.settings(body).get("reasoning_effort")
    had_room = effort not in (None, "none") or families.thinks_unasked(call.model or "")
    if prompt is not None:
        api.set_prompt(body, prompt)
    for name, value in settings.items():
        if not api.set(body, name, value, model):
            raise UnfaithfulError(f"{model} has no setting like `{name}` in {api.title}")
    is_new_model = model != call.model
    changes += api.fit_history(body, model, is_new_model=is_new_model)
    if is_new_model or settings or route.api != recorded.api_of(call) or call.sent() is None:
        changes += Fitting(api, body, model, settings, refused).changes(had_room=had_room)
    if route.api == "messages":
        body.pop("anthropic_version", None)
        body |= {"anthropic_version": _BEDROCK_VERSION} if route.vendor == "bedrock" else {}
    is_in_url = route.vendor == "bedrock" or route.api == "generate_content"
    return Request(body if is_in_url else {"model": model} | body, list(dict.fromkeys(changes)))


def _body(call: LlmCall, route: Route, changes: list[str]) -> Json:
    source, target, sent = APIS[recorded.api_of(call)], APIS[route.api], call.sent()
    # Converse passes one maker's thinking and fields through, which another's model refuses.
    is_claude = {bool(families.claude_version(name or "")) for name in (call.model, route.model)}
    moves = source is not target or (target.name == "converse" and len(is_claude) > 1)
    if sent is not None and not moves:
        return copy.deepcopy(sent)
    given = call.settings if sent is None else sent
    own = {key: given[key] for key in source.only_here if given.get(key) is not None}
    if sent is None:
        dialogue, settings = recorded.dialogue_of(call), recorded.settings_of(call)
    else:
        dialogue, settings = source.read(sent), source.settings(sent)
    built_in = [tool.name for tool in dialogue.tools if tool.is_built_in]
    if moves and (own or built_in):
        raise only_there([*own, *built_in][0])
    if built_in and target.name != "responses":
        raise UnfaithfulError(f"the set-up of its built-in tool `{built_in[0]}` was not recorded")
    if moves:
        changes.append(f"the call was moved from {source.title} to {target.title}")
        lost = [path for path in source.unread(sent or {}) if path not in _BOOKKEEPING]
        changes += (f"`{path}` was left out" for path in lost)
    if "previous_response_id" not in own:  # Otherwise a result's call is with the provider.
        dialogue.link_calls(renumber=moves)
    body = target.write(dialogue) | own
    changes += _carry_over(settings, dialogue, target, body, route.model)
    return copy.deepcopy(body)


def _carry_over(
    settings: Json, dialogue: Dialogue, api: Api, body: Json, model: str
) -> Iterator[str]:
    if api.name == "generate_content" and any(tool.strict for tool in dialogue.tools):
        yield "`strict` on tools was left out"
    choice = settings.get("tool_choice")
    if isinstance(choice, dict) and choice.keys() != {"name"}:
        raise UnfaithfulError("its `tool_choice` has no equivalent")
    # The choice of a tool goes first, since Anthropic keeps the other setting inside it.
    for name in sorted(settings, key=lambda name: name != "tool_choice"):
        value = settings[name]
        is_idle = (name in _ABOUT_TOOLS and not dialogue.tools) or value in ([], {"type": "text"})
        if not is_idle and not api.set(body, name, value, model):
            yield f"`{name}` was left out"
