"""Tells the reports and baselines that Goldtrace wrote into a project from the user's edits.

They go by their content, since options choose their names.
"""

import re
from pathlib import Path

from goldtrace_replay.baselines.frozen import read_frozen
from goldtrace_schemas.errors import GoldtraceError

_OPENING_BYTES = 4096
_REPORT_OPENING = re.compile(
    r"\s*<!doctype html>.*default-src 'none'.* · Goldtrace</title>"
    r"|## \S+ Goldtrace: [A-Z]+\s"
    r"|<\?xml[^>]*>\s*<testsuites name=\"goldtrace\"",
    re.DOTALL,
)
_VERSIONED_OPENING = re.compile(r'\{\s*"format":')


def is_own_output(path: Path) -> bool:
    if path.is_symlink():
        return False
    with path.open("rb") as file:
        opening = file.read(_OPENING_BYTES).decode(errors="replace")
    if not _VERSIONED_OPENING.match(opening):
        return bool(_REPORT_OPENING.match(opening))
    try:
        read_frozen(path)
    except GoldtraceError:
        return False
    return True
