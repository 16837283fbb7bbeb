"""Reading a suite's YAML, and saying what is wrong with it."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from goldtrace_replay.gate.plan import suggest
from goldtrace_schemas.errors import GoldtraceError, NotFoundError, TooLargeError

MAX_SUITE_BYTES = 1_000_000
MAX_SUITE_NESTING = 50
MAX_SUITE_VALUES = 100_000  # with aliases expanded

_MODELS = {
    "gate": ["RuleSettings"],
    "tools": ["ToolSettings"],
    "candidate": ["HttpCandidate", "PromptCandidate"],
    "baseline": ["HttpCandidate", "PromptCandidate"],
}
_UNION_TAGS = {"python", "http", "prompt"}


def read_suite_file(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_SUITE_BYTES + 1)
    except OSError as error:
        raise NotFoundError(
            f"Cannot read the suite {path}: {error.strerror}. "
            "`goldtrace init` writes one, and --suite names another."
        ) from error
    if len(content) > MAX_SUITE_BYTES:
        raise TooLargeError(f"{path} is over {MAX_SUITE_BYTES:,} bytes; put cases in a dataset.")
    try:
        _check_nesting(content, path)
        _check_nodes(yaml.compose(content, yaml.CSafeLoader), path)
        keys = yaml.load(content, yaml.CSafeLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise GoldtraceError(f"{path}{line}: not valid YAML ({problem}).") from error
    except yaml.YAMLError as error:
        raise GoldtraceError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    except ValueError as error:
        raise GoldtraceError(f"{path}: a value cannot be read ({error}).") from error
    if not isinstance(keys, dict):
        raise GoldtraceError(f"{path} must hold keys such as `dataset:` and `candidate:`.")
    return keys


def _check_nesting(content: bytes, path: Path) -> None:
    depth = 0
    for event in yaml.parse(content, yaml.CSafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_SUITE_NESTING:
            raise TooLargeError(f"{path} is nested more than {MAX_SUITE_NESTING} levels deep.")


def _check_nodes(root: yaml.Node | None, path: Path) -> None:
    pending = [root]
    for node in pending:
        if len(pending) > MAX_SUITE_VALUES:
            raise TooLargeError(f"{path} expands to over {MAX_SUITE_VALUES:,} values.")
        if isinstance(node, yaml.SequenceNode):
            pending.extend(node.value)
        elif isinstance(node, yaml.MappingNode):
            _refuse_duplicates([key for key, _ in node.value], path)
            pending.extend(value for _, value in node.value)


def _refuse_duplicates(keys: Iterable[yaml.Node], path: Path) -> None:
    lines: dict[str, int] = {}
    for key in keys:
        if not isinstance(key, yaml.ScalarNode):
            continue
        line = key.start_mark.line + 1
        if key.value in lines:
            raise GoldtraceError(
                f"{path}, line {line}: `{key.value}` is already set on line {lines[key.value]}. "
                "Keep one; several gate rules for one evaluator go in a list."
            )
        lines[key.value] = line


def describe_mistakes(error: ValidationError, schema: dict[str, Any]) -> str:
    """One line for each of pydantic's findings, with the nearest key to a misspelt one."""
    lines = []
    for finding in error.errors(include_url=False):
        where = finding["loc"]
        problem = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            problem = f"unknown key. {suggest(str(where[-1]), _keys_beside(where, schema))}"
        elif finding["type"] == "union_tag_invalid" and (context := finding.get("ctx")):
            types = context["expected_tags"].replace("'", "").split(", ")
            problem = f"unknown type {context['tag']!r}. {suggest(context['tag'], types)}"
        elif finding["type"] == "union_tag_not_found":
            problem = "needs a `type`, as in {type: equals}"
        elif finding["type"] == "missing":
            problem = "this key is required"
        elif finding["type"] == "model_type" and where[0] == "gate":
            problem = "write a rule as keys, such as {min: 90%}"
        lines.append(f"{_as_written(where)}: {problem}" if where else problem)
    return "\n  ".join(lines)


def _as_written(where: Sequence[int | str]) -> str:
    """Pydantic's path, without the steps that stand for no key of the file."""
    parts = list(where)
    if parts[0] in ("candidate", "baseline"):
        last = len(parts) - 1
        parts = [
            part
            for position, part in enumerate(parts)
            if part not in _UNION_TAGS or (position == last and parts[position - 1] == "prompt")
        ]
    elif parts[0] == "evaluators" or (parts[0] == "gate" and parts[2:3] == [0]):
        del parts[2:3]
    return ".".join(map(str, parts))


def _keys_beside(where: Sequence[int | str], schema: dict[str, Any]) -> set[str]:
    definitions = schema["$defs"]
    if len(where) == 1:
        models = [schema]
    elif where[0] in _MODELS:
        models = [definitions[name] for name in _MODELS[str(where[0])]]
    else:
        models = [
            model
            for model in definitions.values()
            if model.get("properties", {}).get("type", {}).get("const") == where[-2]
        ]
    variants = [variant for model in models for variant in model.get("anyOf", [model])]
    return {key for variant in variants for key in variant.get("properties", ())}
