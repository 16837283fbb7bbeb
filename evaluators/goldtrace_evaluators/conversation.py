"""The turns that came before an input, where the app keeps them and the input does not."""

import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from goldtrace_evaluators.values import leaves, structured
from goldtrace_schemas.case import Case, Turn
from goldtrace_schemas.trace import Message, Recording
from goldtrace_schemas.wording import as_text

_NAMES_AN_ID = re.compile("thread|session|conversation|chat_?id", re.IGNORECASE)


def conversation_of(case: Case) -> list[Message]:
    """What was really said before the case's input.

    A prompt's fixed examples look like turns too, so a model's messages count only where a tool
    loaded them, or where the case has an id for its conversation but does not list the turns.
    """
    if case.earlier_turns:
        return [message for turn in case.earlier_turns for message in _said_in(turn, case)]
    if case.recorded is None:
        return []
    shown = earlier_turns(case.recorded, case.input)
    names = case.input if isinstance(case.input, dict) else ()
    if case.conversation is None and any(map(_NAMES_AN_ID.search, names)):
        return shown
    loaded = {text for call in case.recorded.tool_calls for text in leaves(call.result)}
    return [message for message in shown if message.content in loaded]


def _said_in(turn: Turn, case: Case) -> Iterator[Message]:
    asked = turn.input
    if isinstance(asked, dict):
        asked = {name: each for name, each in asked.items() if str(each) != case.conversation}
        asked = next(iter(asked.values())) if len(asked) == 1 else asked
    yield Message(role="user", content=as_text(asked))
    if turn.recorded and turn.recorded.output is not None:
        yield Message(role="assistant", content=as_text(turn.recorded.output))


def earlier_turns(recording: Recording, given: Any) -> list[Message]:
    """The turns that the last model call was shown, examples included, but not those in `given`."""
    calls = [call for call in recording.llm_calls if call.messages]
    if not calls:
        return []
    # From the run's own first draft on, the conversation is the run's work on this input.
    drafts = {reply.content for call in calls[:-1] for reply in call.output}
    spoken = (m for m in calls[-1].messages if m.role in ("user", "assistant") and m.content)
    said = list(takewhile(lambda m: m.role == "user" or m.content not in drafts, spoken))
    asked = [place for place, message in enumerate(said) if message.role == "user"]
    before = said[: asked[-1]] if asked else []
    # Without a reply among them, they are the parts of one prompt.
    if all(message.role == "user" for message in before):
        return []
    in_input = set(leaves(structured(given)))
    return [message for message in before if message.content not in in_input]
