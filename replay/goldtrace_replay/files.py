"""The versioned JSON files that replay keeps: runs, frozen baselines, calibrations, sign-offs."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from goldtrace_schemas.errors import GoldtraceError, NotFoundError, describe_invalid, refuse_newer
from goldtrace_schemas.model import Model

Stored = TypeVar("Stored", bound=Model)


def read_versioned(path: Path, model: type[Stored], what: str, remedy: str) -> Stored:
    """`model` has a field `format`, whose default is the newest that this release reads."""
    with explained(path, what, remedy):
        return validate_versioned(json.loads(path.read_bytes()), path, model, what, remedy)


def validate_versioned(
    value: Any, path: Path, model: type[Stored], what: str, remedy: str
) -> Stored:
    version = value.get("format") if isinstance(value, dict) else None
    if not isinstance(version, int):
        raise GoldtraceError(f"{path} is not a {what}: it has no `format`. {remedy}")
    refuse_newer(f"The {what} {path}", version, model.model_fields["format"].default)
    return model.model_validate(value)


@contextmanager
def explained(path: Path, what: str, remedy: str) -> Iterator[None]:
    """Turn a failure to read or validate the file into a message that names it."""
    try:
        yield
    except OSError as error:
        raise NotFoundError(f"Cannot read the {what} {path}: {error.strerror}. {remedy}") from error
    except ValidationError as error:
        problems = describe_invalid(error)[:500]
        raise GoldtraceError(f"The {what} {path} is damaged ({problems}). {remedy}") from error
    except (ValueError, RecursionError) as error:
        raise GoldtraceError(f"The {what} {path} is not JSON ({error}). {remedy}") from error


def write_json(path: Path, value: Any, *, indent: int | None = None) -> None:
    """A reader sees the old file or the new one, never a part."""
    text = json.dumps(value, ensure_ascii=False, indent=indent) + "\n"
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Half a surrogate pair has no UTF-8 form; its backslash form is valid JSON.
        partial.write_bytes(text.encode(errors="backslashreplace"))
        partial.replace(path)
    except OSError as error:
        raise GoldtraceError(f"Cannot write {path}: {error.strerror}.") from error
