"""Every rule's result, on the attempts seen so far."""

from collections.abc import Iterator, Sequence

from goldtrace_replay.gate.cost import cost_rules
from goldtrace_replay.gate.critical import critical_rule
from goldtrace_replay.gate.evidence import COMPLETED, CaseAttempts, mark
from goldtrace_replay.gate.latency import latency_rules
from goldtrace_replay.gate.plan import GatePlan, GateRule
from goldtrace_replay.gate.rates import rate_rule
from goldtrace_replay.gate.tally import Tally
from goldtrace_replay.gate.verdicts import Finding, case_rule, unchecked
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.wording import counted, first_few, one_line

# The share of runs that must end without an error, where no rule would count their crashes...
_UNCOUNTED_FLOOR = 0.99
# ...and where only a comparison would, which two versions that both crash will meet.
_COMPARED_FLOOR = 0.90


class Scoreboard:
    """Made after the main pass. Reruns can then change pass-rate rules and critical cases only."""

    def __init__(self, plan: GatePlan, cases: Sequence[CaseAttempts]) -> None:
        self._plan = plan
        self._cases = cases
        self.tallies: list[tuple[GateRule, Tally]] = []
        self._measures: list[RuleResult] = []
        for rule in plan.rules:
            covered = [attempts for attempts in cases if rule.covers(attempts.case)]
            if rule.is_rate:
                self.tallies.append((rule, Tally(plan, rule.name, covered)))
            else:
                measure = latency_rules if rule.kind == "latency" else cost_rules
                self._measures.extend(measure(plan, rule, covered))
        self.tallies.extend(_completion_rules(plan, cases))

    def results(self) -> list[RuleResult]:
        results = []
        for rule, tally in self.tallies:
            tally.recount()
            results.append(rate_rule(self._plan, rule, tally))
        results += self._measures
        if not any(result.checked or result.blocking for result in results):
            finding = unchecked("No rule could be evaluated, so nothing was checked.")
            results.append(case_rule("coverage", "coverage", "something checked", finding))
        if critical := critical_rule(self._plan, self._cases):
            results.append(critical)
        return [*results, *_faults(self._cases), *_crashed_baseline(self._plan, self._cases)]


def _completion_rules(
    plan: GatePlan, cases: Sequence[CaseAttempts]
) -> Iterator[tuple[GateRule, Tally]]:
    blocking = [rule for rule in plan.rules if rule.blocking]
    covered = 0
    for floor, kinds in ((_UNCOUNTED_FLOOR, {"floor", "drop"}), (_COMPARED_FLOOR, {"floor"})):
        counting = [rule for rule in blocking if rule.kind in kinds]
        uncounted = _with_uncounted_crashes(counting, cases)
        if len(uncounted) > covered:
            covered = len(uncounted)
            rule = GateRule(COMPLETED, "floor", floor, blocking=bool(blocking), written=False)
            yield rule, Tally(plan, COMPLETED, uncounted)


def _with_uncounted_crashes(
    counting: Sequence[GateRule], cases: Sequence[CaseAttempts]
) -> list[CaseAttempts]:
    """The cases that none of these rules applies to, if any of them crashed."""

    def is_uncounted(attempts: CaseAttempts) -> bool:
        checks = [rule.name for rule in counting if rule.covers(attempts.case)]
        return any(
            all(mark(attempt, check) == "skipped" for check in checks)
            for attempt in attempts.candidate.values()
        )

    crashed = (
        attempts
        for attempts in cases
        for attempt in attempts.candidate.values()
        if mark(attempt, COMPLETED) == "fail"
    )
    return list(filter(is_uncounted, cases)) if any(map(is_uncounted, crashed)) else []


def _faults(cases: Sequence[CaseAttempts]) -> Iterator[RuleResult]:
    """Even one refused connection is news: in production it would have gone through."""
    faults = {
        attempt.case_id: attempt.recording.error
        for attempts in cases
        for attempt in attempts.candidate.values()
        if attempt.status == "fault"
    }
    if faults:
        reason = one_line(next(iter(faults.values())) or "a fault", 400).rstrip(".")
        finding = Finding(
            "warn",
            f"{counted(len(faults), 'case')} could not be run ({first_few(list(faults))}): "
            f"{reason}.",
        )
        yield case_rule("faults", "coverage", "none", finding, blocking=False)


def _crashed_baseline(plan: GatePlan, cases: Sequence[CaseAttempts]) -> Iterator[RuleResult]:
    made = [
        attempt for attempts in cases for attempt in attempts.baseline.values() if not attempt.rerun
    ]
    crashed = [attempt for attempt in made if mark(attempt, COMPLETED) == "fail"]
    if plan.paired and 2 * len(crashed) > len(made):
        reason = one_line(crashed[0].recording.error, 400).rstrip(".")
        finding = Finding(
            "warn",
            f"The baseline ended in an error in {len(crashed):,} of {counted(len(made), 'run')}, "
            f"so matching it shows little: {reason}.",
        )
        yield case_rule("baseline runs", "coverage", "mostly complete", finding, blocking=False)
