"""A quick first look, which clears the spans that hold nothing to redact."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson
import re2

from goldtrace_schemas.span import Span
from goldtrace_traces.redaction.detectors import HIDDEN_TEXT_HINT, HINT_BOUNDARY, Detector
from goldtrace_traces.redaction.escapes import Unescaped, well_formed
from goldtrace_traces.redaction.rules import compile_pattern
from goldtrace_traces.repeats import OVERLAP_CHARS, Delta

# \A, \z and what switches off (?m); and \Q and named groups, which may not survive being joined.
_CANNOT_BE_JOINED = re.compile(r"\\[AzQ]|\(\?\w*-\w*m|\(\?P?<")


class Hints:
    """Finds the spans worth a closer look, and which detectors to look with."""

    def __init__(self, built_in: list[Detector], patterns: Sequence[str]) -> None:
        self._detectors = built_in
        hints = [*(detector.hint for detector in built_in), HIDDEN_TEXT_HINT]
        options = re2.Options()
        options.encoding = re2.Options.Encoding.LATIN1
        options.max_mem = 32 << 20
        self._any = re2.compile("|".join(dict.fromkeys(hints)).encode(), options)
        self._which = re2.Set.SearchSet(options)
        for hint in hints:
            self._which.Add(hint.encode())
        self._which.Compile()
        # A span's values are searched as lines of one text, where only ^ and $ keep their meaning.
        by_line = not any(_CANNOT_BE_JOINED.search(pattern) for pattern in patterns)
        either = "|".join(f"(?m:{pattern})" for pattern in patterns)
        self._patterns = compile_pattern(either if by_line else "")

    def patterns_may_match(self, span: Span) -> bool:
        text = Unescaped("\n".join(_strings(_content(span)))).plain
        return bool(self._patterns.search(well_formed(text).encode()))

    def suspects(
        self, spans: list[Span], repeats: Mapping[int, Delta]
    ) -> dict[int, list[Detector]]:
        """By position in `spans`, the detectors that may find something."""
        if not self._detectors:
            return {}
        # One search for the batch: each call into RE2 gives up the GIL, and must win it back.
        batch, starts = bytearray(), [0]
        for index, span in enumerate(spans):
            batch += _as_json(_unrepeated(index, span, repeats.get(index)))
            starts.append(len(batch))
        hints: dict[int, set[int]] = {}
        position = 0
        while hit := self._any.search(batch, position):
            index = bisect_right(starts, hit.start()) - 1
            position = starts[index + 1]
            # If none is named, RE2 ran out of memory, and the last hint calls for every detector.
            found = self._which.Match(batch[starts[index] : position])
            hints[index] = set(found or [len(self._detectors)])
        for index, delta in repeats.items():
            if delta.base.source in hints:
                hints[index] = hints.get(index, set()) | hints[delta.base.source]
        return {index: self._detectors_for(found) for index, found in hints.items()}

    def _detectors_for(self, hints: set[int]) -> list[Detector]:
        if len(self._detectors) in hints:
            return self._detectors
        return [self._detectors[index] for index in sorted(hints)]


def _unrepeated(position: int, span: Span, delta: Delta | None) -> list[Any]:
    """Give a span's content, less what is searched as a part of the span that it repeats."""
    content = _content(span)
    if delta and delta.base.source != position:
        # Where no boundary falls in the overlap, a hint could lie across all of it.
        content[0] = delta.own | {
            name: span.attributes[name]
            for name in delta.starts
            if not HINT_BOUNDARY.search(delta.own[name], 0, OVERLAP_CHARS)
        }
    return content


def _content(span: Span) -> list[Any]:
    return [span.attributes, span.name, span.status_message, span.events, span.links]


def _as_json(content: list[Any]) -> bytes:
    try:
        return orjson.dumps(content)
    except TypeError:  # half a surrogate pair, bytes, or an integer past 64 bits
        return json.dumps(content, default=str).encode()


def _strings(values: Iterable[Any]) -> list[str]:
    found = []
    for value in values:
        if isinstance(value, str):
            found.append(value)
        elif isinstance(value, dict):
            found += [*value, *_strings(value.values())]
        elif isinstance(value, list):
            found += _strings(value)
    return found
