"""A request to a model in no vendor's shape, through which a call moves between APIs."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]


class UnfaithfulError(Exception):
    """The call cannot be sent again as it was meant. The message is a clause that says why."""


@dataclass
class Text:
    text: str


@dataclass
class Media:
    """An image, a sound or a file, either as base64 or at a URL."""

    mime_type: str
    data: str | None = None
    url: str | None = None
    name: str | None = None

    @classmethod
    def at(cls, url: str, mime_type: str, name: str | None = None) -> "Media":
        """`mime_type` holds unless it is a data URL, which names its own."""
        if not url.startswith("data:"):
            return cls(mime_type, url=url, name=name)
        head, _, data = url.partition(",")
        return cls(head.removeprefix("data:").partition(";")[0], data, name=name)

    @property
    def kind(self) -> str:
        return self.mime_type.partition("/")[0]

    @property
    def as_url(self) -> str:
        return self.url or f"data:{self.mime_type};base64,{self.data}"

    def refused_by(self, api: str) -> UnfaithfulError:
        where = " at a URL" if self.url else ""
        return UnfaithfulError(f"it holds {self.mime_type}{where}, which {api} does not take there")


@dataclass
class Call:
    id: str | None
    name: str
    arguments: Any

    @property
    def as_text(self) -> str:
        given = self.arguments
        return given if isinstance(given, str) else json.dumps(given or {}, ensure_ascii=False)

    @property
    def as_object(self) -> Json:
        try:
            parsed = json.loads(self.as_text or "{}")
        except (ValueError, RecursionError):
            parsed = None
        if not isinstance(parsed, dict):
            raise UnfaithfulError(f"its call of {self.name} has arguments that are no JSON object")
        return parsed


@dataclass
class Result:
    id: str | None
    parts: list[Text | Media]
    name: str | None = None
    is_error: bool = False

    def as_text(self, api: str) -> str:
        for part in self.parts:
            if isinstance(part, Media):
                raise part.refused_by(api)
        return "\n".join(part.text for part in self.parts if isinstance(part, Text))


Part = Text | Media | Call | Result


@dataclass
class Turn:
    role: Literal["system", "user", "assistant"]  # A tool's result is part of a user's turn.
    parts: list[Part]


@dataclass
class Tool:
    name: str
    description: str | None = None
    parameters: Any = None
    strict: bool | None = None  # None where the recording does not say.
    is_built_in: bool = False  # The provider runs it.

    @property
    def schema(self) -> Any:
        return self.parameters or {"type": "object", "properties": {}}

    def described(self, **more: Any) -> Json:
        fields = {"name": self.name, "description": self.description} | more
        return {key: value for key, value in fields.items() if value is not None}


@dataclass
class Dialogue:
    turns: list[Turn]
    tools: list[Tool] = field(default_factory=list)

    def instructions(self) -> list[str]:
        parts = (part for turn in self.turns if turn.role == "system" for part in turn.parts)
        return [part.text for part in parts if isinstance(part, Text) and part.text]

    def alternating(self) -> list[Turn]:
        """Give the turns as most APIs want them: no system turn, no empty text, roles in turn."""
        merged: list[Turn] = []
        for turn in self.turns:
            parts = [part for part in turn.parts if part != Text("")]
            if turn.role == "system" or not parts:
                continue
            if merged and merged[-1].role == turn.role:
                merged[-1].parts += parts
            else:
                merged.append(Turn(turn.role, parts))
        for turn in merged:
            turn.parts.sort(key=lambda part: not isinstance(part, Result))
        return merged

    def link_calls(self, *, renumber: bool) -> None:
        """Give each call an id, and each result its call's id and name.

        Gemini's calls have no ids, and one vendor's may be too long, or repeat, for another.
        """
        awaited: list[tuple[str | None, Call]] = []
        parts = (part for turn in self.turns for part in turn.parts)
        for number, part in enumerate(parts):
            if isinstance(part, Call):
                awaited.append((part.id, part))
                part.id = f"call{number:05}" if renumber or not part.id else part.id
            elif isinstance(part, Result):
                fitting = (
                    at
                    for at, (was, call) in enumerate(awaited)
                    if (was == part.id if was and part.id else part.name in (None, call.name))
                )
                if (at := next(fitting, None)) is None:
                    raise UnfaithfulError("it holds a tool's result whose call was not recorded")
                call = awaited.pop(at)[1]
                part.id, part.name = call.id, call.name


def only_there(what: str) -> UnfaithfulError:
    return UnfaithfulError(f"it uses `{what}`, which only its own API has")


def text_of(value: Any) -> Text:
    return Text(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False))
