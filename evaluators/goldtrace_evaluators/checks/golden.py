"""Comparing an output with the answers that its case accepts."""

from typing import Any, Literal

from pydantic import Field

from goldtrace_evaluators.check import Check, NoValueError, Subject, UndecidedError, scored
from goldtrace_evaluators.fields import (
    JmesPaths,
)
from goldtrace_evaluators.matching import matches
from goldtrace_evaluators.paths import compile_path
from goldtrace_evaluators.registry import evaluator
from goldtrace_evaluators.settings import Comparing
from goldtrace_evaluators.values import MISSING, same, show, structured
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import Score

NO_EXPECTED = "the case has no expected answer"

Answer = dict[str | None, Any]  # the value wanted at each path; None is the whole output


def expected_answers(case: Case) -> list[Any]:
    return case.expected_any if case.expected is None else [case.expected, *case.expected_any]


class EqualsSettings(Comparing):
    """The output matches the case's `expected`, or one of its `expected_any`."""

    type: Literal["equals"]
    path: JmesPaths | None = Field(None, description="JMESPath, or a list; default: all of it.")


@evaluator(EqualsSettings)
class Equals(Check[EqualsSettings]):
    in_cases = True
    instant = True
    compares_answers = True
    layer = "golden"
    needs_expected = True

    def skip_reason(self, case: Case) -> str | None:
        if not expected_answers(case):
            return NO_EXPECTED
        if not self._answers(case):
            return f"the case's expected answer has no {' or '.join(self.settings.path or [])}"
        return None

    def score(self, subject: Subject) -> Score:
        answers = self._answers(subject.case)
        if len(self.settings.path or []) > 1 and any(None in answer for answer in answers):
            raise UndecidedError(
                "the case expects one value, but the evaluator compares several paths; "
                "make `expected` an object with those fields"
            )
        misses = [self._differences(subject, answer) for answer in answers]
        if not all(misses):
            return scored("pass")
        others = f" (the closest of {len(misses)} accepted answers)" if len(misses) > 1 else ""
        closest = min(misses, key=len)
        return scored("fail", "; ".join(closest) + others)

    def _answers(self, case: Case) -> list[Answer]:
        return [answer for raw in expected_answers(case) if (answer := self._answer(raw))]

    def _answer(self, expected: Any) -> Answer:
        paths = self.settings.path
        if not paths:
            return {None: expected}
        whole = structured(expected)
        if isinstance(whole, dict | list):
            found = [(path, compile_path(path)(whole)) for path in paths]
            answer: Answer = {path: value for path, value in found if value is not MISSING}
            if answer or isinstance(whole, dict):
                return answer
        return {paths[0] if len(paths) == 1 else None: whole}

    def _differences(self, subject: Subject, answer: Answer) -> list[str]:
        differences = []
        for path, wanted in answer.items():
            try:
                actual = subject.read("output", path)
            except NoValueError as absent:
                differences.append(f"{absent}; expected {show(wanted)}")
                continue
            if not matches(actual, wanted, self.settings, whole=path is None):
                differences.append(self._describe(path, structured(actual), structured(wanted)))
        return differences

    def _describe(self, path: str | None, actual: Any, wanted: Any) -> str:
        """Names the first field that differs, since two long objects look alike when cut short."""
        how = self.settings
        if how.match == "exact" and isinstance(actual, dict) and isinstance(wanted, dict):
            for key in wanted | actual:
                pair = actual.get(key, MISSING), wanted.get(key, MISSING)
                if not same(*pair, how.tolerance, how.ignore_case):
                    return self._describe(f"{path}.{key}" if path else key, *pair)
        return f"{path or 'the output'} is {show(actual)}; expected {show(wanted)}"
