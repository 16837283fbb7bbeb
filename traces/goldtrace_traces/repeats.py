"""What an agent's model calls have in common, so that it is searched and stored only once.

Each call resends the history, so the latest holds nearly all that the earlier ones do. Its text
attributes become a `Base`, and each of the calls a `Delta` from that base.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, NamedTuple

from goldtrace_schemas.span import Span

# A text that starts like the base's keeps at least this much of that start. So a phrase or a
# secret which lies across the cut is still whole in one of the two.
OVERLAP_CHARS = 512
# A span is read with its whole base, so it has one only if it repeats this part of it.
_LEAST_PART = 1 / 4
_LEAST_CHARS = 2048
# A search is for at most this many characters, between which any amount of white space may lie.
MAX_PHRASE_CHARS = 200
_UNSEEN = (" ", "\n", "\t", "\r", "\\", "\\n", "\\t", "\\r")
_PRECISION_CHARS = 64
_OBJECT_BYTES = 60
_NOWHERE = (-1, object(), 0)


class Base:
    def __init__(self, attributes: Mapping[str, Any], source: int = -1) -> None:
        self.source = source  # the position of the span that it was made from
        # Other values could be equal and yet differ, as 1, 1.0 and True do.
        self.attributes = {name: text for name, text in attributes.items() if type(text) is str}
        self.size = sum(map(len, self.attributes)) + sum(map(len, self.attributes.values()))

    def delta(self, attributes: Mapping[str, Any]) -> "Delta | None":
        """Give None if too little is repeated."""
        if self.size < _LEAST_CHARS:
            return None
        places = self.places
        own: dict[str, Any] = {}
        runs: list[list[int]] = []
        starts: dict[str, int] = {}
        repeated, following = 0, -1
        for name, value in attributes.items():
            place, text, size = places.get(name, _NOWHERE)
            if text == value:
                if place == following:
                    runs[-1][2] += 1
                else:
                    runs.append([len(own), place, 1])
                repeated, following = repeated + size, place + 1
                continue
            if size > OVERLAP_CHARS and type(value) is str and (cut := _cut(value, text)):
                starts[name], value = cut, value[cut:]
                repeated += cut
            own[name], following = value, -1
        if repeated < max(_LEAST_CHARS, self.size * _LEAST_PART):
            return None
        return Delta(self, own, runs, starts)

    @cached_property
    def places(self) -> dict[str, tuple[int, Any, int]]:
        """By name, each attribute's place, text and size."""
        return {
            name: (place, text, len(name) + len(text))
            for place, (name, text) in enumerate(self.attributes.items())
        }

    @cached_property
    def weights_before(self) -> list[int]:
        """For each place, the weight of the attributes before it."""
        weights = (size + _object_weight(text) for _, text, size in self.places.values())
        return [0, *accumulate(weights)]


class Delta(NamedTuple):
    base: Base
    own: dict[str, Any]
    # Each is how many own attributes come before it, its first place in the base, and its length.
    runs: list[list[int]]
    # By own attribute, how many characters of the base's text of that name go before it.
    starts: dict[str, int]

    def repeated_weight(self) -> int:
        """About the bytes that what it takes from the base needs, once all JSON in it is parsed.

        Stored spans are checked against this, so it must never come out higher than it does now.
        """
        before, places = self.base.weights_before, self.base.places
        weight = sum(before[place + length] - before[place] for _, place, length in self.runs)
        for name, cut in self.starts.items():
            place, _, size = places[name]
            weight += cut + min(before[place + 1] - before[place] - size, cut * _OBJECT_BYTES)
        return weight

    def attributes(self, most_weight: int) -> dict[str, Any]:
        """Put the span's attributes together again, in their order."""
        numbers = chain(*self.runs, self.starts.values())
        if min(numbers, default=0) < 0 or self.repeated_weight() > most_weight:
            raise ValueError("A span repeats more of its base than was declared.")
        base, own = self.base.attributes, self.own
        own = own | {name: base[name][:cut] + own[name] for name, cut in self.starts.items()}
        shared, others, done = list(base.items()), list(own.items()), 0
        attributes: dict[str, Any] = {}
        for before, place, length in self.runs:
            attributes.update(others[done:before])
            attributes.update(shared[place : place + length])
            done = max(done, before)
        attributes.update(others[done:])
        return attributes


def find_repeats(spans: Sequence[Span]) -> dict[int, Delta]:
    """By position, the spans that have much in common with another of their trace and name."""
    namesakes: dict[tuple[str, str], list[int]] = {}
    for position, span in enumerate(spans):
        namesakes.setdefault((span.trace_id, span.name), []).append(position)
    deltas: dict[int, Delta] = {}
    for positions in namesakes.values():
        if len(positions) == 1:
            continue
        positions.sort(key=lambda position: spans[position].start_ns)
        base = None
        for position in reversed(positions):
            attributes = spans[position].attributes
            if base is None or (delta := base.delta(attributes)) is None:
                base = Base(attributes, position)
                continue
            deltas[position] = delta
            if base.source not in deltas and (whole := base.delta(spans[base.source].attributes)):
                deltas[base.source] = whole
    return deltas


def _object_weight(text: str) -> int:
    """What an attribute takes beyond its characters, as the store's `weight` column counts it."""
    objects = text.count("{") + text.count("[") if "{" in text or "[" in text else 0
    return _OBJECT_BYTES * (1 + objects)


def _cut(value: str, text: str) -> int:
    """How much of the value's start may be left out, because the text starts the same way."""
    same, most = 0, len(value)
    while most - same > _PRECISION_CHARS:
        middle = (same + most) // 2
        if text.startswith(value[same:middle], same):
            same = middle
        else:
            most = middle
    kept = OVERLAP_CHARS
    while kept < same and _visible_chars(value[same - kept : same]) < MAX_PHRASE_CHARS:
        kept *= 2
    return max(same - kept, 0)


def _visible_chars(text: str) -> int:
    """Leave out white space, and count a character that JSON has escaped only once."""
    return len(text) - sum(map(text.count, _UNSEEN)) - 4 * text.count("\\u")
