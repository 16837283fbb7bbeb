"""A quick first look, which clears the spans that hold nothing to redact."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any

import orjson
import re2

from goldtrace_schemas.span import Span
from goldtrace_traces.redaction.detectors import HIDDEN_TEXT_HINT, Detector
from goldtrace_traces.redaction.escapes import Unescaped, well_formed
from goldtrace_traces.redaction.rules import compile_pattern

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

    def suspects(self, spans: list[Span]) -> dict[int, list[Detector]]:
        # One search for the batch: each call into RE2 gives up the GIL, and must win it back.
        if not self._detectors:
            return {}
        batch, starts = bytearray(), [0]
        for span in spans:
            batch += _all_text(span)
            starts.append(len(batch))
        suspects, position = {}, 0
        while hit := self._any.search(batch, position):
            index = bisect_right(starts, hit.start()) - 1
            position = starts[index + 1]
            found = sorted(self._which.Match(batch[starts[index] : position]) or ())
            hidden = not found or len(self._detectors) in found  # none: RE2 ran out of memory
            suspects[index] = self._detectors if hidden else [self._detectors[i] for i in found]
        return suspects


def _content(span: Span) -> list[Any]:
    return [span.name, span.status_message, span.attributes, span.events, span.links]


def _all_text(span: Span) -> bytes:
    try:
        return orjson.dumps(_content(span))
    except TypeError:  # half a surrogate pair, bytes, or an integer past 64 bits
        return json.dumps(_content(span), default=str).encode()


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
