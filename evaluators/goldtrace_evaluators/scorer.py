"""Scoring a run with a suite's evaluators, cheapest layer first."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from goldtrace_evaluators.check import (
    Check,
    Context,
    PairCheck,
    Subject,
    apply_check,
    cheapest_first,
    undecided,
    why_skipped,
)
from goldtrace_evaluators.checks.case_checks import CaseChecks, CaseChecksSettings
from goldtrace_evaluators.checks.golden import expected_answers
from goldtrace_evaluators.judging.judges import Judges
from goldtrace_evaluators.registry import build_check, evaluators, type_name
from goldtrace_evaluators.settings import Settings
from goldtrace_evaluators.unsupported import lost_checks
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.score import EvaluatorInfo, Score
from goldtrace_schemas.trace import Recording, Trace


class Scorer:
    def __init__(
        self,
        chosen: Mapping[str, Settings],
        base_dir: Path,
        cache_dir: Path | None = None,
        cases: Sequence[Case] = (),
        writers: Collection[str] = (),
        build: Callable[[Settings, Context], Check[Any]] = build_check,
    ) -> None:
        """`cases` is the dataset that will be scored, and `writers` the tools known to write.

        Replay gives a `build` that keeps the checks which run the user's code in a sandbox.
        """
        context = Context(base_dir.resolve(), Judges(cache_dir), build)
        self._checks: dict[str, Check[Any]] = {}
        for name, settings in chosen.items():
            try:
                self._checks[name] = build(settings, context)
            except GoldtraceError as error:
                raise GoldtraceError(f"evaluator `{name}`: {error}") from error
        self._writers: set[str] = set()
        self.study(cases, writers)
        self._in_order = sorted(self._checks.items(), key=lambda item: cheapest_first(item[1]))
        self.info = {
            name: EvaluatorInfo(
                type=check.settings.type,
                layer=check.layer,
                version=fingerprint(check.identity()),
                needs_expected=check.needs_expected,
                idle=check.idle,
                numeric=check.numeric,
                pairwise=isinstance(check, PairCheck),
            )
            for name, check in self._checks.items()
        }
        checks = self._checks.values()
        self.instant = all(check.instant for check in checks)
        self._fields_read = {check.case_field for check in checks}
        self.warnings: list[str] = []
        self._of_output = [check for check in checks if check.reads_output]
        if self._of_output and all(check.asks_model for check in self._of_output):
            self.warnings.append(
                "Only a judge scores this suite's outputs, and judges err. "
                "Add a check that needs no model, such as json_schema, contains or equals."
            )

    def study(self, cases: Sequence[Case], writers: Collection[str]) -> None:
        """Show the checks the dataset. Call it again when more tools are known to write."""
        self._writers |= set(writers)
        for check in self._checks.values():
            check.study(cases, self._writers)

    def learn(self, baseline: Sequence[Attempt]) -> list[str]:
        """Show the checks the baseline's attempts, and name those that must now score again."""
        return [
            name
            for name, check in self._checks.items()
            if check.learn(
                (each.case_id, each.scores[name]) for each in baseline if name in each.scores
            )
        ]

    def score_again(self, case: Case, attempt: Attempt, names: Sequence[str]) -> Attempt:
        """Redo the scores that `learn` named, where an argument was not as approved."""
        stale = [
            name
            for name, score in attempt.scores.items()
            if name in names and any(pair.differs or pair.left_out for pair in score.calls)
        ]
        if not stale:
            return attempt
        subject = Subject(case, Trace(input=case.input, **vars(attempt.recording)))
        fresh = {name: apply_check(self._checks[name], subject, _crash(subject)) for name in stale}
        return attempt.model_copy(update={"scores": attempt.scores | fresh})

    def score(self, case: Case, trace: Trace) -> dict[str, Score]:
        """A score from every evaluator, in the suite's order. Thread-safe, and never raises."""
        subject = Subject(case, trace)
        crash = _crash(subject)
        malformed = None
        scores = {}
        for name, check in self._in_order:
            is_format = check.layer == "format"
            is_spoilt = check.reads_output and not is_format
            score = scores[name] = apply_check(
                check, subject, crash or (malformed if is_spoilt else None)
            )
            if is_format and score.status == "fail":
                malformed = malformed or f"the output failed the format check `{name}`"
        return {name: scores[name] for name in self._checks}

    def applies(self, name: str, case: Case) -> bool:
        return not _skips(self._checks[name], case)

    def prefer(self, name: str, case: Case, candidate: Recording, baseline: Recording) -> Score:
        """Score one version's output against the other's, with a pairwise check. Never raises."""
        check = self._checks[name]
        assert isinstance(check, PairCheck)
        traces = (Trace(input=case.input, **vars(each)) for each in (candidate, baseline))
        try:
            return check.prefer(*(Subject(case, trace) for trace in traces))
        except Exception as error:
            return undecided(error)

    def score_wrong_writes(self, case: Case, stopped: Recording) -> dict[str, Score]:
        """Score an attempt that stopped at a missing recording, if it had already gone wrong.

        A call that was not approved fails whatever might have followed. The other checks are then
        unscored. Without such a call nothing is known, and there are no scores.
        """
        if not any(call.writes and call.answered_from == "stub" for call in stopped.tool_calls):
            return {}
        subject = Subject(case, Trace(input=case.input, **vars(stopped) | {"error": None}))
        wrong = {
            name: score
            for name, check in self._checks.items()
            if not check.reads_output
            and {"extra", "arguments"} & set((score := apply_check(check, subject, None)).failures)
        }
        unknown = Score(status="unscored", reason=stopped.error)
        return {
            name: wrong.get(name) or (Score(status="skipped") if _skips(check, case) else unknown)
            for name, check in self._checks.items()
            if wrong
        }

    def judge_calls(self, case: Case) -> int:
        """How many verdicts one run of this case can need, before the cache and retries."""
        return sum(
            each.judge_calls(case) for each in self._checks.values() if not _skips(each, case)
        )

    def unchecked(self, cases: Sequence[Case]) -> list[str]:
        """Warnings about what the cases ask for and no evaluator reads. Each prevents a PASS."""
        asking = {
            "expected_behavior": [c for c in cases if c.expected_behavior and not self._golden(c)],
            "checks": [case for case in cases if case.checks],
        }
        warnings = [
            _nothing_reads(field, len(found))
            for field, found in asking.items()
            if found and field not in self._fields_read
        ]
        warnings += self._passed_over(cases)
        uncompared = self._uncompared(cases)
        if written := [case for case in uncompared if not _expects_its_recording(case)]:
            warnings.append(_nothing_compares("the corrected or hand-written answers", written))
        if approved := list(filter(_expects_its_recording, uncompared)):
            warnings.append(_nothing_compares("the approved answers", approved))
        warnings += [each for check in self._checks.values() for each in check.unchecked(cases)]
        lost = list(filter(None, map(lost_checks, cases)))
        if lost:
            warnings.append(
                f"Imported checks cannot run on {len(lost)} of the cases, such as {lost[0][0]}. "
                "Replace or remove them in the dataset."
            )
        return warnings

    def notes(self, cases: Sequence[Case]) -> list[str]:
        """What no evaluator reads, where that may well be meant."""
        notes = []
        # Beside an answer that is compared, `expected_behavior` may be there for people alone.
        count = sum(1 for case in cases if case.expected_behavior and self._golden(case))
        if count and "expected_behavior" not in self._fields_read:
            notes.append(_nothing_reads("expected_behavior", count))
        return notes

    def _uncompared(self, cases: Sequence[Case]) -> list[Case]:
        """Where there is an `equals`, its own reason for passing over a case is given instead."""
        if any(each.compares_answers or each.may_read_expected for each in self._checks.values()):
            return []
        return [case for case in cases if expected_answers(case) and not self._golden(case)]

    def _golden(self, case: Case) -> bool:
        return bool(expected_answers(case)) and any(
            check.needs_expected and not _skips(check, case) for check in self._of_output
        )

    def _passed_over(self, cases: Sequence[Case]) -> Iterator[str]:
        """Skipped cases leave every rate, so one good case could stand for a whole dataset."""
        checks = [check for check in self._checks.values() if not check.idle]
        equals = next((check for check in checks if check.compares_answers), None)
        unused = [c for c in cases if equals and expected_answers(c) and not self._golden(c)]
        if equals and unused:
            yield (
                f"No evaluator reads the `expected` of {len(unused)} of the cases, such as "
                f"{unused[0].id}: {equals.skip_reason(unused[0])}."
            )
        elif bare := [c.id for c in cases if checks and all(_skips(each, c) for each in checks)]:
            yield (
                f"No evaluator applies to {len(bare)} of the cases, such as {bare[0]}: give them "
                "an `expected`, or add an evaluator that needs none."
            )


def _crash(subject: Subject) -> str | None:
    error = subject.trace.error
    return None if error is None else f"the run failed: {error}"


def _skips(check: Check[Any], case: Case) -> bool:
    try:
        return why_skipped(check, case) is not None
    except Exception:  # scoring reports it
        return False


def _nothing_reads(field: str, count: int) -> str:
    kind = next(
        type_name(each) for each, check in evaluators().items() if check.case_field == field
    )
    return (
        f"Nothing reads `{field}`, which {count} of the cases set: "
        f"add an evaluator with `type: {kind}`."
    )


def _expects_its_recording(case: Case) -> bool:
    return case.recorded is not None and expected_answers(case) == [case.recorded.output]


def _nothing_compares(answers: str, cases: Sequence[Case]) -> str:
    return (
        f"Nothing compares the output with {answers} of {len(cases)} of the cases, such as "
        f"{cases[0].id}: add `equals`, or for free text a judge with `criterion: correctness`."
    )


def validate_case_checks(checks: list[dict[str, Any]]) -> None:
    """Raises GoldtraceError unless a case may carry all of these checks."""
    context = Context(Path(), Judges(None), build_check)
    CaseChecks(CaseChecksSettings(type="case_checks"), context).checks_of(checks)
