"""Checks that come from another tool."""

from typing import Any

from goldtrace_curation.formats.rows import Notes, Row
from goldtrace_evaluators.unsupported import UNSUPPORTED

Check = dict[str, Any]


def lost(what: str, row: Row, notes: Notes) -> Check:
    """The mark that stays on the case, so that no later run takes it for fully checked."""
    notes.add(f"Not carried over: {what}", row.where)
    return {"type": UNSUPPORTED, "what": what}


def note_lost_case(checks: list[Check], row: Row, notes: Notes) -> None:
    if checks and all(check["type"] == UNSUPPORTED for check in checks):
        notes.add("Left with no check that can run, so never counted as a pass", row.where)
