"""Figures and runs in words, the same in the terminal, in pages and in every report."""

from collections import Counter
from dataclasses import dataclass

from goldtrace_replay.gate.latency import times
from goldtrace_replay.reports.calls import call_facts
from goldtrace_schemas.run import CaseResult, Rate, RuleResult, Run, RunListing
from goldtrace_schemas.wording import amount, counted, one_line

_BASELINES = {
    "none": "with no baseline",
    "recorded": "against the recorded outputs",
    "frozen": "against the frozen baseline {}",
    "live": "against {}",
}


@dataclass(frozen=True)
class RuleRow:
    verdict: str
    name: str
    limit: str
    candidate: str
    baseline: str
    explanation: str


def verdict_word(run: Run | RunListing) -> str:
    return "UNDECIDED" if run.undecided and run.verdict != "block" else run.verdict.upper()


def subject(run: Run) -> str:
    return f"{run.candidate.reference} on {run.dataset}, {against(run)}"


def against(run: Run) -> str:
    return _BASELINES[run.baseline_kind].format(run.baseline.reference if run.baseline else "")


def case_tally(run: Run) -> str:
    statuses = Counter("low" if _is_only_low(case) else case.status for case in run.cases)
    changes = Counter(case.change for case in run.cases)
    counts = {
        "passed": statuses["pass"],
        "failed": statuses["fail"],
        "scored low": statuses["low"],
        "flaky": statuses["flaky"],
        "unscored": statuses["unscored"],
    }
    tally = ", ".join(f"{count} {word}" for word, count in counts.items() if count)
    moved = ", ".join(f"{changes[way]} got {way}" for way in ("worse", "better") if changes[way])
    return f"{counted(len(run.cases), 'case')}: {tally}" + (f"; {moved}" if moved else "")


def _is_only_low(case: CaseResult) -> bool:
    return case.status == "pass" and bool(case.low)


def causes(run: Run, most: int = 3) -> list[str]:
    """Say which rules kept the run from passing, and the commonest ways in which cases failed."""
    deciding = [
        rule
        for rule in run.rules
        if (rule.verdict == "block" if run.verdict == "block" else _leaves_undecided(run, rule))
    ]
    if not deciding:
        return []
    failing = [case for case in run.cases if case.status != "pass" and case.reason]
    reasons = Counter(one_line(case.reason, 240) for case in failing if case.change != "same")
    return [f"{rule_row(rule).name}: {rule.explanation}" for rule in deciding] + [
        f"In {counted(count, 'case')}, {reason}" for reason, count in reasons.most_common(most)
    ]


def _leaves_undecided(run: Run, rule: RuleResult) -> bool:
    return run.undecided and rule.blocking and not rule.checked


def facts(run: Run) -> list[str]:
    """What a reader should know beside the rules."""
    lines = []
    if run.changed:
        lines.append(f"Changed since the baseline: {', '.join(run.changed).replace('_', ' ')}.")
    if run.not_exercised:
        names = ", ".join(run.not_exercised)
        lines.append(f"Not exercised (answered from the recording or a stub): {names}.")
    lines.extend(call_facts(run))
    lines.extend(run.notes)
    spent = {"workflow": run.workflow_cost_usd, "judge": run.judge_cost_usd}
    if costs := [f"{amount(cost, 'usd')} ({name})" for name, cost in spent.items() if cost]:
        lines.append(f"This run cost {' and '.join(costs)}.")
    if _can_be_explained(run):
        lines.append(f"To find which change broke which case: goldtrace explain {run.id}")
    return lines


def _can_be_explained(run: Run) -> bool:
    candidate = run.suite.get("candidate")
    is_endpoint = isinstance(candidate, dict) and "url" in candidate
    has_worse = any(case.change == "worse" for case in run.cases)
    return run.verdict == "block" and has_worse and not (is_endpoint or sets_variables(run))


def sets_variables(run: Run) -> bool:
    """Say whether `compare` ran this candidate with variables of its own, as in `MODEL=x app:f`."""
    name, equals, _ = run.candidate.reference.partition("=")
    return bool(equals) and name.isidentifier()


def rule_row(rule: RuleResult) -> RuleRow:
    limit = "" if rule.kind == "coverage" else rule.limit  # its explanation says all
    return RuleRow(
        verdict=rule.verdict.upper() if rule.checked else "UNCHECKED",
        name=rule.name + (f" [{rule.tag}]" if rule.tag else ""),
        limit=limit if rule.blocking else f"{limit} (warn only)".lstrip(),
        candidate=measure_text(rule.candidate, rule.candidate_rate, rule.unit),
        baseline=measure_text(rule.baseline, rule.baseline_rate, rule.unit),
        explanation=" ".join(filter(None, (rule.explanation, rule.calibration))),
    )


def case_label(case: CaseResult) -> str:
    words = ["critical"] if case.critical else []
    if case.status == "fail" and case.change == "same":
        words.append("fails, as in the baseline")
    elif _is_only_low(case):
        words.append(f"low {', '.join(case.low)}")
    else:
        words.append("broken" if case.broken else case.status)
    if case.change in ("worse", "better"):
        words.append(case.change)
    if case.slowed:
        words.append(f"slower: {times(case.slowed)}")
    return ", ".join(words)


def needing_attention(run: Run) -> list[CaseResult]:
    return [case for case in run.cases if case.status != "pass" or case.slowed or case.low]


def measure_text(value: float | None, rate: Rate | None, unit: str) -> str:
    if rate is None:
        return amount(value, unit)
    shown = amount(value, unit)
    if rate.interval:
        low, high = rate.interval
        shown += f" ({low * 100:.0f}–{high * 100:.0f})"
    return f"{shown}\n{rate.passed} passed, {rate.failed} failed, {rate.unscored} unscored"
