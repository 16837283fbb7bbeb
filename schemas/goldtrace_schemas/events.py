"""Avro single-object encoding: each event names its writer schema by fingerprint.

Schemas are `avro/<event>.v<N>.avsc`. A released file is never edited; a change is a new version.
"""

import io
import json
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any, cast

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form
from fastavro.types import Schema

from goldtrace_schemas.errors import GoldtraceError, UnavailableError

_MARKER = b"\xc3\x01"
_HEADER_BYTES = 10


class UnreadableEventError(GoldtraceError):
    pass


class NewerEventError(UnavailableError):
    """The event may be sound, so it is to be waited at and never set aside."""


@dataclass(frozen=True)
class EventSchema:
    header: bytes
    schema: Schema


@cache
def schema_versions(event: str) -> list[EventSchema]:
    """Oldest first."""
    folder = files("goldtrace_schemas") / "avro"
    versions: list[EventSchema] = []
    while (file := folder / f"{event}.v{len(versions) + 1}.avsc").is_file():
        schema = fastavro.parse_schema(json.loads(file.read_bytes()))
        digest = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
        versions.append(EventSchema(_MARKER + bytes.fromhex(digest), schema))
    return versions


def encode_event(event: str, fields: dict[str, Any]) -> bytes:
    newest = schema_versions(event)[-1]
    buffer = io.BytesIO()
    buffer.write(newest.header)
    fastavro.schemaless_writer(buffer, newest.schema, fields)
    return buffer.getvalue()


def decode_event(event: str, encoded: bytes) -> dict[str, Any]:
    """The event's fields in the newest schema, whichever version wrote it."""
    versions = schema_versions(event)
    buffer = io.BytesIO(encoded)
    header = buffer.read(_HEADER_BYTES)
    writer = next((version for version in versions if version.header == header), None)
    if writer is None:
        if len(header) < _HEADER_BYTES or not header.startswith(_MARKER):
            raise UnreadableEventError(f"A {event} event is damaged: it starts {header.hex()}.")
        raise NewerEventError(
            f"A newer Goldtrace wrote a {event} event (schema {header[2:].hex()}). "
            "Upgrade this one."
        )
    reader = None if writer is versions[-1] else versions[-1].schema
    try:
        return cast(dict[str, Any], fastavro.schemaless_reader(buffer, writer.schema, reader))
    except (EOFError, ValueError, IndexError, OverflowError, MemoryError) as error:
        raise UnreadableEventError(f"A {event} event is damaged: {error}") from error
