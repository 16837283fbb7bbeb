"""The kinds of value in evaluator settings, each checked as the suite loads."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from goldtrace_evaluators.paths import compile_path

FROM_CASE = "case"  # the validation context of a case's own checks


def _valid_path(path: str) -> str:
    compile_path(path)
    return path


def _valid_pattern(pattern: str, info: ValidationInfo) -> str:
    if info.context == FROM_CASE:
        return pattern  # RE2 checks it, as it compiles it
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(
            f"{pattern!r} is not a regular expression ({error}); "
            "put a backslash before special characters, or use `contains` for plain text"
        ) from None
    return pattern


def _valid_import(reference: str) -> str:
    if not re.fullmatch(r"\w+(\.\w+)*:\w+", reference):
        raise ValueError(f"{reference!r} must look like module:name, as in checks:is_polite")
    return reference


def _valid_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", url):
        raise ValueError("write it like http://127.0.0.1:8000/v1, and give a key by api_key_env")
    return url


def _valid_variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError("give the variable's name, such as OPENAI_API_KEY, never the key itself")
    return name


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


JmesPath = Annotated[str, AfterValidator(_valid_path)]
JmesPaths = Annotated[
    list[JmesPath], BeforeValidator(_listed, json_schema_input_type=str | list[str])
]
ImportPath = Annotated[str, AfterValidator(_valid_import)]
Text = Annotated[str, Field(min_length=1)]
Kind = Literal["email", "phone", "url", "id"]
Match = Literal["exact", "text", "starts_with", "contains", "fuzzy", "loose_json"]
Kinds = Annotated[list[Kind], BeforeValidator(_listed, json_schema_input_type=Kind | list[Kind])]
Criterion = Literal["helpfulness", "tone", "instruction_following", "hallucination", "clarity"]
Pattern = Annotated[Text, AfterValidator(_valid_pattern)]
Url = Annotated[str, AfterValidator(_valid_url)]
VariableName = Annotated[str, AfterValidator(_valid_variable)]
