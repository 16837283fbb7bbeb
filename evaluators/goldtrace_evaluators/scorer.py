"""Scoring a run with a suite's evaluators, cheapest layer first."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from goldtrace_evaluators.check import Check, Context, Subject, apply_check, cheapest_first
from goldtrace_evaluators.checks.case_checks import CaseChecks
from goldtrace_evaluators.judging.judges import Judges
from goldtrace_evaluators.registry import build_check
from goldtrace_evaluators.settings import CaseChecksSettings, EvaluatorSettings
from goldtrace_evaluators.unsupported import lost_checks
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.score import EvaluatorInfo, Score
from goldtrace_schemas.trace import Trace

_JUDGED_TYPES = ("judge", "expected_behavior")


class Scorer:
    def __init__(
        self,
        evaluators: Mapping[str, EvaluatorSettings],
        base_dir: Path,
        cache_dir: Path | None = None,
    ) -> None:
        context = Context(base_dir.resolve(), Judges(cache_dir), build_check)
        self._checks: dict[str, Check[Any]] = {}
        for name, settings in evaluators.items():
            try:
                self._checks[name] = build_check(settings, context)
            except GoldtraceError as error:
                raise GoldtraceError(f"evaluator `{name}`: {error}") from error
        self._in_order = sorted(self._checks.items(), key=lambda item: cheapest_first(item[1]))
        self.info = {
            name: EvaluatorInfo(
                type=check.settings.type,
                layer=check.layer,
                version=fingerprint(check.identity()),
                needs_expected=check.needs_expected,
            )
            for name, check in self._checks.items()
        }
        self.warnings: list[str] = []
        if self.info and all(info.type in _JUDGED_TYPES for info in self.info.values()):
            self.warnings.append(
                "Only a judge scores this suite, and judges err. "
                "Add a check that needs no model, such as json_schema, contains or equals."
            )

    def score(self, case: Case, trace: Trace) -> dict[str, Score]:
        """A score from every evaluator, in the suite's order. Thread-safe, and never raises."""
        subject = Subject(case, trace)
        crash = None if trace.error is None else f"the run failed: {trace.error}"
        malformed = None
        scores = {}
        for name, check in self._in_order:
            is_format = check.layer == "format"
            score = scores[name] = apply_check(
                check, subject, crash or (None if is_format else malformed)
            )
            if is_format and score.status == "fail":
                malformed = malformed or f"the output failed the format check `{name}`"
        return {name: scores[name] for name in self._checks}

    def judge_calls(self, case: Case) -> int:
        """How many verdicts one run of this case can need, before the cache and retries."""
        return sum(check.judge_calls(case) for check in self._checks.values())

    def unchecked(self, cases: Iterable[Case]) -> list[str]:
        """Warnings about what the cases ask for and no evaluator reads."""
        types = {info.type for info in self.info.values()}
        counts = {"expected_behavior": 0, "case_checks": 0}
        lost: list[list[str]] = []
        for case in cases:
            counts["expected_behavior"] += bool(case.expected_behavior)
            counts["case_checks"] += bool(case.checks)
            lost += filter(None, [lost_checks(case)])
        warnings = [
            f"Nothing reads `{kind.removeprefix('case_')}`, which {count} of the cases set: "
            f"add an evaluator with `type: {kind}`."
            for kind, count in counts.items()
            if count and kind not in types
        ]
        if lost:
            warnings.append(
                f"Imported checks cannot run on {len(lost)} of the cases, such as {lost[0][0]}. "
                "Replace or remove them in the dataset."
            )
        return warnings


def validate_case_checks(checks: list[dict[str, Any]]) -> None:
    """Raises GoldtraceError unless a case may carry all of these checks."""
    context = Context(Path(), Judges(None), build_check)
    CaseChecks(CaseChecksSettings(type="case_checks"), context).checks_of(checks)
