"""JSON Lines: one case on each line. Also how cases are stored and sent."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from goldtrace_curation.formats.cases import build_cases
from goldtrace_curation.formats.rows import MAX_NESTING, Notes, Row, check_nesting, decode, too_deep
from goldtrace_curation.hashing import case_fields
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError


def parse_rows(text: str, source: str) -> Iterator[Row]:
    # splitlines() would also split at the U+2028 that JSON strings may hold.
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for number, written in enumerate(lines, start=1):
        # Files that were joined end to end bring their byte-order marks along.
        line = written.removeprefix("\ufeff")
        if not line.strip():
            continue
        try:
            yield Row(source, f"line {number}", parse_json(line, f"{source}, line {number}"))
        except json.JSONDecodeError as error:
            raise GoldtraceError(
                f"{source}, line {number}, column {error.colno}: not valid JSON ({error.msg}). "
                "Each line must hold one whole JSON object."
            ) from error


def parse_json(text: str, where: str) -> Any:
    """A JSONDecodeError is the caller's to explain."""
    try:
        value = json.loads(text)
    except json.JSONDecodeError:
        raise
    except ValueError as error:
        raise too_many_digits(where) from error
    except RecursionError as error:
        raise too_deep(where) from error
    if text.count("{") + text.count("[") > MAX_NESTING:
        check_nesting(value, where)
    return value


def too_many_digits(where: str) -> GoldtraceError:
    return GoldtraceError(f"{where}: a number has too many digits. Put it in quotes.")


def decode_cases(content: bytes, source: str) -> list[Case]:
    return build_cases(parse_rows(decode(content, source), source), {}, Notes())


def encode_json(value: Any) -> bytes:
    text = json.dumps(value, ensure_ascii=False)
    # Editors and other programs take these for line ends.
    for separator in ("\x85", "\u2028", "\u2029"):
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    # Half a surrogate pair has no UTF-8 form; its backslash form is valid JSON.
    return text.encode(errors="backslashreplace")


def encode_case(case: Case) -> bytes:
    return encode_json(case_fields(case))


def encode_cases(cases: Iterable[Case]) -> bytes:
    return b"".join(encode_case(case) + b"\n" for case in cases)
