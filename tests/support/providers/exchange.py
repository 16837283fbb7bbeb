"""What a stand-in was asked and what it is to answer, in no vendor's shape."""

import json
from dataclasses import dataclass, field

from tests.support.model_server import RawReply


@dataclass
class Call:
    name: str
    arguments: dict
    id: str = "call_1"


@dataclass
class Tokens:
    """No count includes another. Each vendor adds them up in its own way."""

    input: int = 100
    output: int = 20
    cache_read: int = 0
    cache_write: int = 0
    cache_write_1h: int = 0
    thinking: int = 0


@dataclass
class Says:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    tokens: Tokens = field(default_factory=Tokens)
    cut_short: bool = False  # Set by the stand-in when thinking uses up the request's cap.
    breaks_off: bool = False  # A stream ends in the vendor's overload error, after its text.


@dataclass
class Fails:
    """`how` is "rate_limit", "overload", "balance" or "bad_request"."""

    how: str
    message: str = "The request is not valid."


@dataclass
class Asked:
    method: str
    path: str
    headers: object
    body: dict
    api: str | None = None  # As `LlmCall.api` names it. None for files, conversations and the like.
    model: str | None = None
    streamed: bool = False
    cap: int | None = None
    system: str = ""
    # Each (role, text), with any stored history. A tool's result has the role "tool".
    turns: list[tuple[str, str]] = field(default_factory=list)
    tools: list[str] = field(default_factory=list)
    refusal: str | None = None

    @property
    def last(self):
        return self.turns[-1][1]


class InvalidError(Exception):
    """A request that the provider would answer with HTTP 400."""


def require(condition, message):
    if not condition:
        raise InvalidError(message)


def only_keys(body, known):
    unknown = sorted(body.keys() - set(known.split()))
    require(not unknown, f"Unknown parameter: {unknown}.")


def text_of(content):
    if isinstance(content, list):
        return "".join(block.get("text") or "" for block in content)
    return content or ""


def halves(text):
    return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def event_stream(events, end=""):
    lines = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    return RawReply(200, ("".join(lines) + end).encode(), {"Content-Type": "text/event-stream"})
