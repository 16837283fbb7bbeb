"""Which traces a listing asks for, and the SQL that says so."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import Field

from goldtrace_collector.request_model import RequestModel
from goldtrace_schemas.characters import whole_characters
from goldtrace_traces.repeats import MAX_PHRASE_CHARS

MAX_PAGE = 1000
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SHORT_ESCAPES = {'"': '"', "\\": r"\\", "/": "/", "\n": "n", "\r": "r", "\t": "t"}
# The rest of a JSON string or number, when no colon follows to make it a key.
_IN_A_VALUE = r'(?:(?:[^"\\]|\\.)*"|[0-9.]*)[,}\]]'

# A search treats all single quotes as one character, and likewise double quotes and spaces.
_ALIKE = (
    "'\u2018\u2019\u201a\u201b\u02bc\u2032`\u00b4",
    '"\u201c\u201d\u201e\u201f\u2033\u00ab\u00bb',
)
_SPACES = " \t\n\r\u00a0\u202f\u2009\u3000"
# A span holds these beside what was recorded: ids, times, token counts and where it came from.
_BOOKKEEPING = (
    r'"(?:(?:trace|span|parent_span)_id|(?:start|end|time)_ns|kind|status|scope)":'
    r'(?:"[^"]*"|[0-9-]+)'
    r'|"[^"]*(?:usage|token_count)[^"]*":[0-9.]+'
    r'|(?:"resource"|"base_runs":\[[^"]*"base_starts"):\{(?:[^"{}]|"(?:[^"\\]|\\.)*")*\}'
)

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
    search: str | None = Field(
        None,
        max_length=MAX_PHRASE_CHARS,
        description="Recorded text, whatever its case, spacing and style of quotes.",
    )
    limit: int = Field(50, ge=1, le=MAX_PAGE)
    cursor: str | None = Field(None, description="The `next_cursor` of the page before.")

    def conditions(self) -> tuple[str, dict[str, Any]]:
        """A condition on the traces table, and its parameters. It leaves out `search`."""
        given = {
            name: epoch_ns(value) if isinstance(value, datetime) else value
            for name in _CONDITIONS
            if (value := getattr(self, name)) is not None
        }
        clauses = [_CONDITIONS[name] for name in given]
        if self.feedback:
            clauses.append(_FEEDBACK[self.feedback])
        return " AND ".join(clauses) or "true", given


def search_condition(text: str) -> tuple[str, dict[str, Any]]:
    """For spans that recorded the text, also where JSON has escaped it, however many times.

    A whole trace id finds that trace too.
    """
    words = whole_characters(text).split()
    gap = f"{_any_spelling(_SPACES)}+"
    pattern = gap.join("".join(map(_character_pattern, word)) for word in words)
    # Looking for a plain word first is several times quicker than the expression alone, and only
    # the few spans that match as they are need their bookkeeping taken out.
    condition = (
        "(trace_id = %(pasted)s OR "
        "(positionCaseInsensitive(json, %(word)s) > 0 OR position(json, %(escape)s) > 0) "
        "AND match(json, %(pattern)s) "
        "AND match(replaceRegexpAll(json, %(bookkeeping)s, ''), %(pattern)s))"
    )
    return condition, {
        "pasted": " ".join(words).lower(),
        "word": max(re.findall("[A-Za-z0-9]+", " ".join(words)), key=len, default="{"),
        "escape": r"\u00",
        "pattern": f"(?i){pattern}{_IN_A_VALUE}",
        "bookkeeping": _BOOKKEEPING,
    }


def _character_pattern(character: str) -> str:
    return _any_spelling(next((alike for alike in _ALIKE if character in alike), character))


def _any_spelling(characters: str) -> str:
    return f"(?:{'|'.join(spelling for each in characters for spelling in _spellings(each))})"


def _spellings(character: str) -> list[str]:
    spellings = [f"\\x{{{ord(character):x}}}"]
    for variant in sorted({character, character.lower(), character.upper()}):
        digits = variant.encode("utf-16-be").hex()
        spellings.append("".join(rf"\\+u{digits[i : i + 4]}" for i in range(0, len(digits), 4)))
    if character in _SHORT_ESCAPES:
        spellings.append(rf"\\+{_SHORT_ESCAPES[character]}")
    return spellings


def epoch_ns(moment: datetime) -> int:
    aware = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    return min(max((aware - _EPOCH) // timedelta(microseconds=1) * 1000, 0), 2**64 - 1)
