"""YAML as JSON values. Only what JSON spells is typed: `no`, `007` and `12:30` stay text."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from goldtrace_schemas.errors import GoldtraceError, TooLargeError

MAX_DEPTH = 110
# Aliases may repeat this many characters, and twenty more for each one in the file.
MAX_REPEATED = 5_000_000

_VALUE_SIZE = 10  # what a value counts for, besides its text
_LOADER = yaml.CSafeLoader if yaml.__with_libyaml__ else yaml.SafeLoader
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"-?(0|[1-9][0-9]{0,4000})")
# An exponent needs a point before it, so that a hash such as 12e345 stays text.
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,200})?\.[0-9]+([eE][-+]?[0-9]{1,2})?")
_STANDARD_TAG = "tag:yaml.org,2002:"
_JSON_TAGS = {
    _STANDARD_TAG + name for name in ("str", "int", "float", "bool", "null", "seq", "map")
}


class ParsedYaml(NamedTuple):
    value: Any  # an alias is the same object as its anchor: copy before changing one
    lines: dict[int, int]  # where each mapping starts, by its id()


def read_yaml(text: str, source: str) -> ParsedYaml:
    try:
        return _Reader(text, source).document()
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        advice = "Indent with spaces, not tabs, and put text that holds punctuation in quotes."
        if "\xa0" in text:
            advice = "The file holds no-break spaces, as pasted text does. Use ordinary ones."
        raise GoldtraceError(f"{source}{line}: not valid YAML ({problem}). {advice}") from error
    except (yaml.YAMLError, UnicodeEncodeError) as error:
        raise GoldtraceError(
            f"{source} holds a control character. Remove it, or save the file as UTF-8 text."
        ) from error


class _Reader:
    """Works from the parser's events, so that a limit applies before anything is built."""

    def __init__(self, text: str, source: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        self._source = source
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._lines: dict[int, int] = {}
        self._size = 0
        self._repeated = 0
        self._most_repeated = MAX_REPEATED + 20 * len(text)

    def document(self) -> ParsedYaml:
        found = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (value := self._value(event, 0)) is not None:
                if found is not None:
                    raise self._mistake(event, "a second document starts here. Remove the `---`.")
                found = value
        return ParsedYaml(found, self._lines)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > MAX_DEPTH:
            raise TooLargeError(f"{self._at(event)}: nested deeper than {MAX_DEPTH} levels.")
        if event.tag and event.tag not in _JSON_TAGS:
            tag = event.tag.replace(_STANDARD_TAG, "!!")
            raise self._mistake(event, f"the tag {tag} is not read. Put the value in quotes.")
        size_before = self._size
        self._size += _VALUE_SIZE
        if isinstance(event, yaml.ScalarEvent):
            self._size += len(event.value)
            value = _scalar(event)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._children()]
        else:
            value = self._mapping(depth + 1)
            self._lines[id(value)] = event.start_mark.line + 1
        if event.anchor:
            self._anchors[event.anchor] = value, self._size - size_before
        return value

    def _children(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own = {}
        lines: dict[str, int] = {}
        for event in self._children():
            if not isinstance(event, yaml.ScalarEvent):
                raise self._mistake(event, "a key must be text. Put {{…}} in quotes.")
            key, start = event.value, event.start_mark
            if key in lines:
                raise self._mistake(
                    event, f"`{key}` is already set on line {lines[key]}. Keep one."
                )
            lines[key] = start.line + 1 if start else 0
            self._size += len(key)
            value = self._value(next(self._events), depth)
            if key != "<<" or event.style:
                own[key] = value
                continue
            for other in value if isinstance(value, list) else [value]:
                if not isinstance(other, dict):
                    raise self._mistake(event, "`<<` takes a mapping, or a list of them.")
                merged = other | merged
        return merged | own

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._mistake(event, f"no &{event.anchor} ends before this. If text, quote it.")
        value, size = self._anchors[event.anchor]
        self._size += size
        self._repeated += size
        if self._repeated > self._most_repeated:
            raise TooLargeError(
                f"{self._at(event)}: with its aliases, the file expands to over "
                f"{self._most_repeated:,} characters. Use fewer."
            )
        return value

    def _at(self, event: Any) -> str:
        return f"{self._source}, line {event.start_mark.line + 1}"

    def _mistake(self, event: Any, problem: str) -> GoldtraceError:
        return GoldtraceError(f"{self._at(event)}: {problem}")


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    is_text = event.tag == f"{_STANDARD_TAG}str" if event.tag else event.style
    if is_text:
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else text
