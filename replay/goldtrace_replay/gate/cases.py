"""How each case fared."""

from collections.abc import Iterable, Sequence
from typing import Literal

from goldtrace_replay.gate.evidence import COMPLETED, CaseDraws, mark, overall_mark
from goldtrace_replay.gate.plan import Plan
from goldtrace_schemas.draw import Draw
from goldtrace_schemas.run import CaseResult

_STATUS_ORDER = {"fail": 0, "flaky": 1, "unscored": 2, "pass": 3}

Status = Literal["pass", "fail", "flaky", "unscored"]
Change = Literal["worse", "better", "same", "unknown"]


def case_results(plan: Plan, cases: Sequence[CaseDraws]) -> list[CaseResult]:
    """Worst first."""
    return sorted((_result(plan, draws) for draws in cases), key=_severity)


def _severity(case: CaseResult) -> tuple[bool, bool, bool, int, bool]:
    passed = case.status == "pass"
    order = _STATUS_ORDER[case.status]
    return passed, not case.critical, case.change != "worse", order, not case.broken


def _result(plan: Plan, draws: CaseDraws) -> CaseResult:
    made = [draws.candidate[index] for index in sorted(draws.candidate)]
    marks = {overall_mark(draw, plan.checks) for draw in made}
    status: Status = "pass" if marks == {"pass"} else "unscored"
    failed = []
    if "fail" in marks:
        status = "flaky" if marks & {"pass", "skipped"} else "fail"
        failed = [c for c in plan.checks if any(mark(draw, c) == "fail" for draw in made)]
    return CaseResult(
        id=draws.case.id,
        status=status,
        change=_change(plan, draws),
        broken=status == "fail" and any(map(draws.is_broken, [COMPLETED, *failed])),
        critical=draws.case.critical,
        failed=failed,
        reason=None if status == "pass" else _reason(made, plan.checks),
    )


def _reason(made: Sequence[Draw], checks: Sequence[str]) -> str:
    for wanted in ("fail", "unscored"):
        for draw in made:
            if mark(draw, COMPLETED) == wanted:
                return draw.recording.error or draw.status
            for check in checks:
                if draw.status == "ok" and mark(draw, check) == wanted:
                    return f"{check}: {draw.scores[check].reason or wanted}"
    return "No evaluator applies to this case." if made else "It was not run."


def _change(plan: Plan, draws: CaseDraws) -> Change:
    if not draws.baseline:
        return "unknown"
    moves = []
    for check in (COMPLETED, *plan.checks):
        ours = _failure_rate(draws.candidate.values(), check)
        theirs = _failure_rate(draws.baseline.values(), check)
        moves.append(None if ours is None or theirs is None else ours - theirs)
    if any(move and move > 0 for move in moves):
        return "worse"
    if None in moves:
        return "unknown"
    return "better" if any(moves) else "same"


def _failure_rate(made: Iterable[Draw], check: str) -> float | None:
    marks = [mark(draw, check) for draw in made]
    known = len(marks) - marks.count("unscored")
    return marks.count("fail") / known if known else None
