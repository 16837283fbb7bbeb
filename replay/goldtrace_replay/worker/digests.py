"""Telling whether a file has changed, whatever its line endings."""

import hashlib
from pathlib import Path

# The project's files that the workflow reads, by relative path. None for one that it also writes.
FileDigests = dict[str, str | None]


def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
