"""What a reader should know about the gate's reach."""

from goldtrace_replay.gate.plan import GatePlan
from goldtrace_replay.gate.settings import percent
from goldtrace_schemas.wording import counted

_SMALL_SUITE = 100


def plan_notes(plan: GatePlan) -> list[str]:
    notes = []
    if ungated := [
        rule.name
        for rule in plan.rules
        if rule.on_evaluator and not rule.blocking and not rule.written
    ]:
        notes.append(
            f"The gate has no rule over all cases for {', '.join(ungated)}, "
            "so the default applies as a warning."
        )
    if plan.baseline == "recorded" and plan.settings.statistics:
        allowance = plan.settings.recorded_allowance
        if any(
            rule.kind in ("drop", "mean_drop") and rule.limit < allowance for rule in plan.rules
        ):
            notes.append(
                f"Recorded outputs were chosen for being right, so a drop of up to "
                f"{percent(allowance)} below them is allowed and goes unnoticed. "
                "`goldtrace baseline freeze` gives a stricter comparison."
            )
    if (count := len(plan.cases)) < _SMALL_SUITE:
        unseen = 1 - 0.05 ** (1 / count)
        notes.append(
            f"With {counted(count, 'case')}, a fault that affects up to {unseen:.0%} of inputs "
            "can go unseen, as can a small rise in hallucination or in the slowest runs."
        )
    return notes
