"""JSON Lines: one case on each line. Also how cases are stored and sent."""

import json
from collections.abc import Iterable, Iterator

from goldtrace_curation.formats.rows import MAX_NESTING, Row, build_cases, check_nesting, too_deep
from goldtrace_curation.hashing import case_fields
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError


def parse_rows(content: bytes, source: str) -> Iterator[Row]:
    # Bytes split at CR and LF only; text would also split at the U+2028 that JSON strings may hold.
    for number, line in enumerate(content.splitlines(), start=1):
        where = f"line {number}"
        try:
            text = line.decode("utf-8-sig")
            if not text.strip():
                continue
            value = json.loads(text)
        except UnicodeDecodeError as error:
            raise GoldtraceError(
                f"{source}, {where}: not UTF-8 text. Save the file as UTF-8."
            ) from error
        except json.JSONDecodeError as error:
            raise GoldtraceError(
                f"{source}, {where}, column {error.colno}: not valid JSON ({error.msg}). "
                "Each line must hold one whole JSON object."
            ) from error
        except ValueError as error:
            raise GoldtraceError(
                f"{source}, {where}: a number has too many digits. Put it in quotes."
            ) from error
        except RecursionError as error:
            raise too_deep(f"{source}, {where}") from error
        if line.count(b"{") + line.count(b"[") > MAX_NESTING:
            check_nesting(value, f"{source}, {where}")
        yield Row(where, value)


def decode_cases(content: bytes, source: str) -> list[Case]:
    return build_cases(parse_rows(content, source), source).cases


def encode_case(case: Case) -> bytes:
    text = json.dumps(case_fields(case), ensure_ascii=False)
    # Editors and other programs take these for line ends.
    for separator in ("\x85", "\u2028", "\u2029"):
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    # Half a surrogate pair has no UTF-8 form; its backslash form is valid JSON.
    return text.encode(errors="backslashreplace")


def encode_cases(cases: Iterable[Case]) -> bytes:
    return b"".join(encode_case(case) + b"\n" for case in cases)
