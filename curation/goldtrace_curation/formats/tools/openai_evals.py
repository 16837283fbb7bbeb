"""OpenAI Evals: samples, and the registry entries that say how samples are graded."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from goldtrace_curation.formats import jsonl
from goldtrace_curation.formats.rows import Notes, Row, bare, read_text
from goldtrace_curation.formats.tools import Shape
from goldtrace_curation.formats.tools.checks import Check, lost, note_lost_case
from goldtrace_schemas.errors import GoldtraceError

_MATCHES = {
    "basic.match:Match": "starts_with",
    "basic.includes:Includes": "contains",
    "basic.fuzzy_match:FuzzyMatch": "fuzzy",
    "basic.json_match:JsonMatch": "loose_json",
}
_READ_ARGUMENTS = {
    *("samples_jsonl", "ignore_case", "num_few_shot", "few_shot_jsonl"),
    *("modelgraded_spec", "modelgraded_spec_args"),
}


def recognizes(shape: Shape) -> bool:
    return shape.has_input and "ideal" in shape.names


def convert(rows: Iterable[Row], shape: Shape, notes: Notes) -> Iterator[Row]:
    notes.add(
        "OpenAI Evals samples do not say how they are graded. Use their registry YAML instead, or "
        "set `match` on an `equals` evaluator: starts_with (Match), contains (Includes), "
        "fuzzy (FuzzyMatch) or loose_json (JsonMatch)"
    )
    return (row._replace(converted=_sample_fields(row)) for row in rows)


def _sample_fields(row: Row) -> dict[str, Any]:
    fields = {}
    for key, value in row.require_object().value.items():
        if bare(key) != "ideal":
            fields["input" if bare(key) == "input" else key] = value
        elif ideals := value if isinstance(value, list) else [value]:
            fields |= {"expected": ideals[0], "expected_any": ideals[1:]}
    return fields


def is_registry(whole: dict[str, Any]) -> bool:
    return any(isinstance(entry, dict) and "class" in entry for entry in whole.values())


def from_registry(
    registry: dict[str, Any], path: Path, chosen: str | None, notes: Notes
) -> Iterator[Row]:
    name = _choose(registry, path, chosen)
    where = f"{path}, {name}"
    kind = str(registry[name]["class"]).removeprefix("evals.elsuite.")
    arguments = registry[name].get("args")
    if not isinstance(arguments, dict):
        arguments = {}
    if unread := [key for key in arguments if key not in _READ_ARGUMENTS]:
        notes.add(f"Not carried over from {name}: {', '.join(unread)}")
    examples = _few_shot(arguments, path, where)
    for row in _samples(arguments, "samples_jsonl", path, where):
        fields = _sample_fields(row)
        if examples:
            if not isinstance(messages := fields.get("input"), list):
                raise row.mistake("few-shot examples need an input that is a list of messages.")
            fields["input"] = [*messages[:-1], *examples, *messages[-1:]]
        fields["checks"] = [_check(kind, arguments, fields, row, notes)]
        note_lost_case(fields["checks"], row, notes)
        yield row._replace(converted=fields)


def _choose(registry: dict[str, Any], path: Path, chosen: str | None) -> str:
    evals = [name for name, entry in registry.items() if is_registry({name: entry})]
    if chosen is None and len(evals) == 1:
        return evals[0]
    name = chosen
    for _ in registry:
        if name in evals:
            return name
        alias = registry.get(name or "")
        name = str(alias.get("id") if isinstance(alias, dict) else alias)
    problem = f"has no eval {chosen!r}" if chosen else "holds several evals"
    raise GoldtraceError(
        f"{path} {problem}. Name one, as in {path.name}#{evals[0]}. It has: {', '.join(evals)}."
    )


def _samples(arguments: dict[str, Any], key: str, path: Path, where: str) -> Iterator[Row]:
    if not isinstance(name := arguments.get(key), str) or not name.isprintable():
        raise GoldtraceError(f"{where}: args.{key} must name a JSON Lines file.")
    places = [path.parent / ".." / "data" / name, path.parent / "data" / name, path.parent / name]
    found = next((place for place in places if os.access(place, os.F_OK)), None)
    if found is None:
        raise GoldtraceError(
            f"{where}: cannot find {name}. Put it in the registry's data folder, or beside this."
        )
    if not found.is_dir() and not {".jsonl", ".json"} & set(found.suffixes):
        raise GoldtraceError(f"{where}: {name} is not a .jsonl file. Save the samples as one.")
    for file in sorted(found.rglob("*.jsonl")) if found.is_dir() else [found]:
        yield from jsonl.parse_rows(read_text(file), str(file))


def _few_shot(arguments: dict[str, Any], path: Path, where: str) -> list[Any]:
    count = arguments.get("num_few_shot") or 0
    if not isinstance(count, int) or not 0 <= count <= 10_000:
        raise GoldtraceError(f"{where}: args.num_few_shot must be a whole number, up to 10000.")
    messages = []
    for row in islice(_samples(arguments, "few_shot_jsonl", path, where), count):
        if not isinstance(sample := row.require_object().value.get("sample"), list):
            raise row.mistake("a few-shot example needs `sample`, a list of messages.")
        messages += sample
    return messages


def _check(
    kind: str, arguments: dict[str, Any], fields: dict[str, Any], row: Row, notes: Notes
) -> Check:
    if kind in _MATCHES:
        if fields.get("expected") is None:
            raise row.mistake(f"{kind} needs an `ideal` answer, and this sample has none.")
        check: Check = {"type": "equals", "match": _MATCHES[kind]}
        ignores_case = check["match"] == "contains" and arguments.get("ignore_case")
        return check | {"ignore_case": True} if ignores_case else check
    if kind == "basic.json_validator:JsonValidator":
        return {"type": "json"}
    if kind != "modelgraded.classify:ModelBasedClassify":
        return lost(f"the eval class {kind}, which is code", row, notes)
    spec = arguments.get("modelgraded_spec")
    given = arguments.get("modelgraded_spec_args")
    criteria = (given if isinstance(given, dict) else {}).get("criteria") or fields.pop(
        "criteria", None
    )
    if spec == "closedqa" and isinstance(criteria, str):
        notes.add("closedqa became a rubric for Goldtrace's judge, whose prompt differs")
        return {"type": "judge", "rubric": criteria}
    if spec == "fact" and fields.get("expected") is not None:
        notes.add(
            "fact became a rubric for Goldtrace's judge. It fails only an output that disagrees "
            "with the ideal (choice D)"
        )
        ideal = " / ".join(map(str, [fields["expected"], *fields["expected_any"]]))
        rubric = "States nothing that disagrees with this expert answer; it may say more or less"
        return {"type": "judge", "rubric": f"{rubric}: {ideal}"}
    return lost(f"the model-graded spec {spec}", row, notes)
