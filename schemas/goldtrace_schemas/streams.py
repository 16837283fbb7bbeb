"""Read a streamed answer as one text. The SDK imports this, so it uses the standard library only.

A chunk is a piece of text, or an event of a vendor's stream, as an object or as its JSON. Either
may come framed as a server-sent event.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

# A vendor's event is known by its `type`, or else by its keys. Each of these tables then gives the
# paths to its text. A `*` stands for every item of a list.
_TEXT_BY_TYPE = {
    "response.output_text.delta": ["delta"],  # OpenAI's Responses
    "response.refusal.delta": ["delta"],
    "content.delta": ["delta"],  # OpenAI's `chat.completions.stream`
    "content_block_delta": ["delta.text"],  # Anthropic
    "content-delta": ["delta.message.content.text"],  # Cohere
    "AIMessageChunk": ["content", "content.*.text"],  # LangChain
}
_TYPES_WITHOUT_TEXT = (
    *("response.", "content.", "refusal.", "logprobs.", "tool_calls.function."),
    *("content_block_", "message_start", "message_delta", "message_stop", "ping"),
    *("content-", "message-start", "message-end", "tool-call-", "tool-plan-", "citation-"),
    *("run_item_stream_event", "agent_updated_stream_event"),
)
_TEXT_BY_KEYS: dict[tuple[str, ...], list[str]] = {
    ("choices", "model"): ["choices.0.delta.content", "choices.0.delta.refusal", "choices.0.text"],
    ("candidates", "usage_metadata"): ["candidates.0.content.parts.*.text"],  # Gemini
    ("done", "model"): ["message.content", "response"],  # Ollama
    ("contentBlockDelta",): ["contentBlockDelta.delta.text"],  # Bedrock
    **{(key,): [] for key in ("messageStart", "messageStop", "contentBlockStart")},
    **{(key,): [] for key in ("contentBlockStop", "metadata.usage")},
    # The clients' helpers add events that repeat what another event has said.
    **{("type", key): [] for key in ("snapshot", "signature")},
}
_TOOL_CALL_PATHS = [
    *("choices.0.delta.tool_calls.*.function.name", "content_block.name", "item.name"),
    *("choices.0.delta.tool_calls.*.function.arguments", "delta.partial_json", "item.arguments"),
    *("contentBlockStart.start.toolUse.name", "contentBlockDelta.delta.toolUse.input"),
    *("tool_call_chunks.*.name", "tool_call_chunks.*.args"),
]
_SENT_EVENTS = re.compile(r"(?:(?:data|event|id|retry)?:[^\n]*\n|\n)++")
# An app's own events have no standard, but these keys hold their text or only say what they are.
_TEXT_KEYS = ("delta", "content", "text", "token", "chunk")
_LABEL_KEYS = frozenset(["type", "event", "done", "id"])
_ABSENT: Any = object()


class StreamedText:
    """Gathers chunks for as long as all of them are text."""

    def __init__(self) -> None:
        self.pieces: list[Any] = []  # one for each chunk, all str or all bytes
        self.size = 0
        self._tool_calls: list[str] = []
        self._framed = False  # the first chunk was a server-sent event

    def add(self, chunk: Any) -> bool:
        """Return False, and keep nothing, for a chunk that is not part of a text."""
        try:
            piece = self._read(chunk) if isinstance(chunk, str | bytes) else self._read_event(chunk)
        except Exception:  # an attribute of the app's own object may raise anything
            return False
        if piece is None:
            return False
        if self.pieces and isinstance(piece, bytes) != isinstance(self.pieces[0], bytes):
            return False
        self.pieces.append(piece)
        self.size += len(piece) + 1
        return True

    def text(self) -> str | None:
        """None if nothing came, or only bytes that are no text.

        A stream that holds tool calls alone reads as their names and arguments.
        """
        if not self.pieces:
            return None
        if isinstance(self.pieces[0], str):
            return "".join(self.pieces) or "".join(self._tool_calls)
        try:
            return b"".join(self.pieces).decode()
        except UnicodeDecodeError:
            return None

    def _read(self, chunk: str | bytes) -> str | bytes:
        if self.pieces and not self._framed:
            return chunk
        text = chunk if isinstance(chunk, str) else chunk.decode(errors="replace")
        lines = text.replace("\r\n", "\n")
        may_be = self._framed or (lines.strip() and lines.endswith("\n\n"))
        if not (may_be and _SENT_EVENTS.fullmatch(lines)):
            return text if self._framed else chunk
        self._framed = True
        events = (re.findall(r"(?m)^data: ?(.*)", event) for event in lines.split("\n\n"))
        return "".join(self._read_data("\n".join(data)) for data in events)

    def _read_data(self, data: str) -> str:
        """Data of an unknown shape is kept on a line of its own, so that checks still see it."""
        try:
            event = json.loads(data) if data.startswith(("{", '"')) else data
        except ValueError:
            event = data
        if isinstance(event, str):
            return "" if event == "[DONE]" else event
        if (text := self._read_event(event)) is not None:
            return text
        for key in _TEXT_KEYS:
            if isinstance(text := event.get(key), str):
                return text
        return "" if event.keys() <= _LABEL_KEYS else f"\n{data}\n"

    def _read_event(self, event: Any) -> str | None:
        kind = _part(event, "type")
        if kind == "raw_response_event" or _has(event, "data.choices"):  # Agents SDK, Mistral
            return self._read_event(_part(event, "data"))
        paths = _text_paths(event, kind)
        if paths is None:
            return None
        text = _gather(event, paths)
        if not text and kind != "response.output_item.added":  # `done` gives that item whole
            self._tool_calls.append(_gather(event, _TOOL_CALL_PATHS))
        return text


def text_of(chunks: Iterable[Any]) -> str | None:
    """The text that these chunks spell, or None if they are anything else."""
    streamed = StreamedText()
    return streamed.text() if all(map(streamed.add, chunks)) else None


def guess_text(value: Any, replies: Sequence[str] = ()) -> str | None:
    """The text of a list that seems to have been streamed, where nothing says whether it was.

    Release 0.1 and other tracers store a generator's output like any list. Labels must stay a
    list, so texts count as chunks only if they spell a model's reply, or meet at a space.
    """
    if not isinstance(value, list) or len(value) < 2 or (text := text_of(value)) is None:
        return None
    if not all(isinstance(chunk, str) for chunk in value):
        return text
    if replies:
        return text if any(reply.strip() in text for reply in replies if reply.strip()) else None
    spaced = any(left.endswith(" ") or right.startswith(" ") for left, right in pairwise(value))
    return text if spaced else None


def _text_paths(event: Any, kind: Any) -> list[str] | None:
    if isinstance(kind, str):
        if kind in _TEXT_BY_TYPE:
            return _TEXT_BY_TYPE[kind]
        if kind.startswith(_TYPES_WITHOUT_TEXT):
            return []
    for keys, paths in _TEXT_BY_KEYS.items():
        if all(_has(event, key) for key in keys):
            return paths
    return None


def _has(event: Any, path: str) -> bool:
    return any(True for _ in _follow(event, path.split(".")))


def _gather(event: Any, paths: list[str]) -> str:
    found = (value for path in paths for value in _follow(event, path.split(".")))
    return "".join(value for value in found if isinstance(value, str))


def _follow(value: Any, steps: list[str]) -> Iterator[Any]:
    if not steps:
        yield value
    elif steps[0] not in ("*", "0"):
        if (part := _part(value, steps[0])) is not _ABSENT:
            yield from _follow(part, steps[1:])
    elif isinstance(value, list):
        for item in value if steps[0] == "*" else value[:1]:
            # Gemini marks its reasoning, and OpenAI numbers the other answers that were asked for.
            is_other = steps[0] == "0" and _part(item, "index") not in (0, None, _ABSENT)
            if _part(item, "thought") is not True and not is_other:
                yield from _follow(item, steps[1:])


def _part(value: Any, name: str) -> Any:
    return value.get(name, _ABSENT) if isinstance(value, dict) else getattr(value, name, _ABSENT)
