"""The turns that came before an input, where the app keeps them and the input does not."""

from itertools import takewhile
from typing import Any

from goldtrace_evaluators.values import leaves, structured
from goldtrace_schemas.trace import Message, Recording


def earlier_turns(recording: Recording, given: Any) -> list[Message]:
    """As the last model call was shown them. `given` is the input, whose own texts are left out."""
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
