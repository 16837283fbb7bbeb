"""Reads the traces of a conversation as a chat, in which each turn shows only what is new.

A turn is its input, then the calls that it made, then its output. An app may repeat the whole
history in each input or output, and a call may be recorded both as a message and as a span, so
each of them is matched with what is already shown.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from goldtrace_collector.web.images import Image, as_image, images_in
from goldtrace_collector.web.messages import IMAGE_MARK, Call, Item, Speech, Transcript, split_chat
from goldtrace_schemas.trace import Message, Trace


@dataclass(frozen=True)
class Turn:
    trace: Trace
    items: list[Item]
    question: Speech | None
    answer: Speech | None
    is_chat: bool  # False for a lone request, such as a text to classify

    @property
    def calls(self) -> list[Call]:
        return [item for item in self.items if isinstance(item, Call)]


class TurnReader:
    """Give it the traces of one conversation, oldest first."""

    def __init__(self) -> None:
        self._inputs, self._outputs = Transcript(), Transcript()
        self._shown: dict[Hashable, list[Item]] = defaultdict(list)
        self._images: set[Image] = set()
        self._items: list[Item] = []
        self._question: Speech | None = None

    def read(self, trace: Trace) -> Turn:
        # A log with a line for each model call ends a turn in a call, and the next line goes on.
        unfinished = self._question if self._items and isinstance(self._items[-1], Call) else None
        self._items = []
        messages, rest = split_chat(trace.input)
        thread = _thread_within(trace)
        rest = _without_labels(rest, trace)
        if rest is not None and (messages or thread) and all(m.content != rest for m in thread):
            self._add_unseen([Speech("input", rest)])
        if not messages and not thread and trace.llm_calls:
            prompt = Transcript().read(trace.llm_calls[0].messages[:2])
            self._add_unseen([item for item in prompt if _role(item) in ("system", "developer")])
        given = self._inputs.read(thread or messages) or _speech("user", rest)
        start = _last_question(given)
        self._question = _as_speech(given[start]) if given else None
        if unfinished and self._question and unfinished.key == self._question.key:
            start = len(given)
        self._add_unseen(given[:start])
        # Where a model's own requests are recorded, the history's calls are those of earlier turns.
        is_own = thread or not any(call.output for call in trace.llm_calls)
        own_from = 0 if is_own else len(self._items)
        self._merge(given[start:], len(self._items))
        self._merge(list(_steps(trace)), own_from, are_recorded=True)
        self._add_output(trace, own_from)
        self._attach_images(trace)
        last = self._items[-1] if self._items else None
        return Turn(
            trace=trace,
            items=self._items,
            question=self._question,
            answer=_as_speech(last) if _role(last) == "assistant" else None,
            is_chat=bool(messages or thread or trace.conversation),
        )

    def _add_output(self, trace: Trace, own_from: int) -> None:
        messages, rest = split_chat(trace.output)
        said = self._outputs.read(messages)
        # A graph returns its whole state, in which this turn starts after the last question.
        if any(_role(item) == "user" for item in said):
            said = said[_last_question(said) + 1 :]
        said += _speech("assistant", _without_labels(rest, trace))
        if self._question in self._items:
            own_from = max(own_from, self._items.index(self._question))
        self._merge(said, own_from)

    def _add(self, item: Item) -> None:
        self._items.append(item)
        self._shown[item.key].append(item)

    def _add_unseen(self, history: Sequence[Item]) -> None:
        """Adds each item that occurs more often in this history than it has been shown."""
        counts: Counter[Hashable] = Counter()
        for item in history:
            counts[item.key] += 1
            if counts[item.key] > len(shown := self._shown[item.key]):
                self._add(item)
            else:
                _fill_in(shown[counts[item.key] - 1], item)

    def _merge(self, items: Sequence[Item], start: int, *, are_recorded: bool = False) -> None:
        """Adds the items, apart from those that this turn shows already from `start` on."""
        waiting: dict[Hashable, deque[Item]] = defaultdict(deque)
        for held in self._items[start:]:
            for key in _keys(held):
                waiting[key].append(held)
        taken: set[Item] = set()
        for item in items:
            found = (held for key in _keys(item) for held in _drained(waiting[key]))
            match = next((held for held in found if held not in taken), None)
            if match is None:
                self._add(item)
                continue
            taken.add(match)
            _fill_in(match, item, is_better=are_recorded)
            if item.key != match.key:
                self._shown[item.key].append(match)

    def _attach_images(self, trace: Trace) -> None:
        """An image that only the prompt holds is shown with the question."""
        speeches = [item for item in self._items if isinstance(item, Speech)]
        self._images.update(image for each in speeches for image in each.images)
        self._images.update(images_in(self._question.value) if self._question else ())
        call = trace.llm_calls[0] if trace.llm_calls else None
        if call and self._question and call.messages and _had_image(call.messages[-1]):
            spans = [span.attributes for span in trace.spans if span.span_id == call.span_id]
            new = [image for image in dict.fromkeys(images_in(spans)) if image not in self._images]
            self._question.images += new
            self._images.update(new)


def _steps(trace: Trace) -> Iterator[Item]:
    """The recorded calls in the order of time, with what a model said or asked for between them."""
    recorded = [*trace.retrievals, *trace.tool_calls]
    names = {_bare(call.name) for call in recorded}
    starts: dict[str | None, int] = {span.span_id: span.start_ns for span in trace.spans}
    timed: list[tuple[int, Item]] = [(starts.get(c.span_id, 0), Call(c)) for c in recorded]
    for place, call in enumerate(trace.llm_calls):
        if not any(message.tool_calls for message in call.output):
            continue
        # A call that left no span has its result in the next prompt.
        following = [m for each in trace.llm_calls[place + 1 : place + 2] for m in each.messages]
        results = [m for m in following[_last_reply(following) + 1 :] if m.role == "tool"]
        for item in Transcript().read([*call.output, *results]):
            is_unrecorded = isinstance(item, Call) and _bare(item.call.name) not in names
            if is_unrecorded or _role(item) == "assistant":
                timed.append((starts.get(call.span_id, 0), item))
    return (item for _, item in sorted(timed, key=lambda pair: pair[0]))


def _thread_within(trace: Trace) -> list[Message]:
    """The messages of a trace in which the user spoke again after one of its model's answers."""
    if not trace.llm_calls:
        return []
    first, last = trace.llm_calls[0], trace.llm_calls[-1]
    goes_on = first.messages and last.messages[: len(first.messages)] == first.messages
    later = last.messages[len(first.messages) :] if goes_on else []
    return [*last.messages, *last.output] if any(m.role == "user" for m in later) else []


def _without_labels(value: Any, trace: Trace) -> Any:
    """Drops the arguments that only name the conversation or the user, and unwraps a lone text."""
    if not isinstance(value, dict):
        return value
    labels = {trace.conversation, trace.user} - {None}
    kept = {k: v for k, v in value.items() if not (isinstance(v, str | int) and str(v) in labels)}
    is_unwrapped = len(kept) == 1 < len(value) and isinstance(next(iter(kept.values())), str)
    return next(iter(kept.values())) if is_unwrapped else kept or None


def _fill_in(shown: Item, again: Item, *, is_better: bool = False) -> None:
    """Gives a shown call the result that another account of it has."""
    if not (isinstance(shown, Call) and isinstance(again, Call) and again.is_answered):
        return
    if is_better or not shown.is_answered:
        shown.call, shown.is_answered = again.call, True


def _keys(item: Item) -> list[Hashable]:
    """A tool may record other arguments than it was asked with, so its name is the second try."""
    return [item.key, _bare(item.call.name)] if isinstance(item, Call) else [item.key]


def _drained(waiting: deque[Item]) -> Iterator[Item]:
    while waiting:
        yield waiting.popleft()


def _speech(role: str, value: Any) -> list[Item]:
    if image := as_image(value):
        return [Speech(role, "", images=[image])]
    return [] if value is None else [Speech(role, value)]


def _last_question(items: Sequence[Item]) -> int:
    return next((i for i in reversed(range(len(items))) if _role(items[i]) == "user"), 0)


def _last_reply(messages: Sequence[Message]) -> int:
    return next((i for i in reversed(range(len(messages))) if messages[i].role == "assistant"), -1)


def _had_image(message: Message) -> bool:
    return bool(IMAGE_MARK.search(message.content or ""))


def _as_speech(item: Item | None) -> Speech | None:
    return item if isinstance(item, Speech) else None


def _role(item: Item | None) -> str | None:
    return item.role if isinstance(item, Speech) else None


def _bare(name: str) -> str:
    return name.rpartition(".")[2]
