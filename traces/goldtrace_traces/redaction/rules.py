"""What to redact, and the key that makes stand-ins."""

import json
import os
import secrets
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import re2
from pydantic import ValidationError, field_validator

from goldtrace_schemas.errors import GoldtraceError, describe_invalid
from goldtrace_schemas.home import make_home
from goldtrace_schemas.model import Model

PREFIX = "GOLDTRACE_REDACT_"
KEY_FILE = "redaction.key"
MIN_KEY_CHARACTERS = 16


def compile_pattern(pattern: str) -> Any:
    """With RE2, whose time is linear in the text whatever the pattern."""
    options = re2.Options()
    options.log_errors = False
    return re2.compile(pattern, options)


class RedactionRules(Model):
    secrets: bool = True
    emails: bool = False
    phones: bool = False
    patterns: tuple[str, ...] = ()
    attributes: tuple[str, ...] = ()  # names, in which * stands for anything

    @classmethod
    def from_environment(cls, overrides: Mapping[str, Any] | None = None) -> Self:
        given = {
            name.removeprefix(PREFIX).lower(): value.strip()
            for name, value in os.environ.items()
            if name.startswith(PREFIX) and name != f"{PREFIX}KEY" and value.strip()
        }
        try:
            return cls.model_validate({**given, **(overrides or {})})
        except ValidationError as error:
            raise GoldtraceError(
                f"The redaction rules ({PREFIX}*) cannot be used: {describe_invalid(error)}."
            ) from None

    @field_validator("patterns", "attributes", mode="before")
    @classmethod
    def _split(cls, value: Any, info: Any) -> Any:
        if not isinstance(value, str):
            return value
        if value.startswith("[") and value[1:].lstrip().startswith(('"', "]")):
            try:
                return json.loads(value)
            except ValueError as error:
                raise ValueError(f"not a JSON array ({error}); double each backslash") from None
        if info.field_name == "attributes":
            value = value.replace(",", "\n")
        return [line.strip() for line in value.splitlines() if line.strip()]

    @field_validator("patterns")
    @classmethod
    def _compiles(cls, patterns: tuple[str, ...]) -> tuple[str, ...]:
        for pattern in patterns:
            try:
                compile_pattern(pattern)
            except re2.error as error:
                raise ValueError(
                    f"{pattern} is not an RE2 expression ({error.args[0].decode()}); "
                    "RE2 has no look-around and no back-references"
                ) from None
        return patterns


def load_key(home: Path | None) -> bytes:
    """GOLDTRACE_REDACT_KEY, else one made once and kept in `home`, else one for this process."""
    key = os.environ.get(f"{PREFIX}KEY", "").strip()
    source = f"{PREFIX}KEY"
    if not key and home is None:
        return secrets.token_bytes()
    if not key and home is not None:
        source = str(home / KEY_FILE)
        key = _kept_key(home / KEY_FILE)
    if len(key) < MIN_KEY_CHARACTERS:
        raise GoldtraceError(
            f"{source} must hold at least {MIN_KEY_CHARACTERS} characters, or stand-ins could be "
            "guessed back. Make one with `openssl rand -hex 32`."
        )
    return key.encode()


def _kept_key(path: Path) -> str:
    if not path.exists():
        make_home(path.parent)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_hex())
            draft.flush()
            os.fsync(draft.fileno())
            # A link appears whole or not at all, and of several processes only the first wins.
            with suppress(FileExistsError):
                path.hardlink_to(draft.name)
    return path.read_text().strip()
