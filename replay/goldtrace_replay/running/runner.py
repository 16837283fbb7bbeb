"""One replay, from a suite to a stored run."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime

from goldtrace_evaluators.actions.agreement import agreement
from goldtrace_replay.baselines import kinds
from goldtrace_replay.baselines.frozen import read_frozen, with_recordings
from goldtrace_replay.baselines.kinds import Baseline
from goldtrace_replay.baselines.tools import count_rungs
from goldtrace_replay.calibration.record import note_calibrations
from goldtrace_replay.candidates.fingerprints import changed_parts
from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_replay.candidates.settings import CandidateSpec
from goldtrace_replay.gate.notes import plan_notes
from goldtrace_replay.gate.plan import GatePlan, make_plan
from goldtrace_replay.gate.procedure import AttemptRequest, Decision, decide
from goldtrace_replay.gate.verdicts import is_undecided, worst
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.actions import action_notes, results_of
from goldtrace_replay.running.budget import unpriced_judge_notes
from goldtrace_replay.running.chunks import scored_as_text
from goldtrace_replay.running.context import RunContext, Workload
from goldtrace_replay.running.coverage_rules import (
    candidate_rules,
    degraded_baseline,
    stopped_early,
    unread_expectations,
)
from goldtrace_replay.running.pairs import refereed
from goldtrace_replay.running.steps import left_unchecked
from goldtrace_replay.running.tool_rules import (
    changed_data_notes,
    not_exercised,
    reworded_rule,
    unchecked_tools,
)
from goldtrace_replay.running.trials import TriedTools, tools_for_replay
from goldtrace_replay.runs.run_store import save_run
from goldtrace_replay.runs.sign_offs import check_sign_offs
from goldtrace_replay.suite import Suite
from goldtrace_schemas.attempt import Arm, Outcome
from goldtrace_schemas.case import Case
from goldtrace_schemas.run import BaselineKind, Run

_WORKFLOW_PARTS = ("prompt", "model_settings", "retrieval", "output_schema")


def replay(suite: Suite, *, resume: bool = False, progress: Progress | None = None) -> Run:
    context = RunContext(suite, progress, resume=resume)
    suite = context.suite
    plan, baseline = prepare(context)
    recorded = _recorded(plan)
    tried = tools_for_replay(suite, baseline, plan.cases)
    context.ladder = tried.ladder(baseline)
    with context.sampler(_versions(suite), plan.cases) as sampler:
        context.scorer.learn(baseline.attempts)
        reruns = ", and reruns of any that fail" if suite.statistics else ""
        context.announce(_workload(context, plan), reruns)
        if baseline.may_hold_chunks:
            baseline.attempts = scored_as_text(baseline.attempts, plan.cases, sampler.score)
        decision = decide(plan, sampler, baseline.attempts + sampler.score(recorded))
        described = {arm: sampler.described(arm) for arm in sampler.executors}
    run = assemble(context, plan, decision, baseline, described, tried)
    save_run(run)
    if not context.budget.exhausted:
        context.remove_journals()
    return run


def dry_run(suite: Suite) -> Workload:
    """Checks all that can be checked without running a case, and says what a replay would do."""
    context = RunContext(suite, None, resume=False)
    plan, _ = prepare(context)
    with context.executors(_versions(context.suite), plan.cases):
        return _workload(context, plan)


def prepare(context: RunContext) -> tuple[GatePlan, Baseline]:
    """Plan the gate and read the baseline, before anything runs."""
    kind, baseline, cases = _choose_baseline(context)
    suite, scorer = context.suite, context.scorer
    plan = make_plan(suite, scorer.info, cases, kind)
    return refereed(plan, scorer, suite.concurrency, context.budget, context.progress), baseline


def _versions(suite: Suite) -> dict[Arm, CandidateSpec]:
    if suite.live_baseline:
        return {"candidate": suite.candidate, "baseline": suite.live_baseline}
    return {"candidate": suite.candidate}


def _recorded(plan: GatePlan) -> list[tuple[AttemptRequest, Outcome]]:
    return kinds.recorded_outcomes(plan.cases) if plan.baseline == "recorded" else []


def _workload(context: RunContext, plan: GatePlan) -> Workload:
    recorded = [request.case for request, _ in _recorded(plan)]
    return context.workload(plan.repeats, len(_versions(context.suite)), recorded)


def _choose_baseline(context: RunContext) -> tuple[BaselineKind, Baseline, Sequence[Case]]:
    """Also gives the cases, with any tool results that were frozen for them."""
    suite, dataset, evaluators = context.suite, context.dataset, context.scorer.info
    if suite.live_baseline:
        return "live", Baseline(), dataset.cases
    if reference := suite.frozen_file:
        frozen = read_frozen(suite.base_dir / reference)
        baseline = kinds.frozen_baseline(frozen, reference, dataset, evaluators)
        baseline.may_hold_chunks = frozen.format == 1
        return "frozen", baseline, with_recordings(dataset.cases, frozen.recordings)
    has_outputs = any(case.recorded and case.recorded.has_outcome for case in dataset.cases)
    if suite.baseline == "recorded" and has_outputs:
        return "recorded", kinds.recorded_baseline(dataset, evaluators), dataset.cases
    return "none", Baseline(sources=kinds.recorded_sources(dataset.cases)), dataset.cases


def assemble(
    context: RunContext,
    plan: GatePlan,
    decision: Decision,
    baseline: Baseline,
    described: Mapping[Arm, CandidateInfo],
    tried: TriedTools,
) -> Run:
    """Make the run from the gate's decision, adding the rules that no score shows."""
    suite, dataset, scorer, budget = context.suite, context.dataset, context.scorer, context.budget
    attempts = decision.attempts
    ours = [attempt for attempt in attempts if attempt.arm == "candidate"]
    if plan.baseline == "live":
        theirs = [attempt for attempt in attempts if attempt.arm == "baseline"]
        baseline = kinds.live_baseline(described["baseline"], theirs, dataset, scorer.info)
        baseline.coverage_rules += degraded_baseline(described["baseline"], theirs)
    own = described["candidate"]
    candidate = kinds.version_of(own, ours, dataset, scorer.info)
    changed = changed_parts(candidate, baseline.version) if baseline.version else []
    decided, cases = results_of(suite, scorer.info, plan, decision)
    rules = [
        *decided,
        *baseline.coverage_rules,
        *unchecked_tools(ours, own.steps, baseline.sources, tried.differing, suite.tools),
        *reworded_rule(ours, baseline.tools.reworded if baseline.tools else None),
        *candidate_rules(suite, own, ours),
        *unread_expectations([*left_unchecked(dataset), *scorer.unchecked(dataset.cases)]),
        *stopped_early(budget),
    ]
    if suite.sign_off:
        rules.append(
            check_sign_offs(suite.sign_off, suite.base_dir, dataset.cases, candidate.fingerprint)
        )
    note_calibrations(rules, suite, scorer.info)
    notes = [
        *_change_notes(changed),
        *dataset.notes,
        *baseline.notes,
        *tried.notes,
        *changed_data_notes(ours, dataset.cases, baseline.sources),
        *scorer.warnings,
        *action_notes(suite, dataset.cases, ours),
        *scorer.notes(dataset.cases),
        *(note for description in described.values() for note in description.notes),
        *_price_notes(context),
        *plan_notes(plan),
    ]
    return Run(
        id=context.run_id,
        started_at=context.started_at,
        duration_s=(datetime.now(UTC) - context.started_at).total_seconds(),
        verdict=worst(rules),
        undecided=is_undecided(rules),
        dataset=dataset.label,
        dataset_hash=dataset.hash,
        candidate=candidate,
        baseline=baseline.version,
        baseline_kind=plan.baseline,
        changed=changed,
        not_exercised=not_exercised(ours),
        agreement=agreement(attempts),
        rungs=count_rungs(ours),
        notes=list(dict.fromkeys(notes)),
        workflow_cost_usd=None if budget.unpriced else budget.workflow_usd,
        judge_cost_usd=budget.judge_usd or None,
        evaluators=scorer.info,
        # A value in `env` may hold a password, and runs are shared.
        suite=suite.model_dump(mode="json", exclude_defaults=True, exclude={"env"}),
        rules=rules,
        cases=cases,
        dataset_cases=dataset.cases,
        draws=attempts,
    )


def _price_notes(context: RunContext) -> Iterator[str]:
    if context.budget.limit is None:
        return
    if context.budget.unpriced:
        yield "The workflow's price is unknown for some runs, which max_cost could not count."
    yield from unpriced_judge_notes(context.suite, context.scorer.info)


def _change_notes(changed: Sequence[str]) -> Iterator[str]:
    parts = [part.replace("_", " ") for part in changed if part in _WORKFLOW_PARTS]
    if len(parts) > 1:
        yield (
            f"Warning: {', '.join(parts[:-1])} and {parts[-1]} changed at once, so a difference "
            "cannot be traced to one of them."
        )
