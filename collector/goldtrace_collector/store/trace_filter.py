"""Which traces a listing asks for, and the SQL that says so."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import Field

from goldtrace_collector.log.span_events import storable
from goldtrace_collector.request_model import RequestModel

MAX_PAGE = 1000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SHORT_ESCAPES = {'"': '"', "\\": r"\\", "/": "/", "\n": "n", "\r": "r", "\t": "t"}
# The rest of a JSON string or number, when no colon follows to make it a key.
_IN_A_VALUE = r'(?:(?:[^"\\]|\\.)*"|[0-9.]*)[,}\]]'

_CONDITIONS = {
    "workflow": "workflow = %(workflow)s",
    "version": "version = %(version)s",
    "user": "user = %(user)s",
    "conversation": "conversation = %(conversation)s",
    "tag": "has(tags, %(tag)s)",
    "model": "has(models, %(model)s)",
    "errors": "(error IS NOT NULL) = %(errors)s",
    "since": "start_ns >= %(since)s",
    "until": "start_ns < %(until)s",
}
_FEEDBACK = {
    "positive": "feedback_score >= 0.5",
    "negative": "feedback_score < 0.5",
    "any": "feedback_score IS NOT NULL",
    "none": "feedback_score IS NULL",
}


class TraceFilter(RequestModel):
    workflow: str | None = None
    version: str | None = None
    user: str | None = None
    conversation: str | None = None
    tag: str | None = None
    model: str | None = None
    errors: bool | None = None
    feedback: Literal["positive", "negative", "any", "none"] | None = None
    since: datetime | None = Field(None, description="In UTC unless it names a zone.")
    until: datetime | None = None
    search: str | None = Field(None, max_length=200, description="Text in any span, in any case.")
    limit: int = Field(50, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")

    def conditions(self) -> tuple[str, dict[str, Any]]:
        """A condition on the traces table, and its parameters. It leaves out `search`."""
        given = {
            name: _epoch_ns(value) if isinstance(value, datetime) else value
            for name in _CONDITIONS
            if (value := getattr(self, name)) is not None
        }
        clauses = [_CONDITIONS[name] for name in given]
        if self.feedback:
            clauses.append(_FEEDBACK[self.feedback])
        return " AND ".join(clauses) or "true", given


def search_condition(text: str) -> tuple[str, dict[str, Any]]:
    """For spans that hold the text, also where JSON has escaped it, however many times."""
    pattern = "".join(_spellings(character) for character in storable(text))
    # Looking for a plain word first is several times quicker than the expression alone.
    condition = (
        "(positionCaseInsensitive(json, %(word)s) > 0 OR position(json, %(escape)s) > 0) "
        "AND match(json, %(pattern)s)"
    )
    return condition, {
        "word": max(re.findall("[A-Za-z0-9]+", text), key=len, default="{"),
        "escape": r"\u00",
        "pattern": f"(?i){pattern}{_IN_A_VALUE}",
    }


def _spellings(character: str) -> str:
    spellings = [f"\\x{{{ord(character):x}}}"]
    for variant in sorted({character, character.lower(), character.upper()}):
        digits = variant.encode("utf-16-be").hex()
        spellings.append("".join(rf"\\+u{digits[i : i + 4]}" for i in range(0, len(digits), 4)))
    if character in _SHORT_ESCAPES:
        spellings.append(rf"\\+{_SHORT_ESCAPES[character]}")
    return f"(?:{'|'.join(spellings)})"


def _epoch_ns(moment: datetime) -> int:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return min(max((aware - _EPOCH) // timedelta(microseconds=1) * 1000, 0), 2**64 - 1)
