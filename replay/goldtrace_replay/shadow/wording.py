"""A shadow's comparison in words."""

from collections.abc import Iterator

from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_replay.running.budget import Budget
from goldtrace_replay.running.coverage_rules import candidate_rules
from goldtrace_replay.shadow.comparing import WHOLE_OUTPUT, Comparer
from goldtrace_replay.shadow.tally import Summary
from goldtrace_replay.suite import Suite
from goldtrace_schemas.run import Rate
from goldtrace_schemas.wording import amount, counted, first_few

_STOPS = {
    "max_cost": "It stopped at its cost limit: raise --max-cost to carry on.",
    "unpriced": (
        "It stopped because the cost limit cannot be kept without a price. Set GOLDTRACE_PRICES, "
        "or bound the shadow with --limit or --once."
    ),
}


def pass_rate(rate: Rate) -> float | None:
    scored = rate.passed + rate.failed
    return rate.passed / scored if scored else None


def headline(summary: Summary) -> str:
    traces = f"{counted(summary.traces, 'trace')} of {summary.workflow}"
    done = f"Compared {summary.candidate} on {traces}" if summary.candidate else f"Scored {traces}"
    skipped = sum(each.count for each in summary.skipped)
    return (
        f"{done}; {skipped:,} skipped, {summary.flagged:,} flagged for review, "
        f"{amount(summary.spent_usd, 'usd')} spent."
    )


def status_line(summary: Summary) -> str:
    def share(rate: Rate) -> str:
        return amount(pass_rate(rate), "rate")

    parts = [f"{name} agrees {share(rate)}" for name, rate in summary.agreement.items()]
    for check in summary.checks:
        rates = filter(None, (check.production, check.candidate))
        parts.append(f"{check.name} {' → '.join(map(share, rates))}")
    return f"{headline(summary)} {' · '.join(parts)}"


def notes_of(
    summary: Summary,
    suite: Suite,
    comparer: Comparer,
    candidate: CandidateInfo | None,
    budget: Budget,
) -> Iterator[str]:
    if summary.sample_rate < 1:
        yield f"It samples {summary.sample_rate * 100:g}% of traces, and does not count the others."
    used = {*comparer.checks, *summary.agreement}
    if unused := [name for name in comparer.evaluators if name not in used]:
        yield f"Left out, as live traffic has no expected answer: {first_few(unused, 10)}."
    if WHOLE_OUTPUT in summary.agreement and WHOLE_OUTPUT not in comparer.evaluators:
        yield "Whole outputs were compared. An `equals` evaluator's `path` picks what matters."
    if candidate:
        if answered := [name for name, step in candidate.steps.items() if step.policy != "live"]:
            yield f"Not exercised (answered from the recording or a stub): {', '.join(answered)}."
        yield from candidate.notes
        if any(each.reason == "fault" for each in summary.skipped):  # which tells of the refusal
            candidate = candidate.model_copy(update={"refused": []})
        yield from (rule.explanation for rule in candidate_rules(suite, candidate, []))
    if budget.unpriced:
        yield "A model's price or usage is unknown, so the amount spent leaves it out."
    if summary.stopped in _STOPS:
        yield _STOPS[summary.stopped]
