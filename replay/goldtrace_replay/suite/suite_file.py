"""Reading a suite's YAML, and saying what is wrong with it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from goldtrace_schemas.errors import GoldtraceError, NotFoundError, TooLargeError
from goldtrace_schemas.wording import suggest
from goldtrace_schemas.yaml_reader import read_yaml

MAX_SUITE_BYTES = 1_000_000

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
        keys = read_yaml(content.decode("utf-8-sig"), str(path)).value
    except UnicodeDecodeError as error:
        raise GoldtraceError(f"{path} is not UTF-8 text. Save it as UTF-8.") from error
    if not isinstance(keys, dict):
        raise GoldtraceError(f"{path} must hold keys such as `dataset:` and `candidate:`.")
    return keys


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
