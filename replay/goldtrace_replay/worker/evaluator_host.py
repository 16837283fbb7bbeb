"""The workflow that runs a suite's own evaluators, so that they are in a sandbox too.

It builds them as it is imported, so what their modules do on import counts as start-up.
"""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from goldtrace_evaluators.check import Check, Context, Subject, UndecidedError
from goldtrace_evaluators.judging.judges import Judges
from goldtrace_evaluators.registry import EvaluatorSettings, build_check
from goldtrace_replay.worker.encoding import decode
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import Trace


def _build(written: Any) -> Check[Any] | str:
    try:
        settings: Any = TypeAdapter(EvaluatorSettings).validate_python(written)
        return build_check(settings, Context(Path.cwd(), Judges(None), build_check))
    except GoldtraceError as error:
        return str(error)


_checks = [_build(each) for each in json.loads(os.environ["GOLDTRACE_EVALUATORS"])]


def run(number: int, subject: str) -> dict[str, Any]:
    """Score with one check, or with no subject, describe it. `running/user_checks.py` asks."""
    check, given = _checks[number], decode(subject.encode())
    if isinstance(check, str):
        return {"problem": check}
    if given is None:
        traits = ("layer", "needs_expected", "may_read_expected")
        return {"identity": check.identity(), "traits": {k: getattr(check, k) for k in traits}}
    try:
        score = check.score(Subject(Case.model_validate(given[0]), Trace.model_validate(given[1])))
    except UndecidedError as error:
        return {"problem": str(error)}
    return score.model_dump(mode="json")
