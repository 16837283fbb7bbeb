"""Every rule's result, on the draws seen so far."""

from collections.abc import Iterator, Sequence

from goldtrace_replay.gate.cost import cost_rules
from goldtrace_replay.gate.critical import critical_rule
from goldtrace_replay.gate.evidence import COMPLETED, CaseDraws, mark
from goldtrace_replay.gate.latency import latency_rules
from goldtrace_replay.gate.plan import Plan, Rule
from goldtrace_replay.gate.rates import rate_rule
from goldtrace_replay.gate.tally import Tally
from goldtrace_replay.gate.verdicts import Finding, case_rule, unchecked
from goldtrace_replay.reports.wording import one_line
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.wording import counted, first_few

# The share of runs that must end without an error, where no rule would count their crashes...
_UNCOUNTED_FLOOR = 0.99
# ...and where only a comparison would, which two versions that both crash will meet.
_COMPARED_FLOOR = 0.90


class Scoreboard:
    """Made after the main pass. Reruns can then change pass-rate rules and critical cases only."""

    def __init__(self, plan: Plan, cases: Sequence[CaseDraws]) -> None:
        self._plan = plan
        self._cases = cases
        self.tallies: list[tuple[Rule, Tally]] = []
        self._measures: list[RuleResult] = []
        for rule in plan.rules:
            covered = [draws for draws in cases if rule.covers(draws.case)]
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


def _completion_rules(plan: Plan, cases: Sequence[CaseDraws]) -> Iterator[tuple[Rule, Tally]]:
    blocking = [rule for rule in plan.rules if rule.blocking]
    covered = 0
    for floor, kinds in ((_UNCOUNTED_FLOOR, {"floor", "drop"}), (_COMPARED_FLOOR, {"floor"})):
        counting = [rule for rule in blocking if rule.kind in kinds]
        uncounted = _with_uncounted_crashes(counting, cases)
        if len(uncounted) > covered:
            covered = len(uncounted)
            rule = Rule(COMPLETED, "floor", floor, blocking=bool(blocking), written=False)
            yield rule, Tally(plan, COMPLETED, uncounted)


def _with_uncounted_crashes(
    counting: Sequence[Rule], cases: Sequence[CaseDraws]
) -> list[CaseDraws]:
    """The cases that none of these rules applies to, if any of them crashed."""

    def is_uncounted(draws: CaseDraws) -> bool:
        checks = [rule.name for rule in counting if rule.covers(draws.case)]
        return any(
            all(mark(draw, check) == "skipped" for check in checks)
            for draw in draws.candidate.values()
        )

    crashed = (
        draws
        for draws in cases
        for draw in draws.candidate.values()
        if mark(draw, COMPLETED) == "fail"
    )
    return list(filter(is_uncounted, cases)) if any(map(is_uncounted, crashed)) else []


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
            f"{counted(len(faults), 'case')} could not be run ({first_few(list(faults))}): "
            f"{reason}.",
        )
        yield case_rule("faults", "coverage", "none", finding, blocking=False)


def _crashed_baseline(plan: Plan, cases: Sequence[CaseDraws]) -> Iterator[RuleResult]:
    made = [draw for draws in cases for draw in draws.baseline.values() if not draw.rerun]
    crashed = [draw for draw in made if mark(draw, COMPLETED) == "fail"]
    if plan.paired and 2 * len(crashed) > len(made):
        reason = one_line(crashed[0].recording.error, 400).rstrip(".")
        finding = Finding(
            "warn",
            f"The baseline ended in an error in {len(crashed):,} of {counted(len(made), 'run')}, "
            f"so matching it shows little: {reason}.",
        )
        yield case_rule("baseline runs", "coverage", "mostly complete", finding, blocking=False)
