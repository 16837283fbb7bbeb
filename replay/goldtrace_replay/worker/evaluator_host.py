"""The workflow that runs a suite's own evaluators, so that they are in a sandbox too.

It builds them as it is imported, so what their modules do on import counts as start-up.
"""

import json
import os
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from goldtrace_evaluators.check import Check, Context, NoValueError, Rule, Subject, UndecidedError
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


def run(number: int, question: str, subject: str) -> dict[str, Any]:
    """Answer `describe`, `score` or `find` for one check. `running/user_checks.py` asks."""
    check = _checks[number]
    if isinstance(check, str):
        return {"problem": check}
    if question == "describe":
        traits = ("layer", "needs_expected", "may_read_expected")
        return {"identity": check.identity(), "traits": {k: getattr(check, k) for k in traits}}
    case, trace = decode(subject.encode())
    read = Subject(Case.model_validate(case), Trace.model_validate(trace))
    try:
        if question == "find" and isinstance(check, Rule):
            return check.find(read)._asdict()
        return check.score(read).model_dump(mode="json")
    except NoValueError as error:
        return {"absent": str(error)}
    except UndecidedError as error:
        return {"problem": str(error)}
