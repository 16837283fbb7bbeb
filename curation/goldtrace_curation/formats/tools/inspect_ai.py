"""Inspect's samples: an `input`, a `target`, and perhaps `choices`."""

from collections.abc import Iterable, Iterator
from typing import Any

from goldtrace_curation.formats.mapping import target_of
from goldtrace_curation.formats.rows import Notes, Row, bare
from goldtrace_curation.formats.tools import Shape
from goldtrace_curation.formats.tools.checks import lost

_SANDBOX_KEYS = ("sandbox", "files", "setup")


def recognizes(shape: Shape) -> bool:
    """Beside an expected answer, `target` is something else, such as a language."""
    fields = {target[0] for name in (*shape.keys, *shape.columns) if (target := target_of(name))}
    has_target = bool(shape.names & {"target", "target:json", "target:text"})
    is_mapped = "target" in map(bare, shape.columns.values())
    return shape.has_input and has_target and not is_mapped and "expected" not in fields


def convert(rows: Iterable[Row], shape: Shape, notes: Notes) -> Iterator[Row]:
    notes.add("`target` was read as the expected answer, and a list there as several right ones")
    for row in rows:
        known = ("input", "target", "choices", *_SANDBOX_KEYS)
        fields = {
            bare(key) if bare(key) in known else key: value
            for key, value in row.require_object().value.items()
        }
        target = fields.pop("target", None)
        if answers := [each for each in _listed(target) if each not in (None, "")]:
            fields |= {"expected": answers[0], "expected_any": answers[1:]}
        if (choices := fields.pop("choices", None)) and "input" in fields:
            notes.add("A question with choices became an input with `question` and `choices`")
            fields["input"] = {"question": fields["input"], "choices": _choices(choices)}
        if needed := [key for key in _SANDBOX_KEYS if fields.pop(key, None)]:
            fields["checks"] = [lost(f"Inspect's {', '.join(needed)}", row, notes)]
        yield row._replace(converted=fields)


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _choices(value: Any) -> list[Any]:
    """Split a cell as Inspect does: at commas, or at spaces if it has no comma."""
    if not isinstance(value, str):
        return _listed(value)
    return [choice.strip() for choice in value.split("," if "," in value else None)]
