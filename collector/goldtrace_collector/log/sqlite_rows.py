"""A record as a row of the embedded log: compressed if it holds many spans, and with a checksum."""

import threading
import zlib
from contextlib import suppress
from typing import NamedTuple

import zstandard

from goldtrace_collector.log.base import Record, Stream

# It takes an agent's repeats out at gigabytes a second, and gives up quickly on other text.
_LEVEL = -4
_COMPRESSED_FROM_BYTES = 32_768
_DAMAGE_MARK = b"damaged:"
_ZSTD_START = zstandard.FRAME_HEADER

_per_thread = threading.local()


class Row(NamedTuple):
    weight: int
    key: bytes | None
    value: bytes | None
    compressed: bool
    checksum: int

    def size(self) -> int:
        """Of the record's value, once it is decompressed."""
        if not isinstance(self.value, bytes):
            return 0
        with suppress(zstandard.ZstdError):
            if self.compressed:
                return zstandard.frame_content_size(self.value)
        return len(self.value)


def checksum(stream: str, key: bytes | None, value: bytes | None, compressed: bool = False) -> int:
    return zlib.crc32(value or b"", zlib.crc32(stream.encode() + (key or b""), compressed))


def to_row(stream: Stream, record: Record) -> Row:
    value = record.value
    compressed = stream is Stream.SPANS and len(value or b"") >= _COMPRESSED_FROM_BYTES
    if compressed:
        if not hasattr(_per_thread, "compressor"):
            _per_thread.compressor = zstandard.ZstdCompressor(_LEVEL)
        value = _per_thread.compressor.compress(value)
    summed = checksum(stream, record.key, value, compressed)
    return Row(record.weight, record.key, value, compressed, summed)


def is_sound(stream: str, row: Row) -> bool:
    try:
        return checksum(stream, row.key, row.value, row.compressed) == row.checksum
    except TypeError:  # The damage changed a column's type.
        return False


def to_record(stream: Stream, row: Row) -> Record:
    """A damaged row gives a value that no decoder reads, so that it becomes a dead letter."""
    value = row.value
    if not is_sound(stream, row):
        # Compressed bytes could not be searched for a deleted trace's text, so they are not kept.
        plain = value if isinstance(value, bytes) and not value.startswith(_ZSTD_START) else None
        value = _DAMAGE_MARK + (plain or str(row.checksum).encode())
    elif row.compressed:
        value = zstandard.decompress(value or b"")
    return Record(value, row.key, row.weight)
