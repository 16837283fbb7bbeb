"""Users' values, cut down to what a page can show at first.

A value that was cut has an id. The same page, asked for with `?whole=ID`, shows that value whole,
which is how "Show more" opens the rest in place.
"""

import json
import re
import sys
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from goldtrace_collector.web.images import Image, as_image
from goldtrace_collector.web.messages import Item, Transcript, is_chat
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.wording import as_text

MAX_CHARS = 20_000
MAX_EDITED_CHARS = 200_000
_MAX_DEPTH = 5
_LEAST_CHARS_AN_ITEM = 50
# A preview is cut short, so its last member may have no end.
_MEMBER = re.compile(r'"([^"\\]*)":(?:"((?:[^"\\]|\\.)*)"?|([\w.+-]+))(?:[,}]|$)')
_BOLD = re.compile(r"(\*\*[^*\n]{1,200}\*\*)")

# Rendering sets this to the `whole` parameter of the request.
asked_whole: ContextVar[str | None] = ContextVar("asked_whole", default=None)


@dataclass(frozen=True)
class Cut:
    """Stands for the items that were left out."""

    count: int


@dataclass(frozen=True)
class Text:
    shown: str
    hidden: int = 0
    is_literal: bool = False  # JSON, as opposed to a string


@dataclass(frozen=True)
class Fields:
    fields: list[tuple[str, "Shape"]]


@dataclass(frozen=True)
class Items:
    items: list["Shape"]


@dataclass(frozen=True)
class Chat:
    messages: list[Item]


Shape = Cut | Text | Fields | Items | Chat | Image


@dataclass(frozen=True)
class Shown:
    shape: Shape
    id: str | None  # None for a value that fits


class _Shaper:
    def __init__(self, budget: int) -> None:
        self.has_cut = False
        self._left = budget

    def shape(self, value: Any, depth: int) -> Shape:
        self._left -= _LEAST_CHARS_AN_ITEM
        if image := as_image(value):
            return image
        if not value or depth == _MAX_DEPTH or not isinstance(value, dict | list):
            return self._text(value)
        if isinstance(value, dict):
            shapes = self._each(list(value.values()), depth)
            pairs = zip(value, shapes, strict=False)
            return Fields([("" if isinstance(s, Cut) else str(name), s) for name, s in pairs])
        if is_chat(value):
            return Chat(Transcript().read(value))
        if all(isinstance(item, int | float) for item in value):
            return self._text(value)
        return Items(self._each(value, depth))

    def _each(self, items: list[Any], depth: int) -> list[Shape]:
        shapes: list[Shape] = []
        for item in items:
            if self._left <= 0:
                self.has_cut = True
                return [*shapes, Cut(len(items) - len(shapes))]
            shapes.append(self.shape(item, depth + 1))
        return shapes

    def _text(self, value: Any) -> Text:
        text = as_text(value) or '""'
        # A text gets half of what is left, so that one long field leaves room for those after it.
        shown = text[: max(self._left // 2, 200)]
        self._left -= len(shown)
        self.has_cut |= len(shown) < len(text)
        return Text(shown, len(text) - len(shown), not value or not isinstance(value, str))


def show(value: Any, most_chars: int = MAX_CHARS) -> Shown:
    shaper = _Shaper(2 * most_chars)
    shape = shaper.shape(value, 0)
    if not shaper.has_cut:
        return Shown(shape, None)
    value_id = fingerprint(value)
    is_asked = value_id == asked_whole.get()
    return Shown(_Shaper(sys.maxsize).shape(value, 0) if is_asked else shape, value_id)


def gist(preview: str | None) -> str:
    """Rewrites the preview of a flat JSON object for people, with its longest value first."""
    preview = preview or ""
    if not preview.startswith('{"') or _MEMBER.sub("", preview[1:]):
        return preview
    members = [
        (name, re.sub(r"\\[nrt]", " ", text).replace('\\"', '"') or literal)
        for name, text, literal in _MEMBER.findall(preview[1:])
    ]
    first, *rest = sorted(members, key=lambda member: -len(member[1]))
    lead = first[1] if " " in first[1] else ": ".join(first)
    return " · ".join([lead, *(": ".join(member) for member in rest)])


def bold_pieces(text: str) -> list[str]:
    """Splits a text so that every second piece is one that Markdown sets in bold, stars and all."""
    return _BOLD.split(text)


def arguments_line(arguments: Any) -> str:
    """A call's arguments in brief, for the line that the call is folded to."""
    if not isinstance(arguments, dict):
        return "" if arguments is None else clip(as_text(arguments), 160)
    return clip(", ".join(f"{k}: {clip(as_text(v), 80)}" for k, v in arguments.items()), 160)


def clip(text: str, limit: int = MAX_CHARS) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def editing_mode(*values: Any) -> str:
    """How an editor reads what is typed: as `text`, as `json`, or as either (`auto`)."""
    known = [value for value in values if value is not None]
    if not known:
        return "auto"
    return "text" if all(isinstance(value, str) for value in known) else "json"


def editable(value: Any, mode: str) -> str | None:
    """What an editor starts with, or None for a value too long to put in one."""
    if value is None:
        return ""
    text = json.dumps(value, ensure_ascii=False, indent=2) if mode == "json" else as_text(value)
    return text if len(text) <= MAX_EDITED_CHARS else None


def as_json(value: Any) -> str:
    """For an attribute that a script sends back. Escaping keeps NUL and surrogates intact."""
    return json.dumps(value)


def moment(epoch_ns: int) -> datetime:
    return datetime.fromtimestamp(epoch_ns / 1e9, UTC)
