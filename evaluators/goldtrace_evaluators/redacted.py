"""Comparing an output with an approved answer that was redacted on its way into the dataset.

A stand-in depends on the value and on a key. With that key, an output is redacted as its trace
would have been. Without it, all that can be known is whether the rest of the answer agrees.
"""

import os
import re
from collections.abc import Callable
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

from goldtrace_evaluators.stand_ins import MARKS, STAND_IN
from goldtrace_evaluators.values import as_json
from goldtrace_schemas.case import Case
from goldtrace_schemas.home import home_path
from goldtrace_schemas.trace import Recording, Trace

if TYPE_CHECKING:
    from goldtrace_traces.redaction import Redactor

NO_KEY = (
    "it differs only in a value that was redacted, which cannot be compared without the key: "
    "set GOLDTRACE_REDACT_KEY to the one that the collector used"
)
_MASK = "(redacted)"

R = TypeVar("R", bound=Recording)


def as_stored(case: Case, trace: Trace) -> tuple[Case, Trace, bool] | None:
    """Redact the run as the case was. Return None if that changes nothing.

    The last value says whether the key was at hand. If not, both sides have their stand-ins masked.
    """
    recorded = case.recorded or Recording()
    actions = [each.arguments for each in case.expected_actions or recorded.tool_calls]
    approved = as_json([case.expected, case.expected_any, actions])
    kinds = {kind: True for kind, mark in MARKS.items() if re.search(mark, approved)}
    if not kinds and not os.environ.get("GOLDTRACE_REDACT_PATTERNS"):
        return None

    from goldtrace_traces.redaction import RedactionRules, load_key
    from goldtrace_traces.redaction.rules import KEY_FILE, PREFIX

    home = home_path()
    has_key = bool(os.environ.get(f"{PREFIX}KEY", "").strip()) or (home / KEY_FILE).is_file()
    key = load_key(home) if has_key else b""
    redactor = _redactor(RedactionRules.from_environment(kinds).model_dump_json(), key)
    redacted = _rewritten(trace, redactor.redact_value)
    if redacted == trace:
        return None
    if has_key:
        return case, redacted, True
    changes = {
        "expected": _masked(case.expected),
        "expected_any": _masked(case.expected_any),
        "recorded": case.recorded and _rewritten(case.recorded, _masked),
        "expected_actions": case.expected_actions
        and [
            each.model_copy(update={"arguments": _masked(each.arguments)})
            for each in case.expected_actions
        ],
    }
    return case.model_copy(update=changes), _rewritten(redacted, _masked), False


@lru_cache(maxsize=16)
def _redactor(rules: str, key: bytes) -> "Redactor":
    from goldtrace_traces.redaction import RedactionRules, Redactor

    return Redactor(RedactionRules.model_validate_json(rules), key)


def _rewritten(run: R, rewrite: Callable[[Any], Any]) -> R:
    calls = [
        call.model_copy(update={"arguments": rewrite(call.arguments)}) for call in run.tool_calls
    ]
    return run.model_copy(update={"output": rewrite(run.output), "tool_calls": calls})


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_masked, value))
    if type(value) is int and STAND_IN.fullmatch(str(value)):
        return _MASK
    return STAND_IN.sub(_MASK, value) if isinstance(value, str) else value
