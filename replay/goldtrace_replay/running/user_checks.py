"""Evaluators that run the user's code. They run in a worker, and are called from here."""

import json
import weakref
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from goldtrace_evaluators.check import (
    Check,
    Context,
    Subject,
    UndecidedError,
)
from goldtrace_evaluators.checks.custom import PythonSettings
from goldtrace_evaluators.checks.format import PydanticSettings
from goldtrace_evaluators.checks.golden import NO_EXPECTED, expected_answers
from goldtrace_evaluators.registry import build_check
from goldtrace_evaluators.settings import Settings
from goldtrace_replay.candidates import launch
from goldtrace_replay.candidates.executor import Executor
from goldtrace_replay.candidates.python_candidate import open_python
from goldtrace_replay.suite import Suite
from goldtrace_replay.worker.encoding import encode
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.score import Score

_HOST = "goldtrace_replay.worker.evaluator_host:run"
_NO_TIME_LIMIT = 86_400.0  # An evaluator has a `timeout` of its own.


class UserChecks:
    """One worker for these evaluators. It starts when needed, and ends when they are dropped."""

    def __init__(self, suite: Suite, chosen: Iterable[Settings]) -> None:
        self._suite = suite
        self._settings: list[Settings] = [
            e for e in chosen if isinstance(e, PythonSettings | PydanticSettings)
        ]
        self._executor: Executor | None = None

    def build(self, settings: Settings, context: Context) -> Check[Any]:
        """Build any check, as `registry.build_check` does."""
        if settings not in self._settings:
            return build_check(settings, context)
        self._executor = self._executor or self._open()
        return _RemoteCheck(settings, context, self, self._settings.index(settings))

    def _open(self) -> Executor:
        suite, stack = self._suite, ExitStack()
        weakref.finalize(self, stack.close)
        written = [
            e.model_dump(mode="json", by_alias=True, exclude_unset=True) for e in self._settings
        ]
        # The escape keeps a dollar sign from being read as a variable.
        listed = json.dumps(written).replace("$", r"\u0024")
        changes = {
            "env": suite.env | {"GOLDTRACE_EVALUATORS": listed},
            "tools": {name: t for name, t in suite.tools.items() if t.function and t.writes},
            "timeout": _NO_TIME_LIMIT,
        }
        launch.prestart(2)  # The candidate's worker boots meanwhile.
        settings = suite.model_copy(update=changes)
        try:
            # As in a recording, an evaluator's tools run unless they write.
            return stack.enter_context(
                open_python(_HOST, settings, suite.base_dir, [], _HOST, True)
            )
        except GoldtraceError as error:
            raise GoldtraceError(str(error).replace("the workflow", "its module", 1)) from None

    def ask(self, number: int, subject: Subject | None = None) -> Any:
        """Ask for a score, or with no subject, for what the check is like."""
        assert self._executor
        sent = encode([subject.case.model_dump(), subject.trace.model_dump()] if subject else None)
        asked = {"number": number, "subject": sent.decode()}
        outcome = self._executor.submit(Case(id="evaluator", input=asked)).result()
        if outcome.status != "ok":
            return {"problem": outcome.recording.error}
        return outcome.recording.output

    def refusals(self) -> list[str]:
        return self._executor.description.refused if self._executor else []


class _RemoteCheck(Check[Any]):
    def __init__(self, settings: Settings, context: Context, host: UserChecks, number: int) -> None:
        super().__init__(settings, context)
        self._host, self._number = host, number
        described = host.ask(number)
        if "problem" in described:
            raise GoldtraceError(described["problem"])
        self._identity: dict[str, Any] = described["identity"]
        vars(self).update(described["traits"])

    def identity(self) -> dict[str, Any]:
        return self._identity

    def skip_reason(self, case: Case) -> str | None:
        return NO_EXPECTED if self.needs_expected and not expected_answers(case) else None

    def unchecked(self, cases: Sequence[Case]) -> Iterable[str]:
        """An evaluator that fell back for good after one refusal would otherwise go on passing."""
        return [f"An evaluator was refused something. {each}" for each in self._host.refusals()[:1]]

    def score(self, subject: Subject) -> Score:
        reply = self._host.ask(self._number, subject)
        if "problem" in reply:
            raise UndecidedError(reply["problem"])
        return Score.model_validate(reply)
