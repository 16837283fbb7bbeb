"""Fits a request's settings to a model that they were not written for."""

import re
from collections.abc import Collection, Iterator
from typing import Any

from goldtrace_replay.candidates.prompts import families
from goldtrace_replay.candidates.prompts.apis.base import BUDGETS, Api
from goldtrace_replay.candidates.prompts.dialogue import Json
from goldtrace_schemas.trace import Usage

# The Messages API insists on a cap.
_DEFAULT_CAP = 8192
# This is above the largest budget that an effort stands for.
_THINKING_ROOM = 20_000
# Among the settings that a model has refused, this stands for a cap that its thinking used up.
TIGHT_CAP = "tight cap"
CAP_RAISED = "the output's cap was raised to leave room for thinking"
_SAMPLING = (
    *("temperature", "top_p", "top_k", "frequency_penalty", "presence_penalty"),
    *("logit_bias", "logprobs", "top_logprobs", "stop"),
)
_DISPENSABLE = (*_SAMPLING, "seed", "verbosity", "reasoning_effort", "parallel_tool_calls")
_UNSUPPORTED = re.compile(r"unsupported|(not|n't) support|deprecated|not (allowed|permitted)", re.I)


def refused_settings(api: Api, body: Json, refusal: str) -> set[str]:
    """Name the settings of a request that a refusal calls unsupported.

    Models appear faster than `families` learns their names, so the provider has the last word.
    """
    if not _UNSUPPORTED.search(refusal):
        return set()
    named = {
        name
        for name in api.settings(body).keys() & _DISPENSABLE
        for spelling in (name, api.paths.get(name, name).rpartition(".")[2])
        if re.search(rf"\b{spelling}\b", refusal)
    }
    is_old_cap = api.name == "chat_completions" and "max_tokens" in body
    return named | ({"max_tokens"} if is_old_cap and "max_completion_tokens" in refusal else set())


def thought_past_cap(api: Api, body: Json, usage: Usage | None, *, said_nothing: bool) -> bool:
    """Say whether a reply was cut off at the request's cap because the model thought first."""
    cap = api.settings(body).get("max_tokens")
    if usage is None or not isinstance(cap, int) or usage.output_tokens < cap:
        return False
    return said_nothing or usage.reasoning_tokens > 0


class Fitting:
    """Edits one body. `chosen` names the suite's own settings, which are never changed."""

    def __init__(
        self, api: Api, body: Json, model: str, chosen: Collection[str], refused: Collection[str]
    ) -> None:
        self._api, self._body, self._model = api, body, model
        self._chosen, self._refused = chosen, refused

    def changes(self, *, had_room: bool) -> Iterator[str]:
        """Yield a clause for each change. `had_room` says that the recorded cap covers thinking."""
        model, settings = self._model, self._api.settings(self._body)
        unwanted = set(self._refused) - {"max_tokens"}
        if families.reasons(model):
            unwanted |= set(_SAMPLING)
        if families.never_thinks(model):
            unwanted |= {"reasoning_effort", "verbosity"}
        elif families.claude_version(model):
            unwanted |= _refused_by_claude(settings)
        for name in sorted(unwanted & settings.keys()):
            if self._set(name, None):
                yield f"`{name}` was left out"
        if families.claude_version(model):
            yield from self._fit_claude_sampling()
        if (
            self._api.name == "chat_completions"
            and self._body.get("tools")
            and families.keeps_tools_from_chat(model)
            and settings.get("reasoning_effort") != "none"
            and self._set("reasoning_effort", "none")
        ):
            yield "reasoning was turned off, as its tools need in the chat completions API"
        yield from self._fit_cap(had_room)

    def _set(self, name: str, value: Any) -> bool:
        return name not in self._chosen and self._api.set(self._body, name, value, self._model)

    def _fit_claude_sampling(self) -> Iterator[str]:
        settings = self._api.settings(self._body)
        if settings.get("temperature", 0) > 1 and self._set("temperature", 1):
            yield "`temperature` was lowered to 1"
        if {"temperature", "top_p"} <= settings.keys():
            name = "temperature" if "top_p" in self._chosen else "top_p"
            if self._set(name, None):
                yield f"`{name}` was left out"

    def _fit_cap(self, had_room: bool) -> Iterator[str]:
        body, settings = self._body, self._api.settings(self._body)
        cap, is_renamed = settings.get("max_tokens"), "max_tokens" in self._refused
        if cap is None and self._api.name == "messages":
            body["max_tokens"] = cap = _DEFAULT_CAP
            had_room = False
            yield f"`max_tokens`, which the API requires, was set to {cap:,}"
        if cap is None:
            return
        is_renamed |= families.reasons(self._model)
        if is_renamed and self._api.name == "chat_completions" and "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")
            yield "`max_tokens` became `max_completion_tokens`"
        effort = settings.get("reasoning_effort")
        thinks = effort != "none" and (effort or is_renamed or families.thinks_unasked(self._model))
        # A cap that covered one vendor's thinking may still be below the budget for that effort.
        budget = BUDGETS.get(effort or "", 0) if families.claude_version(self._model) else 0
        needs_room = not had_room or cap <= budget
        is_tight = TIGHT_CAP in self._refused or (thinks and needs_room)
        if is_tight and self._set("max_tokens", cap + _THINKING_ROOM):
            yield CAP_RAISED


def _refused_by_claude(settings: Json) -> set[str]:
    if "reasoning_effort" not in settings:
        return set()
    choice = settings.get("tool_choice")
    is_forced = isinstance(choice, dict) or choice == "required"
    return {"reasoning_effort"} if is_forced else {"temperature", "top_p", "top_k"}
