"""Applies the rules to spans, JSON values and text."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import translate
from typing import Any

from goldtrace_schemas.attributes import REDACTED_PATTERNS, REPLY_WIRE, REQUEST_WIRE, SOURCE_HASH
from goldtrace_schemas.canonical import canonical_json, fingerprint
from goldtrace_schemas.span import Span
from goldtrace_traces.redaction import detectors
from goldtrace_traces.redaction.detectors import (
    CARD_NAME,
    LEAST_SECRET_NUMBER,
    SECRET_NAME,
    Detector,
    named_secret,
)
from goldtrace_traces.redaction.escapes import Edit, Unescaped, well_formed
from goldtrace_traces.redaction.hints import Hints
from goldtrace_traces.redaction.rules import RedactionRules, compile_pattern
from goldtrace_traces.redaction.stand_ins import SECRET, StandIns
from goldtrace_traces.repeats import Delta, find_repeats

# Each of these holds the rest of another attribute's messages, and is removed along with it.
_SHAPE_OF = {REQUEST_WIRE: "gen_ai.input.messages", REPLY_WIRE: "gen_ai.output.messages"}


class Redactor:
    """Safe to share between threads."""

    def __init__(self, rules: RedactionRules, key: bytes) -> None:
        built_in = [
            *(detectors.SECRETS if rules.secrets else ()),
            *([detectors.EMAILS] if rules.emails else ()),
            *([detectors.PHONES] if rules.phones else ()),
        ]
        self._everything = _Pass(
            StandIns(key),
            built_in,
            {fingerprint(pattern): compile_pattern(pattern) for pattern in rules.patterns},
            re.compile("|".join(map(translate, rules.attributes)) or "(?!)", re.IGNORECASE),
            rules.secrets,
        )
        self._hints = Hints(built_in, rules.patterns)
        self._own_rules = bool(rules.patterns or rules.attributes)

    def redact_text(self, text: str) -> str:
        return self._everything.text(text, "")

    def redact_value(self, value: Any) -> Any:
        """A redacted copy of a JSON value. An object's own keys count as attribute names."""
        if isinstance(value, dict):
            return self._everything.attributes(value)
        return self._everything.value(value, "")

    def redact_spans(self, spans: Sequence[Span]) -> dict[int, Delta] | None:
        """In place. Give it a whole batch: one scan then clears most of the spans.

        That scan needs what the spans repeat, which is returned unless a span has changed since.
        """
        resources = {id(span.resource): span.resource for span in spans if span.resource}
        subjects = [*spans, *(Span("", "", attributes=shared) for shared in resources.values())]
        repeats = find_repeats(spans)
        suspects = self._hints.suspects(subjects, repeats)
        done: dict[tuple[Any, ...], tuple[str, Any]] = {}
        changed = False
        for index, span in enumerate(subjects):
            if index in suspects or (self._own_rules and self._own_rules_may_apply(span)):
                its_pass = replace(self._everything, detectors=suspects.get(index, ()), done=done)
                changed |= its_pass.span(span)
        return None if changed else repeats

    def _own_rules_may_apply(self, span: Span) -> bool:
        everything = self._everything
        if any(any(map(everything.whole_names.match, of)) for of in _attribute_maps(span)):
            return True
        return bool(everything.patterns) and self._hints.patterns_may_match(span)


def _attribute_maps(span: Span) -> list[dict[str, Any]]:
    return [span.attributes, *(holder["attributes"] for holder in span.events + span.links)]


@dataclass(frozen=True)
class _Pass:
    stand_ins: StandIns
    detectors: Sequence[Detector]
    patterns: dict[str, Any]  # the user's own, by fingerprint
    whole_names: re.Pattern[str]
    secrets: bool
    # Within one batch, what each attribute's text became. An agent repeats most of them.
    done: dict[tuple[Any, ...], tuple[str, Any]] | None = None

    def span(self, span: Span) -> bool:
        """Redact a span, and say whether that changed it."""
        # A pattern cannot tell its own stand-ins, so a changed span says which have been run.
        marked = span.attributes.get(REDACTED_PATTERNS)
        done = marked.split() if isinstance(marked, str) else []
        remaining = {mark: self.patterns[mark] for mark in self.patterns if mark not in done}
        changed = replace(self, patterns=remaining)._changes(span)
        if changed and remaining:
            span.attributes[REDACTED_PATTERNS] = " ".join([*done, *remaining])
        return changed

    def _changes(self, span: Span) -> bool:
        before = (span.name, span.status_message, [event["name"] for event in span.events])
        span.name, span.status_message = self.text(before[0], ""), self.text(before[1], "")
        for event in span.events:
            event["name"] = self.text(event["name"], "")
        changed = before != (span.name, span.status_message, [e["name"] for e in span.events])
        for attributes in _attribute_maps(span):
            redacted = self.attributes(attributes)
            if redacted != attributes:
                attributes.clear()
                attributes.update(redacted)
                changed = True
        return changed

    def attributes(self, given: dict[str, Any]) -> dict[str, Any]:
        if self.done is None:
            return {self.text(name, ""): self._attribute(name, given[name]) for name in given}
        redacted, rules = {}, (*map(id, self.detectors), *self.patterns)
        for name, value in given.items():
            key = (rules, name, value if type(value) is str else None)
            if (found := self.done.get(key)) is None:
                found = self.text(name, ""), self._attribute(name, value)
                if type(value) is str:
                    self.done[key] = found
            redacted[found[0]] = found[1]
        return redacted

    def value(self, value: Any, name: str) -> Any:
        if isinstance(value, dict):
            return {self.text(key, ""): self.value(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [self.value(item, name) for item in value]
        if isinstance(value, str):
            return self._named_text(value, name)
        return self._named_number(value, name) if type(value) is int else value

    def _named_number(self, value: int, name: str) -> int | str:
        if self.secrets and value >= LEAST_SECRET_NUMBER and SECRET_NAME.search(name):
            return int(self.stand_ins.number(str(value)))
        if value > 0 and CARD_NAME.search(name):
            redacted = self.text(str(value), name)
            return int(redacted) if redacted.isdigit() else redacted
        return value

    def _attribute(self, name: str, value: Any) -> Any:
        is_named = self.whole_names.match(name) or (
            name in _SHAPE_OF and self.whole_names.match(_SHAPE_OF[name])
        )
        if not is_named or value is None:
            patternless = name in (REDACTED_PATTERNS, SOURCE_HASH)  # our own hashes
            return (replace(self, patterns={}) if patternless else self).value(value, name)
        if not isinstance(value, str):
            return self.stand_ins.secret(canonical_json(value))
        if SECRET.fullmatch(value.strip('"')):
            return value
        stand_in = self.stand_ins.secret(value)
        return f'"{stand_in}"' if value[:1] in '{["' and _is_json(value) else stand_in

    def _named_text(self, text: str, name: str) -> str:
        text = self.text(text, name)
        if self.secrets and SECRET_NAME.search(name):
            found = named_secret(text, self.stand_ins)
            return text[: found[0]] + found[1] if found else text
        return text

    def text(self, text: str, name: str) -> str:
        seen = Unescaped(text)
        for detector in self.detectors:
            if detector.at_every_level:
                level = 0
                while level < len(seen.levels):
                    edits = detector.find(seen.levels[level], name, self.stand_ins)
                    seen = seen.edited(edits, level)
                    level += 1
            else:
                seen = seen.edited(detector.find(seen.plain, name, self.stand_ins))
        for pattern in self.patterns.values():
            seen = seen.edited(self._pattern_edits(pattern, seen.plain))
        redacted = seen.original
        if redacted != text and text[0] in '{["' and not _is_json(redacted) and _is_json(text):
            return self._value_by_value(text, name)
        return redacted

    def _value_by_value(self, text: str, name: str) -> str:
        """For JSON in which a match ran across the punctuation."""
        try:
            return json.dumps(self.value(json.loads(text), name))
        except RecursionError:
            return json.dumps(self.stand_ins.secret(text))

    def _pattern_edits(self, pattern: Any, text: str) -> Iterator[Edit]:
        for match in pattern.finditer(well_formed(text)):
            for group in range(1, pattern.groups + 1) or (0,):
                if match[group]:
                    yield from self.stand_ins.same_shape(match[group], match.start(group))


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
