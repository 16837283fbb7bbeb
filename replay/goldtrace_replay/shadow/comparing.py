"""One production trace: scored, replayed, and compared with what the candidate made of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from goldtrace_curation.turns import why_unplayable
from goldtrace_evaluators.checks.actions import ActionsSettings
from goldtrace_evaluators.checks.golden import EqualsSettings
from goldtrace_evaluators.scorer import Scorer
from goldtrace_replay.candidates.settings import PromptCandidate
from goldtrace_replay.gate.evidence import COMPLETED, UNKNOWN_STATUSES, mark, value_of
from goldtrace_replay.gate.procedure import AttemptRequest
from goldtrace_replay.running.conversations import Plays
from goldtrace_replay.running.sampler import FAULT_RETRIES, score_outcome
from goldtrace_replay.running.scoring import actions_name, scorer_of
from goldtrace_replay.shadow.candidate import ShadowCandidate
from goldtrace_replay.suite import Suite
from goldtrace_replay.traffic import as_case
from goldtrace_schemas.attempt import Attempt, Outcome, outcome_of
from goldtrace_schemas.canonical import canonical_json
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import Score, ScoreStatus
from goldtrace_schemas.trace import Recording, Trace

WHOLE_OUTPUT = "output"

Skip = Literal["incomplete", "not_recorded", "own_traffic", "diverged", "fault", "deleted"]
SKIP_REASONS: dict[Skip, str] = {
    "incomplete": "some of its spans have not arrived",
    "not_recorded": "too little of it was recorded",
    "own_traffic": "the candidate itself served it, in a canary",
    "diverged": "the candidate made a tool call that the recording lacks",
    "fault": "it could not be run",
    "deleted": "it was deleted before its turn",
}


@dataclass
class Compared:
    trace_id: str
    production: Attempt | None = None
    candidate: Attempt | None = None  # only if it says something of the candidate's quality
    agreement: dict[str, Score] = field(default_factory=dict)
    skip: Skip | None = None
    skip_detail: str | None = None  # may quote users' content
    attempts: list[Recording] = field(default_factory=list)
    checked_in: str | None = None  # the canary that served the trace, if a check scored it

    @property
    def failed_checks(self) -> dict[str, Score]:
        """Production's."""
        scores = self.production.scores if self.production else {}
        return {name: score for name, score in scores.items() if score.status == "fail"}

    def problem(self) -> tuple[str, str | None] | None:
        """Why a person should look: a phrase free of users' content, and the details."""
        for name, score in self.failed_checks.items():
            return f"{name} fails in production", score.reason
        if self.skip == "diverged":
            return "The shadowed candidate diverged", self.skip_detail
        if self.production is None or self.candidate is None:
            return None
        if mark(self.candidate, COMPLETED) == "fail" and self.production.status == "ok":
            return "The shadowed candidate failed", self.candidate.recording.error
        for name, score in self.agreement.items():
            if score.status == "fail":
                return f"{name} differs in shadow", score.reason
        for name, score in self.candidate.scores.items():
            if score.status == "fail":
                return f"{name} fails in shadow", score.reason
        return None


class Comparer:
    """Thread-safe."""

    def __init__(self, suite: Suite) -> None:
        self.evaluators = info = scorer_of(suite).info
        # A shadow counts passes and failures, and a number is neither.
        self.checks = [n for n in info if not (info[n].needs_expected or info[n].numeric)]
        self._scorer = scorer_of(suite, self.checks)
        golden = {
            name: each
            for name, each in suite.evaluators.items()
            if isinstance(each, EqualsSettings)
        }
        # Apart from the others, so that an output which both sides get wrong still agrees.
        self._golden = Scorer(
            golden or {WHOLE_OUTPUT: EqualsSettings(type="equals")}, suite.base_dir
        )
        self._acting = _with_actions_only(suite)
        self.agreements = [*self._golden.info, *self._acting.evaluators]

    def compare(
        self, trace: Trace, earlier: Sequence[Trace], candidate: ShadowCandidate | None
    ) -> Compared:
        """Production is scored even where no replay is possible."""
        case = as_case(trace, earlier)
        result = Compared(case.id)
        if _is_scorable(trace):
            request = AttemptRequest(case, "baseline", 0)
            result.production = score_outcome(self._scorer, request, outcome_of(trace.recording()))
            if any(each.status in ("pass", "fail") for each in result.production.scores.values()):
                result.checked_in = trace.rollout.canary if trace.rollout else None
        if result.production is None or (candidate and not trace.replayable):
            result.skip = "not_recorded" if trace.complete else "incomplete"
            result.skip_detail = trace.not_replayable_reason
        elif candidate and (because := why_unplayable(earlier)):
            result.skip, result.skip_detail = "not_recorded", f"{because.capitalize()}."
        elif candidate and candidate.served(trace):
            result.skip = "own_traffic"
        elif candidate:
            self._replay(case, trace, candidate, result)
        return result

    def _replay(
        self, case: Case, trace: Trace, candidate: ShadowCandidate, result: Compared
    ) -> None:
        for _ in range(1 + FAULT_RETRIES):
            plays = Plays({"candidate": candidate.executor}, [])
            outcome = plays.submit(AttemptRequest(case, "candidate", 0)).result()
            result.attempts += [*plays.unscored, outcome.recording]
            if outcome.status != "fault":
                break
        if candidate.served(trace):  # an adapter or an endpoint tells its version only by running
            result.skip = "own_traffic"
            return
        actions = self._actions(case, outcome) if trace.error is None else {}
        # A wrong write often leads to a miss, which must not hide it.
        if outcome.status in UNKNOWN_STATUSES and not actions:
            result.skip = "fault" if outcome.status == "fault" else "diverged"
            result.skip_detail = outcome.recording.error
            return
        result.candidate = score_outcome(
            self._scorer, AttemptRequest(case, "candidate", 0), outcome
        )
        result.agreement = actions
        if trace.error is None and outcome.status not in UNKNOWN_STATUSES:
            result.agreement |= self._agreement(case, trace, outcome.recording)

    def _actions(self, case: Case, outcome: Outcome) -> dict[str, Score]:
        """Production's writes stand as the approved ones. With no write, there is no score."""
        if not self._acting.evaluators:
            return {}
        scorer = scorer_of(self._acting, cases=[case])
        scores = score_outcome(scorer, AttemptRequest(case, "candidate", 0), outcome).scores
        return {name: score for name, score in scores.items() if score.calls}

    def _agreement(self, case: Case, theirs: Recording, ours: Recording) -> dict[str, Score]:
        """Production's output stands as the expected one."""
        if ours.error is not None:
            return dict.fromkeys(self.agreements, Score(status="fail", reason=ours.error))
        scores, mirrored = self._against(case, theirs, ours), self._against(case, ours, theirs)
        identical = canonical_json(ours.output) == canonical_json(theirs.output)
        for name, score in scores.items():
            if score.status != "skipped" and identical:
                scores[name] = Score(status="pass")
            elif score.status == "skipped" and mirrored[name].status != "skipped":
                scores[name] = Score(status="fail", reason="only the candidate's output has it")
        return scores

    def _against(self, case: Case, expected: Recording, actual: Recording) -> dict[str, Score]:
        expecting = case.model_copy(update={"expected": expected.output})
        return self._golden.score(expecting, Trace(input=case.input, output=actual.output))


def _with_actions_only(suite: Suite) -> Suite:
    """Keep the suite's rules for actions, or the default ones. No judge is asked about prose."""
    own = {
        name: each.model_copy(update={"model": None})
        for name, each in suite.evaluators.items()
        if isinstance(each, ActionsSettings)
    }
    runs_tools = suite.has_candidate and not isinstance(suite.entry_point, PromptCandidate)
    chosen = own or {actions_name(suite): ActionsSettings(type="actions")}
    return suite.model_copy(update={"evaluators": chosen if runs_tools else {}})


def marks_of(attempt: Attempt | None, checks: list[str]) -> dict[str, ScoreStatus]:
    decided = [check for check in checks if value_of(attempt, check) is None]
    return {check: mark(attempt, check) for check in (COMPLETED, *decided)} if attempt else {}


def _is_scorable(trace: Trace) -> bool:
    """An output that was never captured would fail every check, through no fault of the app's."""
    if trace.replayable:
        return True
    has_result = trace.output is not None or trace.error is not None
    return trace.complete and trace.input is not None and has_result
