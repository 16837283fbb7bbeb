"""A stored run under other evaluators or rules. The result is a preview, and is never stored."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from goldtrace_evaluators.actions.agreement import agreement
from goldtrace_replay.baselines.frozen import OUTDATED
from goldtrace_replay.calibration.record import note_calibrations
from goldtrace_replay.candidates.info import CandidateInfo
from goldtrace_replay.candidates.settings import PromptCandidate
from goldtrace_replay.gate.notes import plan_notes
from goldtrace_replay.gate.plan import make_plan, repeats_for
from goldtrace_replay.gate.procedure import AttemptRequest, decide
from goldtrace_replay.gate.settings import GateSettings
from goldtrace_replay.gate.statistics import MAX_UNKNOWN_SHARE
from goldtrace_replay.gate.units import count_units
from goldtrace_replay.gate.verdicts import case_rule, is_undecided, unchecked, worst
from goldtrace_replay.progress import Progress
from goldtrace_replay.reports.wording import rule_row, verdict_word
from goldtrace_replay.running.actions import results_of
from goldtrace_replay.running.budget import Budget, unpriced_judge_notes
from goldtrace_replay.running.coverage_rules import candidate_rules, unread_expectations
from goldtrace_replay.running.pairs import refereed
from goldtrace_replay.running.scoring import OVER_BUDGET, score_stored, scorer_of
from goldtrace_replay.runs.sign_offs import check_sign_offs
from goldtrace_replay.suite import Suite
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import CaseResult, RuleResult, Run
from goldtrace_schemas.score import EvaluatorInfo
from goldtrace_schemas.wording import counted, first_few

# Any other coverage rule is about how the run was made, which no new evaluator undoes.
_DECIDED_ANEW = ("coverage", "verified", "expectations", "tool calls")

RuleFlip = tuple[RuleResult | None, RuleResult | None]


@dataclass(frozen=True)
class Rescore:
    before: Run
    after: Run  # under the stored run's id: only for showing
    rescored: list[str]

    def rule_flips(self) -> list[RuleFlip]:
        """Those whose verdict changed. None stands for a rule that is new, or is gone."""
        # Runs stored by 0.1 do not say which rules are floors, so theirs are matched in order.
        by_bound = any(rule.bound for rule in self.before.rules)
        old, new = (_by_identity(run.rules, by_bound) for run in (self.before, self.after))
        pairs = [(old.get(key), new.get(key)) for key in new | old]
        return [pair for pair in pairs if rule_word(pair[0]) != rule_word(pair[1])]

    def case_flips(self) -> list[tuple[CaseResult, CaseResult]]:
        old = {case.id: case for case in self.before.cases}
        pairs = [(old[case.id], case) for case in self.after.cases if case.id in old]
        return [(before, after) for before, after in pairs if before.status != after.status]

    def to_json(self) -> dict[str, Any]:
        """Not in a run's format, so that `runs push` refuses it."""
        summary = {"verdict", "undecided"}
        shown = {*summary, "rules", "cases", "notes", "judge_cost_usd"}
        return {
            "rescore_of": self.before.id,
            "before": self.before.model_dump(include=summary),
            "rescored": self.rescored,
            "flipped_rules": list(map(_flip_json, self.rule_flips())),
            "flipped_cases": list(map(_flip_json, self.case_flips())),
            **self.after.model_dump(mode="json", include=shown),
        }

    def headline(self) -> str:
        before, after = verdict_word(self.before), verdict_word(self.after)
        change = f"stay {after}" if before == after else f"go from {before} to {after}"
        return f"Run {self.before.id} would {change}."


def rule_word(rule: RuleResult | None) -> str:
    return rule_row(rule).verdict if rule else "no rule"


def rescore(run: Run, suite: Suite, progress: Progress) -> Rescore:
    if not (run.draws and run.dataset_cases):
        raise GoldtraceError(
            f"Run {run.id} holds no outputs to score. Give the run's id, or the file from "
            "`goldtrace runs show --json`: the JSON that `replay` prints leaves them out."
        )
    cases = run.dataset_cases
    scorer = scorer_of(suite, cases=cases)
    added = [info for name, info in scorer.info.items() if name not in run.evaluators]
    if any(info.by_default and info.idle for info in added):
        scorer = scorer_of(suite, suite.evaluators, cases)  # The run is older than that default.
    settings = suite.model_copy(update={"repeats": _repeats(run)})
    plan = make_plan(settings, scorer.info, cases, run.baseline_kind)
    changed, budget = _changed(run.evaluators, scorer.info), Budget(suite.max_cost)
    attempts = _scored_anew(run, suite, scorer.info, changed, budget, progress)
    sampler = _StoredSampler(attempts)
    kept = (
        []
        if plan.baseline == "live"
        else [attempt for attempt in attempts if attempt.arm == "baseline"]
    )
    decision = decide(refereed(plan, scorer, suite.concurrency, budget, progress), sampler, kept)
    decided = {*_DECIDED_ANEW, *(rule.name for rule in decision.rules if rule.kind == "coverage")}
    gate_rules, results = results_of(suite, scorer.info, plan, decision)
    rules = [
        *gate_rules,
        *_lacking_reruns(sampler.lacking, decision.rules),
        *(rule for rule in run.rules if rule.kind == "coverage" and rule.name not in decided),
        *_erased_cases(run),
        *_coverage_rules(run, suite),
        *unread_expectations(scorer.unchecked(cases)),
    ]
    if suite.sign_off:
        fingerprint = run.candidate.fingerprint
        rules.append(check_sign_offs(suite.sign_off, suite.base_dir, cases, fingerprint))
    note_calibrations(rules, suite, scorer.info)
    after = {
        "verdict": worst(rules),
        "undecided": is_undecided(rules),
        "rules": rules,
        "cases": results,
        "agreement": agreement(decision.attempts),
        "notes": [
            *_frozen_note(run, [name for name in changed if not scorer.info[name].pairwise]),
            *scorer.warnings,
            *scorer.notes(cases),
            *unpriced_judge_notes(suite, changed),
            *plan_notes(plan),
        ],
        "workflow_cost_usd": None,
        "judge_cost_usd": budget.judge_usd or None,
    }
    return Rescore(run, run.model_copy(update=after), changed)


def _repeats(run: Run) -> int:
    """As many as were made, whatever the new suite asks for."""
    as_run = GateSettings(
        **{key: run.suite[key] for key in run.suite.keys() & {"repeats", "statistics"}}
    )
    made = (
        attempt.index + 1
        for attempt in run.draws
        if attempt.arm == "candidate" and not attempt.rerun
    )
    stopped_early = any(rule.name == "max cost" for rule in run.rules)
    return (
        repeats_for(as_run, count_units(run.dataset_cases))
        if stopped_early
        else max(made, default=1)
    )


def _changed(old: Mapping[str, EvaluatorInfo], new: Mapping[str, EvaluatorInfo]) -> list[str]:
    """A failed format check fails the later layers, so a change to one can move every score."""
    old_formats, new_formats = (
        {info.version for info in side.values() if info.layer == "format"} for side in (old, new)
    )
    return [
        name
        for name, info in new.items()
        if old.get(name) != info or (info.layer != "format" and old_formats != new_formats)
    ]


def _scored_anew(
    run: Run,
    suite: Suite,
    evaluators: Mapping[str, EvaluatorInfo],
    changed: Sequence[str],
    budget: Budget,
    progress: Progress,
) -> list[Attempt]:
    """Evaluators that have not changed keep their scores, so that no judge is paid twice."""
    cases = {case.id: case for case in run.dataset_cases}
    stored = [attempt for attempt in run.draws if attempt.case_id in cases]
    if not changed:
        return stored
    # A frozen file keeps no model or tool calls, and its outputs are redacted.
    is_frozen = run.baseline_kind == "frozen"
    frozen = [attempt for attempt in stored if is_frozen and attempt.arm == "baseline"]
    whole = [attempt for attempt in stored if not (is_frozen and attempt.arm == "baseline")]
    formats = [name for name, info in evaluators.items() if info.layer == "format"]
    outcomes = [(AttemptRequest(cases[each.case_id], each.arm, each.index), each) for each in whole]
    scorer = scorer_of(suite, {*formats, *changed}, run.dataset_cases)
    calls = (call for attempt in whole for call in attempt.recording.tool_calls)
    scorer.study(run.dataset_cases, {call.name for call in calls if call.writes})
    if run.baseline_kind != "recorded":
        scorer.learn([attempt for attempt in stored if attempt.arm == "baseline"])
    fresh = score_stored(scorer, outcomes, suite.concurrency, budget, progress)
    scores = [
        attempt.scores if attempt else dict.fromkeys(changed, OVER_BUDGET) for attempt in fresh
    ]
    scores += [dict.fromkeys(changed, OUTDATED)] * len(frozen)
    return [
        attempt.model_copy(update={"scores": attempt.scores | new})
        for attempt, new in zip(whole + frozen, scores, strict=True)
    ]


class _StoredSampler:
    def __init__(self, attempts: Sequence[Attempt]) -> None:
        self._attempts = {
            (attempt.case_id, attempt.arm, attempt.index): attempt for attempt in attempts
        }
        self.lacking: dict[str, None] = {}  # the cases whose reruns were never made

    def __call__(self, requests: Sequence[AttemptRequest]) -> Iterator[Attempt]:
        for request in requests:
            if attempt := self._attempts.get((request.case.id, request.arm, request.number)):
                yield attempt
            elif request.rerun:
                self.lacking[request.case.id] = None


def _lacking_reruns(
    lacking: Mapping[str, None], rules: Sequence[RuleResult]
) -> Iterator[RuleResult]:
    if lacking and worst(rules) != "block":
        finding = unchecked(
            f"A replay would run {counted(len(lacking), 'case')} again "
            f"({first_few(list(lacking))}), and those runs are not stored: "
            "the verdict could be worse."
        )
        could_block = any(rule.blocking and rule.verdict == "warn" for rule in rules)
        yield case_rule("reruns", "coverage", "are stored", finding, blocking=could_block)


def _coverage_rules(run: Run, suite: Suite) -> Iterator[RuleResult]:
    """A new evaluator may ask what the run's kind of candidate could not show."""
    candidate = run.suite.get("candidate")
    if isinstance(candidate, dict) and "url" not in candidate:
        as_run = suite.model_copy(update={"candidate": PromptCandidate.model_validate(candidate)})
        yield from candidate_rules(as_run, CandidateInfo(reference=run.candidate.reference), [])


def _erased_cases(run: Run) -> Iterator[RuleResult]:
    kept = {case.id for case in run.dataset_cases}
    if erased := [case for case in run.cases if case.id not in kept]:
        finding = unchecked(
            f"{counted(len(erased), 'case')} of the run could not be scored again, having been "
            f"erased with their traces: {first_few([case.id for case in erased])}."
        )
        are_many = len(erased) > MAX_UNKNOWN_SHARE * len(run.cases)
        could_block = are_many or any(case.critical or case.status != "pass" for case in erased)
        yield case_rule("erased cases", "coverage", "none", finding, blocking=could_block)


def _frozen_note(run: Run, changed: Sequence[str]) -> Iterator[str]:
    if changed and run.baseline_kind == "frozen":
        yield (
            f"A frozen baseline keeps too little to be scored again, so {first_few(changed)} "
            "cannot be compared with it until `goldtrace baseline freeze` has run."
        )


def _by_identity(rules: Sequence[RuleResult], by_bound: bool) -> dict[tuple[Any, ...], RuleResult]:
    """Key the rules without their limits, so that one whose limit moved is still the same."""
    seen: Counter[tuple[Any, ...]] = Counter()
    identified = {}
    for rule in rules:
        identity = rule.name, rule.kind, rule.tag, by_bound and rule.bound
        seen[identity] += 1
        identified[*identity, seen[identity]] = rule
    return identified


def _flip_json(flip: RuleFlip | tuple[CaseResult, CaseResult]) -> dict[str, Any]:
    before, after = (side and side.model_dump(mode="json") for side in flip)
    return {"before": before, "after": after}
