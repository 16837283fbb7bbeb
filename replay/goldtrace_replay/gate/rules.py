"""Every rule's result, on the attempts seen so far."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from goldtrace_replay.gate.cost import cost_rules
from goldtrace_replay.gate.critical import critical_rule
from goldtrace_replay.gate.evidence import COMPLETED, CaseAttempts, mark, overall_mark
from goldtrace_replay.gate.latency import latency_rules
from goldtrace_replay.gate.means import is_on_numbers, mean_rule
from goldtrace_replay.gate.plan import QUALITY_FLOOR, GatePlan, GateRule
from goldtrace_replay.gate.rates import rate_rule
from goldtrace_replay.gate.tally import Tally
from goldtrace_replay.gate.verdicts import Finding, case_rule, unchecked, worst
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.wording import amount, counted, first_few, one_line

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
        self._means: dict[Tally, GateRule] = {}
        for rule in plan.rules:
            covered = [attempts for attempts in cases if rule.covers(attempts.case)]
            if is_on_numbers(rule, covered):
                # The attempts that gave no number are held to a pass rate, as any evaluator's are.
                rate = replace(rule, kind="floor", limit=QUALITY_FLOOR, written=False)
                self.tallies.extend(_rate_rules(plan, rate, covered))
                self._means[self.tallies[-1][1]] = rule
            elif rule.is_rate:
                self.tallies.extend(_rate_rules(plan, rule, covered))
            else:
                measure = latency_rules if rule.kind == "latency" else cost_rules
                self._measures.extend(measure(plan, rule, covered))
        self.tallies.extend(_completion_rules(plan, [rule for rule, _ in self.tallies], cases))
        self._is_counted = True

    def results(self) -> list[RuleResult]:
        results: list[RuleResult] = []
        for rule, tally in self.tallies:
            if not self._is_counted:
                tally.recount()
            result = rate_rule(self._plan, rule, tally)
            if mean := self._means.get(tally):
                results.append(mean_rule(self._plan, mean, tally.cases, result))
            elif rule.writes is None:
                results.append(result)
            elif result.verdict == "block" != results[-1].verdict:
                results[-1] = result  # A part of the cases is shown only if it alone blocks.
        self._is_counted = False
        results += self._measures
        if not any(result.checked or result.blocking for result in results):
            finding = unchecked("No rule could be evaluated, so nothing was checked.")
            results.append(case_rule("coverage", "coverage", "something checked", finding))
        if critical := critical_rule(self._plan, self._cases, is_blocked=worst(results) == "block"):
            results.append(critical)
        if self._plan.paired and self._could_go_unscored():
            results.append(_verified(self._plan, self._cases))
        return [*results, *_faults(self._cases), *_crashed_baseline(self._plan, self._cases)]

    def _could_go_unscored(self) -> bool:
        """Whether some attempts did, or the workflow calls tools and so may leave its recording."""
        return any(tally.candidate.unscored for _, tally in self.tallies) or any(
            attempt.recording.tool_calls or attempt.recording.retrievals
            for attempts in self._cases
            for attempt in attempts.candidate.values()
        )


def _rate_rules(
    plan: GatePlan, rule: GateRule, cases: Sequence[CaseAttempts]
) -> Iterator[tuple[GateRule, Tally]]:
    tally = Tally(plan, rule.name, cases)
    if rule.on_actions and not (tally.candidate.passed or tally.candidate.failed):
        marks = (mark(made, rule.name) for each in cases for made in each.candidate.values())
        if "skipped" in marks:
            return  # Every suite has this evaluator, also where nothing writes.
    yield rule.respecting(tally.baseline.rate) if plan.paired else rule, tally
    # Where few cases write, dropping every write would still meet a floor over all cases.
    if rule.on_actions and not plan.paired and tally.candidate.failed:
        for part in (replace(rule, writes=True), replace(rule, writes=False)):
            covered = [attempts for attempts in cases if part.covers(attempts.case)]
            if 0 < len(covered) < len(cases):
                yield part, Tally(plan, rule.name, covered)


def _verified(plan: GatePlan, cases: Sequence[CaseAttempts]) -> RuleResult:
    """Say how much was scored. A case that never was keeps the run from passing."""

    def is_scored(attempt: Attempt | None) -> bool:
        return overall_mark(attempt, plan.checks) != "unscored"

    ours = [is_scored(each.candidate.get(i)) for each in cases for i in range(plan.repeats)]
    fact = (
        f"{sum(ours):,} of {counted(len(ours), 'attempt')} "
        f"({amount(sum(ours) / len(ours), 'rate')}) were verified"
    )
    if theirs := [is_scored(a) for each in cases for a in each.baseline.values() if not a.rerun]:
        fact += f", against {amount(sum(theirs) / len(theirs), 'rate')} of the baseline's"
    never = [each.case.id for each in cases if not any(map(is_scored, each.candidate.values()))]
    finding = Finding("pass", f"{fact}, and every case at least once.")
    if never:
        finding = Finding("warn", f"{fact}. Never verified: {first_few(never, 10)}.")
    return case_rule("verified", "coverage", "every case", finding, blocking=False)


def _completion_rules(
    plan: GatePlan, rules: Sequence[GateRule], cases: Sequence[CaseAttempts]
) -> Iterator[tuple[GateRule, Tally]]:
    blocking = [rule for rule in rules if rule.blocking]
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
        case_id, error = next(iter(faults.items()))
        finding = Finding(
            "warn", f"{counted(len(faults), 'case')} could not be run ({first_few(list(faults))})"
        ).quoting(case_id, one_line(error or "a fault", 400))
        yield case_rule("faults", "coverage", "none", finding, blocking=False)


def _crashed_baseline(plan: GatePlan, cases: Sequence[CaseAttempts]) -> Iterator[RuleResult]:
    made = [
        attempt for attempts in cases for attempt in attempts.baseline.values() if not attempt.rerun
    ]
    crashed = [attempt for attempt in made if mark(attempt, COMPLETED) == "fail"]
    if plan.paired and 2 * len(crashed) > len(made):
        finding = Finding(
            "warn",
            f"The baseline ended in an error in {len(crashed):,} of "
            f"{counted(len(made), 'attempt')}, so matching it shows little",
        ).quoting(crashed[0].case_id, one_line(crashed[0].recording.error, 400))
        yield case_rule("baseline runs", "coverage", "mostly complete", finding, blocking=False)
