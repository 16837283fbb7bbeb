"""Rebuilds the history that the provider kept for a Responses call, from the recorded calls.

With `previous_response_id` or `conversation`, a request holds only what is new. The rebuilt one
holds everything, so it outlives the provider's copy, adds nothing to it, and can move.
"""

import json
from collections.abc import Sequence

from goldtrace_replay.candidates.prompts.apis.base import INSTRUCTION_ROLES
from goldtrace_replay.candidates.prompts.apis.responses import items_of, without_reasoning
from goldtrace_replay.candidates.prompts.recorded import repeatable_calls
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import LlmCall, Message

_LINKS = ("previous_response_id", "conversation")
# No tokenizer makes more tokens of a text than it has bytes, beyond a little framing.
_FRAMING_TOKENS = 200


class Histories:
    def __init__(self, cases: Sequence[Case]) -> None:
        """An earlier turn keeps no model calls, so they are looked for in that turn's own case."""
        self._by_trace = {
            case.recorded.trace_id: case
            for case in cases
            if case.recorded and case.recorded.trace_id
        }

    def whole(self, call: LlmCall, case: Case) -> LlmCall:
        """Return the call with its history written out, or as it is if that was not recorded."""
        if not any(map(call.settings.get, _LINKS)):
            return call
        turns = [self._by_trace.get(turn.trace_id or "") for turn in case.earlier_turns]
        calls = [each for turn in (*turns, case) if turn for each in repeatable_calls(turn)]
        before = calls[: next(at for at, each in enumerate(calls) if each is call)]
        before = [each for each in before if each.output]
        if call.settings.get("conversation"):
            chain = [each for each in before if _conversation(each) == _conversation(call)]
            is_whole = all(turns) and _starts_here(call, case) and _is_bare([*chain, call][0])
        else:
            chain = _chain(call, before)
            is_whole = bool(chain)
        return _joined(chain, call) if is_whole else call


def _conversation(call: LlmCall) -> object:
    given = call.settings.get("conversation")
    return given.get("id") if isinstance(given, dict) else given


def _starts_here(call: LlmCall, case: Case) -> bool:
    """Say whether the stored conversation began with the case's first turn, as far as can be told.

    The turns of a marked conversation are all known. Otherwise the workflow must have made it for
    its own calls, and not have been handed its id.
    """
    if case.conversation:
        return True
    results = [each.result for each in case.recorded.tool_calls] if case.recorded else []
    is_given = str(_conversation(call)) in json.dumps([case.input, results], default=str)
    users = sum(_conversation(each) == _conversation(call) for each in repeatable_calls(case))
    return users > 1 and not is_given


def _is_bare(first: LlmCall) -> bool:
    """A first call that was billed for more than it sent had a history behind it."""
    sent = first.model_dump_json(include={"messages", "tools", "settings"})
    return not first.usage or first.usage.input_tokens <= len(sent) // 2 + _FRAMING_TOKENS


def _chain(call: LlmCall, before: list[LlmCall]) -> list[LlmCall]:
    """Follow `previous_response_id` back to the first call. Give nothing if a link is missing."""
    chain = []
    for earlier in reversed(before):
        if not call.settings.get("previous_response_id"):
            break
        if _continues(call, earlier):
            chain.append(call := earlier)
    return [] if any(map(call.settings.get, _LINKS)) else chain[::-1]


def _continues(call: LlmCall, earlier: LlmCall) -> bool:
    if earlier.response_id:
        return bool(earlier.response_id == call.settings["previous_response_id"])
    # Release 0.1 kept no ids of responses, but a tool's result shows whose call it answers.
    asked = {each.id for reply in earlier.output for each in reply.tool_calls}
    return any(each.tool_call_id and each.tool_call_id in asked for each in call.messages)


def _joined(chain: list[LlmCall], call: LlmCall) -> LlmCall:
    instructions = _instructions(call)
    messages = list(instructions)
    for each in chain:
        # The provider does not carry `instructions` over, though it does a system message.
        is_replaced = bool(instructions) or each.sent() is not None
        messages += [*each.messages[len(_instructions(each)) * is_replaced :], *each.output]
    messages += call.messages[len(instructions) :]
    settings = {name: value for name, value in call.settings.items() if name not in _LINKS}
    changes = {"messages": messages, "settings": settings, "api": "responses", "wire": None}
    whole = call.model_copy(update=changes)
    sent, items = call.sent(), []
    for each in chain:
        asked, answered = each.sent(), each.received()
        if asked is None or answered is None:
            return whole
        # Reasoning that is not encrypted into its item is only a pointer into the provider's store.
        is_signed = any(item.get("encrypted_content") for item in answered)
        items += [*items_of(asked), *(answered if is_signed else without_reasoning(answered))]
    if sent is not None:
        content = {key: value for key, value in sent.items() if key not in call.settings}
        whole.keep_wire({"request": content | {"input": items + items_of(sent)}})
    return whole


def _instructions(call: LlmCall) -> list[Message]:
    if (sent := call.sent()) is not None and not sent.get("instructions"):
        return []
    return [first for first in call.messages[:1] if first.role in INSTRUCTION_ROLES]
