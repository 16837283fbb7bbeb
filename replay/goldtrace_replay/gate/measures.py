"""What the latency and cost rules share. Failed runs count, with what they took."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from goldtrace_replay.gate.evidence import CaseAttempts, is_known
from goldtrace_replay.gate.plan import GatePlan, GateRule
from goldtrace_replay.gate.settings import percent
from goldtrace_replay.gate.statistics import (
    EPSILON,
    MAX_UNKNOWN_SHARE,
    MIN_SCORED_SHARE,
)
from goldtrace_replay.gate.verdicts import Finding, unchecked
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.wording import amount, counted

Unit = Literal["ms", "usd", "tokens"]
Pair = tuple[float, float]  # the candidate's and the baseline's


@dataclass
class Measured:
    by_case: list[list[Pair]] = field(default_factory=list)
    case_ids: list[str] = field(default_factory=list)  # in the order of `by_case`
    unknown: int = 0
    diverged: int = 0  # the candidate's attempts left out beside a frozen or live baseline
    attempts: int = 0  # the candidate's, in all
    unrecorded: int = 0  # cases whose recording lacks this measure

    @property
    def pairs(self) -> list[Pair]:
        return [pair for pairs in self.by_case for pair in pairs]

    def shortfall(self) -> Finding | None:
        unknown, total = self.unknown, self.unknown + sum(map(len, self.by_case))
        if self.diverged > (1 - MIN_SCORED_SHARE) * self.attempts:
            unknown, total = self.diverged, self.attempts
        elif unknown <= MAX_UNKNOWN_SHARE * total + EPSILON:
            return None
        return unchecked(
            f"{unknown:,} of {counted(total, 'attempt')} could not be compared with the "
            "baseline, which is too many to decide on."
        )


def measure(
    plan: GatePlan, cases: Sequence[CaseAttempts], read: Callable[[Attempt], float | None]
) -> Measured:
    def value(attempt: Attempt | None) -> float | None:
        return read(attempt) if attempt and is_known(attempt) else None

    measured = Measured()
    recorded = plan.baseline == "recorded"
    for attempts in cases:
        if recorded and value(attempts.baseline.get(0)) is None:
            measured.unrecorded += 1
            continue
        pairs = []
        made = list(map(attempts.candidate.get, range(plan.repeats)))
        measured.attempts += len(made)
        if recorded:
            before = [attempts.baseline.get(0)] * len(made)
        elif attempts.is_frozen and attempts.baseline:
            before = list(attempts.baseline.values())
        else:
            before = list(map(attempts.baseline.get, range(plan.repeats)))
        if plan.paired:
            # Both versions leave their recordings at times, and the pass-rate rules compare that.
            measured.diverged += sum(map(_diverged, made))
            made, before = ([a for a in side if not _diverged(a)] for side in (made, before))
        for ours, theirs in zip(map(value, made), map(value, before), strict=False):
            if ours is None or theirs is None:
                measured.unknown += 1
            else:
                pairs.append((ours, theirs))
        if pairs:
            measured.by_case.append(pairs)
            measured.case_ids.append(attempts.case.id)
    return measured


def _diverged(attempt: Attempt | None) -> bool:
    return attempt is not None and attempt.status == "diverged"


def result_of(
    rule: GateRule,
    name: str,
    unit: Unit,
    measured: Measured,
    finding: Finding,
    shown: Pair | None = None,
) -> RuleResult:
    if finding.verdict != "block":
        finding = measured.shortfall() or finding
    if finding.checked and measured.unrecorded:
        left_out = f"leaving out {counted(measured.unrecorded, 'case')} with none recorded"
        finding = finding._replace(explanation=f"{finding.explanation[:-1]}, {left_out}.")
    return RuleResult(
        name=name,
        kind="latency" if unit == "ms" else "cost",
        # A default rule must not fail the job over a measure that the workflow does not report.
        blocking=rule.blocking and (rule.written or shown is not None),
        tag=rule.tag,
        limit=f"≤ +{percent(rule.limit)}",
        unit=unit,
        candidate=shown[0] if shown else None,
        baseline=shown[1] if shown else None,
        **finding.for_rule(blocking=rule.blocking)._asdict(),
    )


def conclude(plan: GatePlan, fact: str, missed: bool, p_value: Callable[[], float]) -> Finding:
    if not missed:
        return Finding("pass", f"{fact}.")
    if not plan.settings.statistics:
        return Finding("block", f"{fact}, which is over the limit.")
    if p_value() <= plan.alpha:
        return Finding("block", f"{fact}, which is over the limit beyond chance.")
    return Finding("warn", f"{fact}, which is over the limit, though chance could explain it.")


def compared(shown: Pair, unit: Unit) -> str:
    ours, theirs = shown
    change = f" ({ours / theirs - 1:+.0%})" if theirs > (1 if unit == "ms" else 0) else ""
    return f"{amount(ours, unit)} against {amount(theirs, unit)}{change}"
