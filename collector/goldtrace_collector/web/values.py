"""Users' values, cut down to what a page can show."""

import json
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from goldtrace_schemas.api.reviews import Remarks
from goldtrace_schemas.wording import as_text

MAX_CHARS = 20_000
MAX_EDITED_CHARS = 200_000
_MAX_DEPTH = 5
_LEAST_CHARS_AN_ITEM = 50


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
    messages: list[dict[str, Any]]


Shape = Cut | Text | Fields | Items | Chat


class _Shaper:
    def __init__(self, budget: int) -> None:
        self._left = budget

    def shape(self, value: Any, depth: int) -> Shape:
        self._left -= _LEAST_CHARS_AN_ITEM
        if not value or depth == _MAX_DEPTH or not isinstance(value, dict | list):
            return self._text(value)
        if isinstance(value, dict):
            names = [clip(str(name), 200) for name in value]
            shapes = self._each(list(value.values()), depth)
            labels = ("" if isinstance(s, Cut) else n for n, s in zip(names, shapes, strict=False))
            return Fields(list(zip(labels, shapes, strict=True)))
        if _is_chat(value):
            self._left -= min(sum(len(each["content"]) for each in value), MAX_CHARS // 2)
            return Chat(value)
        if all(isinstance(item, int | float) for item in value):
            return self._text(value)
        return Items(self._each(value, depth))

    def _each(self, items: list[Any], depth: int) -> list[Shape]:
        shapes: list[Shape] = []
        for item in items:
            if self._left <= 0:
                return [*shapes, Cut(len(items) - len(shapes))]
            shapes.append(self.shape(item, depth + 1))
        return shapes

    def _text(self, value: Any) -> Text:
        text = as_text(value) or '""'
        # Half, so that one long field leaves room for those after it.
        shown = text[: max(self._left // 2, 200)]
        self._left -= len(shown)
        return Text(shown, len(text) - len(shown), not value or not isinstance(value, str))


def shape_of(value: Any) -> Shape:
    return _Shaper(2 * MAX_CHARS).shape(value, 0)


def message_shape(role: str, content: str) -> Shape:
    """A tool's answer travels as JSON text. A model's own words are shown as it wrote them."""
    if role == "tool":
        with suppress(ValueError, RecursionError):
            return shape_of(json.loads(content))
    return shape_of(content)


def _is_chat(items: list[Any]) -> bool:
    """Only where showing it as a conversation hides nothing."""
    return all(
        isinstance(each, dict)
        and each.keys() == {"role", "content"}
        and isinstance(each["content"], str)
        for each in items
    )


def clip(text: str, limit: int = MAX_CHARS) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def editable(value: Any) -> str | None:
    """None for a value too long to put in a text box."""
    text = "" if value is None else as_text(value, indent=2)
    return text if len(text) <= MAX_EDITED_CHARS else None


def as_json(value: Any) -> str:
    """For an attribute that a script sends back. Escaping keeps NUL and surrogates intact."""
    return json.dumps(value)


def as_typed(remarks: Remarks) -> str:
    """What the review form's fields hold for these remarks, as JSON."""
    fields = remarks.model_dump(include={"note", "expected_behavior", "critical"})
    fields["tags"] = ", ".join(remarks.tags)
    if remarks.expected is not None:
        fields["expected"] = as_text(remarks.expected, indent=2)
    return as_json(
        {"fields": fields, "as": "text" if isinstance(remarks.expected, str) else "json"}
    )


def moment(epoch_ns: int) -> datetime:
    return datetime.fromtimestamp(epoch_ns / 1e9, UTC)
