"""One explanation, from a stored run to its causes."""

from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import fmean

from goldtrace_replay.explaining.bench import Bench
from goldtrace_replay.explaining.edits import Change
from goldtrace_replay.explaining.origin import change_of
from goldtrace_replay.explaining.report import Estimate, Explanation, Group, Unexplained
from goldtrace_replay.explaining.search import BASELINE, Findings, expected_calls, find_causes
from goldtrace_replay.explaining.symptoms import broken_cases
from goldtrace_replay.progress import Progress
from goldtrace_replay.reports.wording import sets_variables
from goldtrace_replay.running.context import RunContext
from goldtrace_replay.running.runner import prepare
from goldtrace_replay.running.trials import tools_for_replay
from goldtrace_replay.runs.run_push import find_run
from goldtrace_replay.runs.run_store import list_runs
from goldtrace_replay.suite import Suite, load_suite
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Run
from goldtrace_schemas.wording import counted, first_few, one_line

_RECENT_RUNS = 50


def run_to_explain(reference: str | None) -> Run:
    """Find the run that is named, or else the latest that did not pass."""
    if reference is None:
        if not (runs := list_runs(_RECENT_RUNS)):
            raise GoldtraceError("There is no run to explain. `goldtrace replay` makes one.")
        reference = next((run for run in runs if run.verdict != "pass"), runs[0]).id
    run = find_run(reference)
    if run.verdict == "pass":
        raise GoldtraceError(f"Run {run.id} passed, so there is nothing to explain.")
    if sets_variables(run):
        raise GoldtraceError(
            f"Run {run.id} is of `{run.candidate.reference}`, and `explain` cannot try versions "
            "with other variables. `goldtrace runs diff` shows what differs between two runs."
        )
    return run


def explain(
    run: Run,
    suite_path: Path,
    overrides: dict[str, object],
    *,
    since: str | None = None,
    dry_run: bool = False,
    progress: Progress | None = None,
) -> Explanation:
    """Search for the causes, or with `dry_run` only estimate the search. Nothing is stored."""
    context = RunContext(_suite_as_run(run, suite_path, overrides), progress, resume=False)
    suite, budget = context.suite, context.budget
    plan, baseline = prepare(context)
    checks = [name for name in plan.checks if name in run.evaluators]
    symptoms = broken_cases(run.draws, checks, {rule.name for rule in run.rules if rule.low})
    rare = [case.id for case in run.cases if case.change == "worse" and case.id not in symptoms]
    notes = [
        f"Left out: {counted(len(rare), 'case')} that got worse but passed most attempts "
        f"({first_few(rare)})."
    ] * bool(rare)
    if not symptoms:
        return Explanation(run.id, notes=notes)
    cases = [case for case in plan.cases if case.id in symptoms]
    present = {case.id for case in cases}
    gone = {case_id: Unexplained("gone") for case_id in symptoms if case_id not in present}
    if not cases:
        return Explanation(run.id, unexplained=gone, notes=notes)
    with ExitStack() as stack:
        change = change_of(run, suite, suite_path, cases, since, stack)
        estimate = _estimate(run, suite, change, present)
        answer = Explanation(run.id, estimate, notes=change.notes + notes)
        if any(run.evaluators.get(name) != info for name, info in context.scorer.info.items()):
            answer.notes.append("The evaluators have changed since the run; today's were used.")
        if dry_run:
            return answer
        if not (change.edits or change.is_exact):  # Reruns could not show that this is drift.
            answer.unexplained = dict.fromkeys(symptoms, Unexplained("no_edits")) | gone
            return answer
        context.progress.say(str(answer.estimate))
        context.ladder = tools_for_replay(suite, baseline, plan.cases).ladder(baseline)
        theirs = baseline.attempts or [each for each in run.draws if each.arm == "baseline"]
        bench = stack.enter_context(closing(Bench(context, change, plan, symptoms, theirs)))
        _require_both_ends(bench, change)
        order = [case_id for case_id in symptoms if case_id in present]
        findings = find_causes(len(change.edits), order, bench.trial)
    answer.causes = _groups(findings, change, [case.id for case in cases])
    for case_id, reason in findings.unexplained.items():
        obstacle = one_line(bench.obstacles.get(case_id, ""), 300) if reason == "cannot_run" else ""
        is_doubtful = reason == "drift" and not change.is_exact
        answer.unexplained[case_id] = Unexplained("older" if is_doubtful else reason, obstacle)
    answer.unexplained |= gone
    answer.calls = bench.calls
    answer.cost_usd = None if budget.unpriced else budget.spent
    if budget.unpriced and budget.limit:
        answer.notes.append("The price of some calls is unknown, so max_cost could not count them.")
    return answer


def _suite_as_run(run: Run, path: Path, overrides: dict[str, object]) -> Suite:
    """Take today's suite, with the run's own versions and dataset, which options may have set."""
    keys = {"baseline": "recorded"} | {
        key: run.suite[key] for key in ("candidate", "baseline", "dataset") if key in run.suite
    }
    for key in keys.keys() & {"baseline", "dataset"}:
        # An override's path starts from the working directory, and a stored one from the suite.
        if isinstance(keys[key], str) and (file := path.absolute().parent / keys[key]).is_file():
            keys[key] = str(file)
    return load_suite(path, keys | overrides)


def _estimate(run: Run, suite: Suite, change: Change, case_ids: set[str]) -> Estimate:
    calls = expected_calls(len(change.edits), len(case_ids))
    costs = [
        each.recording.cost_usd + sum(score.cost_usd or 0 for score in each.scores.values())
        for each in run.draws
        if each.arm == "candidate" and each.case_id in case_ids
        if each.recording.cost_usd is not None
    ]
    cost = calls * fmean(costs) if costs else None
    return Estimate(len(case_ids), len(change.edits), change.since, calls, cost, suite.max_cost)


def _require_both_ends(bench: Bench, change: Change) -> None:
    everything = frozenset(range(len(change.edits)))
    if not bench.loads(everything):
        raise GoldtraceError(f"The candidate does not load now. {bench.problems[everything]}")
    if not bench.loads(BASELINE):
        raise GoldtraceError(
            f"The baseline ({change.since}) does not load. {bench.problems[BASELINE]} "
            "If another commit worked, name it with --since REF."
        )


def _groups(findings: Findings, change: Change, order: Sequence[str]) -> list[Group]:
    groups = [
        Group(
            [change.edits[place] for place in sorted(cause.edits)],
            [change.edits[place] for place in sorted(cause.needs)],
            list(filter(set(cause.cases).__contains__, order)),
        )
        for cause in findings.causes
    ]
    return sorted(groups, key=lambda group: -len(group.cases))
