"""A quick first look, which clears the spans that hold nothing to redact."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

import orjson
import re2

from goldtrace_schemas.span import Span
from goldtrace_traces.redaction.detectors import HIDDEN_TEXT_HINT, HINT_BOUNDARY, Detector
from goldtrace_traces.redaction.escapes import Unescaped, well_formed
from goldtrace_traces.redaction.rules import compile_pattern

# \A, \z and what switches off (?m); and \Q and named groups, which may not survive being joined.
_CANNOT_BE_JOINED = re.compile(r"\\[AzQ]|\(\?\w*-\w*m|\(\?P?<")
_OVERLAP_CHARS = 512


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

    def suspects(self, spans: list[Span]) -> dict[int, list[Detector]]:
        """By position in `spans`, the detectors that may find something."""
        if not self._detectors:
            return {}
        contents, built_on = _without_repeats(spans)
        # One search for the batch: each call into RE2 gives up the GIL, and must win it back.
        batch, starts = bytearray(), [0]
        for content in contents:
            batch += _as_json(content)
            starts.append(len(batch))
        hints: dict[int, set[int]] = {}
        position = 0
        while hit := self._any.search(batch, position):
            index = bisect_right(starts, hit.start()) - 1
            position = starts[index + 1]
            # If none is named, RE2 ran out of memory, and the last hint calls for every detector.
            found = self._which.Match(batch[starts[index] : position])
            hints[index] = set(found or [len(self._detectors)])
        for index, earlier in built_on.items():
            if earlier in hints:
                hints[index] = hints.get(index, set()) | hints[earlier]
        return {index: self._detectors_for(found) for index, found in hints.items()}

    def _detectors_for(self, hints: set[int]) -> list[Detector]:
        if len(self._detectors) in hints:
            return self._detectors
        return [self._detectors[index] for index in sorted(hints)]


def _without_repeats(spans: list[Span]) -> tuple[list[list[Any]], dict[int, int]]:
    """Give each span's content, less what the last span of that name in its trace had too.

    An agent's model call repeats the one before. The second result says which span each was
    compared with, since whatever is suspected of that one goes for it as well.
    """
    contents, built_on = [], {}
    latest: dict[tuple[str, str], int] = {}
    for index, span in enumerate(spans):
        contents.append(content := _content(span))
        if (earlier := latest.get(key := (span.trace_id, span.name))) is not None:
            built_on[index], before = earlier, spans[earlier].attributes.get
            content[0] = {
                name: value if old is None else _new_part(value, old)
                for name, value in span.attributes.items()
                if (old := before(name)) != value or type(value) is not str
            }
        latest[key] = index
    return contents, built_on


def _new_part(value: Any, old: Any) -> Any:
    """Drop the start of a long text that goes on from an earlier one."""
    if type(value) is str and type(old) is str and len(old) > 2 * _OVERLAP_CHARS:
        # The earlier text ends differently, with the brackets that close its list of messages.
        end = len(old) - _OVERLAP_CHARS // 8
        for back in (_OVERLAP_CHARS // 2, 2 * _OVERLAP_CHARS, 8 * _OVERLAP_CHARS, end):
            if boundary := HINT_BOUNDARY.search(old, max(end - back, 0), end):
                return (
                    value[boundary.start() :] if value.startswith(old[: boundary.end()]) else value
                )
    return value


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
