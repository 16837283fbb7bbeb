"""The backup file: an Avro container of log records, closed by a checksum of them all."""

import hashlib
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, cast

import fastavro

from goldtrace_collector.log.base import Record, Stream
from goldtrace_schemas.errors import GoldtraceError, refuse_newer
from goldtrace_schemas.events import schema_versions

Item = tuple[Stream, Record]

_VERSION = 1
_VERSION_KEY = "goldtrace.backup"
_END = "end"


def write_archive(path: Path, items: Iterable[Item]) -> None:
    """The path gets a whole backup, readable by its owner alone, or stays as it was."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".backup-") as folder:
            draft = Path(folder, "draft")
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                fastavro.writer(
                    file,
                    schema_versions("backup")[-1].schema,
                    _rows(items),
                    codec="zstandard",
                    sync_interval=1 << 20,
                    metadata={_VERSION_KEY: str(_VERSION)},
                )
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise GoldtraceError(f"Cannot write {path}: {error.strerror}.") from error


def read_archive(path: Path) -> Iterator[Item]:
    """Damage may show only at the end, so read it through once before acting on it."""
    checksum = hashlib.sha256()
    try:
        with path.open("rb") as file:
            reader = fastavro.reader(file)
            refuse_newer(str(path), int(reader.metadata[_VERSION_KEY]), _VERSION)
            for row in cast(Iterator[dict[str, Any]], reader):
                if row["stream"] == _END and row["value"] == checksum.digest():
                    return
                checksum.update(_checked_bytes(row))
                yield Stream(row["stream"]), Record(row["value"], row["key"], row["weight"])
    except GoldtraceError:
        raise
    except OSError as error:
        raise GoldtraceError(f"Cannot read {path}: {error.strerror}.") from error
    except Exception as error:
        # Avro and its codec have no common type for what they raise on a damaged file.
        raise _not_whole(path) from error
    raise _not_whole(path)


def _rows(items: Iterable[Item]) -> Iterator[dict[str, Any]]:
    checksum = hashlib.sha256()
    for stream, record in items:
        row = {"stream": stream, "key": record.key, "value": record.value, "weight": record.weight}
        checksum.update(_checked_bytes(row))
        yield row
    yield {"stream": _END, "key": None, "value": checksum.digest(), "weight": 0}


def _checked_bytes(row: dict[str, Any]) -> bytes:
    return b"%b %d %b %b" % (row["stream"].encode(), row["weight"], row["key"] or b"", row["value"])


def _not_whole(path: Path) -> GoldtraceError:
    return GoldtraceError(
        f"{path} is cut short, damaged, or not a file that `goldtrace backup create` wrote. "
        "Copy it again, or use another backup."
    )
