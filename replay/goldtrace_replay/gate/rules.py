"""Every rule's result, on the draws seen so far."""

from collections.abc import Iterator, Sequence

from goldtrace_replay.gate.critical import critical_rule
from goldtrace_replay.gate.evidence import COMPLETED, CaseDraws, mark
from goldtrace_replay.gate.plan import Plan, Rule
from goldtrace_replay.gate.rates import rate_rule
from goldtrace_replay.gate.resources import cost_rules, latency_rules
from goldtrace_replay.gate.verdicts import Finding, case_rule, counted, listed, unchecked
from goldtrace_replay.reports.wording import one_line
from goldtrace_schemas.run import RuleResult

_COMPLETED_FLOOR = 0.99

Scoped = tuple[Rule, Sequence[CaseDraws]]


def scope_rules(plan: Plan, cases: Sequence[CaseDraws]) -> list[Scoped]:
    """Each rule with its cases, and one more for any crashes that no blocking rule would count."""
    scoped: list[Scoped] = [
        (rule, [draws for draws in cases if rule.covers(draws.case)]) for rule in plan.rules
    ]
    counting = [rule for rule in plan.rules if rule.is_rate and rule.blocking]
    uncounted = [
        draws
        for draws in cases
        if any(
            all(
                mark(draw, rule.name) == "skipped" or not rule.covers(draws.case)
                for rule in counting
            )
            for draw in draws.candidate.values()
        )
    ]
    if any(mark(d, COMPLETED) == "fail" for draws in uncounted for d in draws.candidate.values()):
        blocking = any(rule.blocking for rule in plan.rules)
        rule = Rule(COMPLETED, "floor", _COMPLETED_FLOOR, blocking=blocking, written=False)
        scoped.append((rule, uncounted))
    return scoped


def evaluate(plan: Plan, scoped: Sequence[Scoped], cases: Sequence[CaseDraws]) -> list[RuleResult]:
    results = []
    for rule, covered in scoped:
        if rule.is_rate:
            results.append(rate_rule(plan, rule, covered))
        elif rule.kind == "latency":
            results.extend(latency_rules(plan, rule, covered))
        else:
            results.extend(cost_rules(plan, rule, covered))
    if all(not result.checked for result in results) and not any(r.blocking for r in results):
        finding = unchecked("No rule could be evaluated, so nothing was checked.")
        results.append(case_rule("coverage", "coverage", "something checked", finding))
    if critical := critical_rule(plan, cases):
        results.append(critical)
    results.extend(_faults(cases))
    return results


def _faults(cases: Sequence[CaseDraws]) -> Iterator[RuleResult]:
    """Even one refused connection is news: in production it would have gone through."""
    faults = {
        draw.case_id: draw.recording.error
        for draws in cases
        for draw in draws.candidate.values()
        if draw.status == "fault"
    }
    if faults:
        reason = one_line(next(iter(faults.values())) or "a fault", 400).rstrip(".")
        finding = Finding(
            "warn",
            f"{counted(len(faults), 'case')} could not be run ({listed(list(faults))}): {reason}.",
        )
        yield case_rule("faults", "coverage", "none", finding, blocking=False)
