"""Planting text in traces, and looking for it in every form that it can take at rest."""

import os
import struct
from pathlib import Path

import lz4.block
import zstandard

from goldtrace_collector.log.base import Stream
from goldtrace_collector.log.span_events import decode_spans
from goldtrace_schemas.events import decode_event
from tests.support.spans import trace_spans

# A ClickHouse block: checksum, codec, size with this header but not the checksum, size unpacked.
_BLOCK = struct.Struct("<16xBII")
_CHECKSUM_BYTES = 16
_CODECS = {
    0x02: lambda packed, size: packed,
    0x82: lambda packed, size: lz4.block.decompress(packed, uncompressed_size=size),
    0x90: lambda packed, size: zstandard.decompress(packed, max_output_size=size),
}


def marked(number, mark, **labels):
    """Long enough to spill over SQLite's pages, none of which could then hide the mark."""
    return trace_spans(number, text=f"{mark} and so on " * 2000, **labels)


def files_holding(folder, text):
    """Relative paths. It reads all that is there, whether or not a database still knows of it."""
    found = []
    # Unlike a glob, a walk carries on when the store removes a folder meanwhile.
    for path in (Path(at, name) for at, _, names in os.walk(folder) for name in names):
        try:
            raw = path.read_bytes()
        except FileNotFoundError:
            continue
        if text.encode() in raw or text.encode() in b"".join(_unpacked(raw)):
            found.append(str(path.relative_to(folder)))
    return found


def _unpacked(raw):
    at = 0
    while at + _BLOCK.size <= len(raw):
        codec, size, unpacked_size = _BLOCK.unpack_from(raw, at)
        end = at + _CHECKSUM_BYTES + size
        if codec not in _CODECS or not at + _BLOCK.size <= end <= len(raw):
            return
        yield _CODECS[codec](raw[at + _BLOCK.size : end], unpacked_size)
        at = end


def tables_holding(services, text):
    """Superseded rows count too."""
    tables = [name for (name,) in services.store.query("SHOW TABLES")]
    return {name for name in tables if text in repr(services.store.query(f"SELECT * FROM {name}"))}


def streams_holding(services, text):
    return {stream for stream in Stream if text in repr(list(_events(services.log, stream)))}


def _events(log, stream):
    names = {Stream.DECISIONS: "decision", Stream.DEAD_LETTERS: "dead_letter"}
    consumer = log.consumer(stream, from_start=True)
    try:
        while entries := consumer.poll(0, 2**24):
            for value in filter(None, (entry.record.value for entry in entries)):
                if stream is Stream.SPANS:
                    yield decode_spans(value)
                else:
                    yield decode_event(names.get(stream, "content"), value)
    finally:
        consumer.close()


def purge(api):
    stages = [api.post("/deletions/purge")["stage"]]
    while stages[-1] != "done":
        assert len(stages) < 60, stages
        stages.append(api.post("/deletions/purge")["stage"])


def listed(api, **filters):
    return {trace["trace_id"] for trace in api.get("/traces", **filters)["traces"]}
