"""Critical cases: each must hold by itself, whatever the rates say."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal

from goldtrace_replay.gate.evidence import CaseAttempts, overall_mark, value_of
from goldtrace_replay.gate.plan import GatePlan
from goldtrace_replay.gate.verdicts import Finding, case_rule, unchecked
from goldtrace_schemas.case import Case
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.score import ScoreStatus
from goldtrace_schemas.sign_off import SignOff, case_fingerprint
from goldtrace_schemas.wording import counted, first_few

CRITICAL_RERUNS = 5

_EXCESS_TO_BLOCK = 3
_SCORED_TO_HOLD = 3

_Standing = Literal["held", "slipped", "failed", "unknown", "not rerun"]


def _binding_checks(plan: GatePlan) -> list[str]:
    """Every evaluator but those that the suite has made warn-only in so many words."""
    written = [rule for rule in plan.rules if rule.written]
    advisory = {rule.name for rule in written} - {rule.name for rule in written if rule.blocking}
    return [check for check in plan.checks if check not in advisory]


def missed_critical(plan: GatePlan, cases: Sequence[CaseAttempts]) -> list[CaseAttempts]:
    checks = _binding_checks(plan)
    missed = {"fail", "unscored"} if plan.paired else {"fail"}
    return [
        attempts
        for attempts in cases
        if attempts.case.critical and not missed.isdisjoint(_marks(attempts, checks))
    ]


def _marks(attempts: CaseAttempts, checks: list[str]) -> list[ScoreStatus]:
    return [overall_mark(attempt, checks) for attempt in attempts.compared("candidate")]


def _standing(plan: GatePlan, attempts: CaseAttempts, checks: list[str]) -> _Standing:
    main = _marks(attempts, checks)
    ours = [overall_mark(attempts.candidate.get(i), checks) for i in attempts.critical_indexes]
    if "fail" not in main + ours:
        # A real agent leaves its recording now and then, as its baseline did.
        scored = len(main + ours) - (main + ours).count("unscored")
        is_enough = plan.paired and scored >= _SCORED_TO_HOLD
        return "held" if is_enough or "unscored" not in main else "unknown"
    if not plan.settings.statistics:
        return "failed"
    if not ours:
        return "not rerun"
    theirs = []
    if plan.baseline == "live":
        theirs = [overall_mark(attempts.baseline.get(i), checks) for i in attempts.critical_indexes]
    at_worst = ours.count("fail") + ours.count("unscored") - theirs.count("fail")
    at_best = at_worst - ours.count("unscored") - theirs.count("unscored")
    if at_best >= _EXCESS_TO_BLOCK:
        return "failed"
    return "unknown" if at_worst >= _EXCESS_TO_BLOCK else "slipped"


def _cannot_fail(plan: GatePlan, attempts: CaseAttempts) -> bool:
    """A number, however low, is no failure."""
    first = attempts.candidate.get(0)
    checks = [check for check in plan.checks if value_of(first, check) is None]
    return overall_mark(first, checks) == "skipped"


def critical_rule(
    plan: GatePlan, cases: Sequence[CaseAttempts], *, is_blocked: bool
) -> RuleResult | None:
    critical = [attempts for attempts in cases if attempts.case.critical]
    if not critical:
        return None
    checks = _binding_checks(plan)
    found: dict[_Standing, list[str]] = defaultdict(list)
    for attempts in critical:
        found[_standing(plan, attempts, checks)].append(attempts.case.id)
    bare = [attempts.case.id for attempts in critical if _cannot_fail(plan, attempts)]
    if ids := found["failed"]:
        again = " and kept failing on reruns" if plan.settings.statistics else ""
        finding = Finding("block", f"{_cases(ids)} failed{again}: {first_few(ids)}.")
    elif ids := found["not rerun"]:
        why = "the run was already blocked" if is_blocked else "too many others had failed"
        verb = "was" if len(ids) == 1 else "were"
        finding = unchecked(
            f"{_cases(ids)} failed, and {verb} not rerun because {why}: {first_few(ids)}."
        )._replace(checked=is_blocked)
    elif ids := found["unknown"]:
        finding = unchecked(f"{_cases(ids)} could not be scored: {first_few(ids)}.")
    elif ids := found["slipped"]:
        finding = Finding(
            "warn", f"{_cases(ids)} failed, but reruns have not shown it worse: {first_few(ids)}."
        )
    elif bare:
        finding = Finding(
            "warn",
            f"No evaluator applies to {_cases(bare)} with a pass or a failure: {first_few(bare)}.",
        )
    else:
        finding = Finding("pass", f"{_cases(found['held'])} passed every time.")
    return case_rule("critical cases", "critical", "each passes", finding)


def sign_off_rule(
    cases: Iterable[Case], fingerprint: str, sign_offs: Sequence[SignOff]
) -> RuleResult:
    latest: dict[str, dict[str, bool]] = {}
    for each in sorted(sign_offs, key=lambda each: each.signed_at):
        if each.fingerprint == fingerprint:
            latest.setdefault(each.case_fingerprint, {})[each.reviewer] = each.approved
    votes = {case.id: latest.get(case_fingerprint(case), {}) for case in cases if case.critical}
    if refused := [id_ for id_, given in votes.items() if not all(given.values())]:
        finding = Finding("block", f"A reviewer rejected {_cases(refused)}: {first_few(refused)}.")
    elif missing := [id_ for id_, given in votes.items() if not given]:
        finding = unchecked(
            f"Nobody has signed off {_cases(missing)} for candidate {fingerprint}: "
            f"{first_few(missing)}."
        )
    elif votes:
        finding = Finding("pass", f"Reviewers signed off {_cases(list(votes))}.")
    else:
        finding = Finding("warn", "The suite requires sign-off, but no case is marked critical.")
    return sign_off_result(finding)


def sign_off_result(finding: Finding) -> RuleResult:
    return case_rule("sign-off", "sign_off", "each critical case", finding)


def _cases(ids: Sequence[str]) -> str:
    return counted(len(ids), "critical case")
