"""JSON Lines: one case on each line. Also how cases are stored and sent."""

import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

from goldtrace_curation.formats.cases import build_cases
from goldtrace_curation.formats.rows import Notes, Row
from goldtrace_curation.formats.turns import share_turns
from goldtrace_curation.hashing import case_fields
from goldtrace_schemas.case import CASE_FORMAT, Case
from goldtrace_schemas.json_reader import (
    Record,
    UnfitValueError,
    check_nesting,
    decode,
    read_records,
    refusal,
)
from goldtrace_schemas.sharing import SharedWriter

# A case with any other key is marked with the newer format. So is one with a recording.
_FORMAT_1_KEYS = {
    *("id", "input", "expected", "expected_any", "expected_behavior", "checks"),
    *("tags", "critical", "metadata", "review"),
}


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise UnfitValueError(
            f"{written[:40]} is not a number that JSON can hold. Write null for no value, or put "
            "it in quotes, as a trace has it."
        )
    return number


_DECODER = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)


def parse_records(text: str, source: str) -> Iterator[Record]:
    return read_records(text.replace("\r\n", "\n").replace("\r", "\n"), source, _DECODER)


def parse_rows(text: str, source: str) -> Iterator[Row]:
    return (Row(source, record.where, record.value) for record in parse_records(text, source))


def parse_json(text: str, where: str) -> Any:
    """A JSONDecodeError is the caller's to explain."""
    try:
        value = _DECODER.decode(text)
    except json.JSONDecodeError:
        raise
    except (ValueError, RecursionError) as error:
        raise refusal(error, where) from error
    check_nesting(value, where)
    return value


def decode_cases(content: bytes, source: str) -> list[Case]:
    return build_cases(parse_rows(decode(content, source), source), {}, Notes())


def encode_json(value: Any) -> bytes:
    try:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    except ValueError:  # NaN or infinity, which becomes the word that a trace has for it
        return encode_json(json.loads(json.dumps(value), parse_constant=str))
    # Editors and other programs take these for line ends.
    for separator in ("\x85", "\u2028", "\u2029"):
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    # Half a surrogate pair has no UTF-8 form; its backslash form is valid JSON.
    return text.encode(errors="backslashreplace")


def stored_fields(case: Case) -> dict[str, Any]:
    """The case as a file spells it, with each message once. `Case.model_validate` reads it back."""
    writer = SharedWriter(Case)
    fields = writer.dump(case)
    fields = fields | writer.shared() if writer.has_repeats else case_fields(case)
    # Release 0.1 would take a key that it does not know for metadata, and check less.
    return fields if fields.keys() <= _FORMAT_1_KEYS else {"format": CASE_FORMAT} | fields


def encode_case(case: Case) -> bytes:
    return encode_json(stored_fields(case))


def encode_cases(cases: Iterable[Case]) -> bytes:
    return b"".join(encode_case(case) + b"\n" for case in share_turns(cases))
