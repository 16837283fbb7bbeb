"""The kinds of value in a suite, each checked as it loads."""

import re
from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat, ValidationInfo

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
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"\s", url):
        raise ValueError("write it like http://127.0.0.1:8000/v1")
    if "@" in parts.netloc:
        raise ValueError("must not hold credentials, which would be stored with every run")
    return url


def _valid_variable(name: str) -> str:
    # Capitals only, so that a pasted key such as gsk_4f9a is not taken for a name.
    if not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
        raise ValueError("give the variable's name, such as API_KEY, never the key itself")
    return name


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


JmesPath = Annotated[str, AfterValidator(_valid_path)]
JmesPaths = Annotated[
    list[JmesPath], BeforeValidator(_listed, json_schema_input_type=str | list[str])
]
ImportPath = Annotated[str, AfterValidator(_valid_import)]
Text = Annotated[str, Field(min_length=1)]
Kind = Literal["email", "phone", "url", "id", "number"]
Match = Literal["exact", "text", "starts_with", "contains", "fuzzy", "loose_json"]
Kinds = Annotated[list[Kind], BeforeValidator(_listed, json_schema_input_type=Kind | list[Kind])]
Criterion = Literal[
    "correctness", "helpfulness", "tone", "instruction_following", "hallucination", "clarity"
]
Pattern = Annotated[Text, AfterValidator(_valid_pattern)]
Url = Annotated[str, AfterValidator(_valid_url)]
VariableName = Annotated[str, AfterValidator(_valid_variable)]
Seconds = Annotated[FiniteFloat, Field(gt=0, le=24 * 3600)]
PerMinute = Annotated[FiniteFloat, Field(gt=0)]
