"""How each case fared."""

from collections.abc import Iterable, Sequence
from typing import Literal

from goldtrace_replay.gate.evidence import COMPLETED, CaseAttempts, mark, overall_mark
from goldtrace_replay.gate.plan import GatePlan
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.run import CaseResult, LowScore, RuleResult
from goldtrace_schemas.wording import amount

_STATUS_ORDER = {"fail": 0, "flaky": 1, "unscored": 2, "pass": 3}

Status = Literal["pass", "fail", "flaky", "unscored"]
Change = Literal["worse", "better", "same", "unknown"]


def case_results(
    plan: GatePlan, cases: Sequence[CaseAttempts], rules: Sequence[RuleResult] = ()
) -> list[CaseResult]:
    """List the cases worst first. Those that `rules` name lead the ones that passed."""
    results = {attempts.case.id: _result(plan, attempts) for attempts in cases}
    named: dict[str, CaseResult] = {}
    for rule in rules:
        for low in rule.low:
            result = named[low.case_id] = results[low.case_id]
            if rule.name not in result.low:
                _note_low(result, rule.name, low)
    for slowdown in (each for rule in rules for each in rule.slowed):
        result = named[slowdown.case_id] = results[slowdown.case_id]
        result.slowed = result.slowed or slowdown
    ordered = sorted((named | results).values(), key=_severity)
    leading = [case for case in ordered if case.status != "pass"]
    leading += [case for case in named.values() if case.status == "pass"]
    return leading + [case for case in ordered if case.status == "pass" and case.id not in named]


def _note_low(result: CaseResult, name: str, low: LowScore) -> None:
    result.low.append(name)
    fact = f"{name}: {amount(low.candidate, 'score')}"
    if low.baseline is not None:
        fact += f", against {amount(low.baseline, 'score')} for the baseline"
        if low.candidate < low.baseline:
            result.change = "worse"
    result.reason = "; ".join(filter(None, (result.reason, fact)))


def _severity(case: CaseResult) -> tuple[bool, bool, bool, int, bool]:
    passed = case.status == "pass"
    order = _STATUS_ORDER[case.status]
    return passed, not case.critical, case.change != "worse", order, not case.broken


def _result(plan: GatePlan, attempts: CaseAttempts) -> CaseResult:
    made = [attempts.candidate[index] for index in sorted(attempts.candidate)]
    marks = {overall_mark(attempt, plan.checks) for attempt in made}
    # A frozen or live baseline leaves attempts unscored too, and the rules compare how many.
    counting = marks - {"unscored"} if plan.paired else marks
    status: Status = "pass" if counting == {"pass"} else "unscored"
    failed = []
    if "fail" in marks:
        status = "flaky" if marks & {"pass", "skipped"} else "fail"
        failed = [c for c in plan.checks if any(mark(attempt, c) == "fail" for attempt in made)]
    return CaseResult(
        id=attempts.case.id,
        status=status,
        change=_change(plan, attempts),
        broken=status == "fail" and any(map(attempts.is_broken, [COMPLETED, *failed])),
        critical=attempts.case.critical,
        failed=failed,
        reason=None if status == "pass" else _reason(made, plan.checks),
    )


def _reason(made: Sequence[Attempt], checks: Sequence[str]) -> str:
    for wanted in ("fail", "unscored"):
        for attempt in made:
            if mark(attempt, COMPLETED) == wanted:
                return attempt.recording.error or attempt.status
            for check in checks:
                if attempt.status == "ok" and mark(attempt, check) == wanted:
                    return f"{check}: {attempt.scores[check].reason or wanted}"
    return "No evaluator applies to this case." if made else "It was not run."


def _change(plan: GatePlan, attempts: CaseAttempts) -> Change:
    if not attempts.baseline:
        return "unknown"
    moves = []
    for check in (COMPLETED, *plan.checks):
        ours = _failure_rate(attempts.candidate.values(), check)
        theirs = _failure_rate(attempts.baseline.values(), check)
        moves.append(None if ours is None or theirs is None else ours - theirs)
    if any(move and move > 0 for move in moves):
        return "worse"
    if None in moves:
        return "unknown"
    return "better" if any(moves) else "same"


def _failure_rate(made: Iterable[Attempt], check: str) -> float | None:
    marks = [mark(attempt, check) for attempt in made]
    known = len(marks) - marks.count("unscored")
    return marks.count("fail") / known if known else None
