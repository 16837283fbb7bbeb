"""A replay's result: what reports show, `runs push` sends and `rescore` starts from."""

from typing import Any, Literal

from pydantic import AwareDatetime, Field, field_validator

from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.model import Model
from goldtrace_schemas.score import Agreement, CallPair, EvaluatorInfo
from goldtrace_schemas.sharing import SharingDocument
from goldtrace_schemas.trace import Rung

RUN_FORMAT = 2

Verdict = Literal["pass", "warn", "block"]
BaselineKind = Literal["none", "recorded", "frozen", "live"]
Preference = Literal["cheapest", "fastest", "best"]


class Rate(Model):
    """A pass rate over the main pass, with the counts that it stands on."""

    passed: int
    failed: int
    unscored: int
    interval: tuple[float, float] | None = None


class Quote(Model):
    """Where an explanation holds text from a case, which is erased along with that case."""

    case_id: str
    start: int
    end: int


class Slowdown(Model):
    case_id: str
    candidate_ms: float
    baseline_ms: float


class LowScore(Model):
    """A case that pulls an evaluator's mean down, with its own mean under each version."""

    case_id: str
    candidate: float
    baseline: float | None = None


class RuleResult(Model):
    name: str
    kind: Literal["rate", "mean", "latency", "cost", "critical", "sign_off", "coverage"]
    verdict: Verdict
    blocking: bool = True
    checked: bool = True  # False when it could not be evaluated; the verdict is then never pass
    tag: str | None = None
    limit: str  # as shown, such as "≥ 90%"
    bound: Literal["floor", "drop"] | None = None  # which kind of limit a rate or mean has
    unit: Literal["rate", "score", "ms", "usd", "tokens", "cases"]
    candidate: float | None = None
    baseline: float | None = None
    candidate_rate: Rate | None = None
    baseline_rate: Rate | None = None
    difference_interval: tuple[float, float] | None = None
    explanation: str  # one plain sentence
    quotes: tuple[Quote, ...] | None = None  # in order; None in runs stored by 0.1
    slowed: list[Slowdown] = Field(default_factory=list)  # the worst, if latency missed its limit
    low: list[LowScore] = Field(default_factory=list)  # the worst, if a mean did not pass
    calibration: str | None = None  # for a judge's rule: how far it agrees with people


class CaseResult(Model):
    id: str
    status: Literal["pass", "fail", "flaky", "unscored"]
    change: Literal["worse", "better", "same", "unknown"] = "unknown"
    broken: bool = False  # failed every confirming rerun too
    critical: bool = False
    failed: list[str] = Field(default_factory=list)  # evaluator names
    reason: str | None = None
    calls: list[CallPair] = Field(default_factory=list)  # of an attempt whose actions were wrong
    slowed: Slowdown | None = None  # set for the cases that a latency rule names
    low: list[str] = Field(default_factory=list)  # the evaluators whose mean it pulls down


class VersionInfo(Model):
    """One side of the comparison."""

    reference: str  # as the suite names it
    version: str | None = None  # as the workflow names itself
    # Of its code, files and model settings; None if nothing tells it from another version.
    fingerprint: str | None = None
    # prompt, model_settings, retrieval, output_schema, evaluators, dataset
    fingerprints: dict[str, str] = Field(default_factory=dict)


class Entry(Model):
    """A run's place in a comparison of several candidates."""

    name: str  # as it was typed
    runs: list[str]  # the ids of all the comparison's runs, this one included
    prefer: Preference = "cheapest"
    fail_on: Literal["block", "warn"] = "block"


class RunListing(Model):
    id: str
    started_at: AwareDatetime
    verdict: Verdict
    undecided: bool
    dataset: str
    candidate: VersionInfo
    cases: int
    passed: int


class Run(SharingDocument):
    format: int = RUN_FORMAT
    id: str = Field(pattern=r"^[\w-]{1,64}$")
    started_at: AwareDatetime
    duration_s: float
    verdict: Verdict
    undecided: bool = False  # a blocking rule went unchecked, or a sign-off is missing
    dataset: str
    dataset_hash: str
    candidate: VersionInfo
    baseline: VersionInfo | None = None
    baseline_kind: BaselineKind = "none"
    changed: list[str] = Field(default_factory=list)  # the fingerprints that differ
    not_exercised: list[str] = Field(default_factory=list)  # answered from the recording
    rungs: dict[Rung, int] = Field(default_factory=dict)  # the candidate's tool calls, by rung
    agreement: list[Agreement] = Field(default_factory=list)  # of actions, by tool and argument
    notes: list[str] = Field(default_factory=list)
    workflow_cost_usd: float | None = None
    judge_cost_usd: float | None = None
    evaluators: dict[str, EvaluatorInfo] = Field(default_factory=dict)
    suite: dict[str, Any] = Field(default_factory=dict)  # as run, without secrets
    entry: Entry | None = None  # set if `goldtrace compare` made the run
    rules: list[RuleResult]
    cases: list[CaseResult]  # worst first
    dataset_cases: list[Case] = Field(default_factory=list)
    draws: list[Attempt] = Field(default_factory=list)  # the attempts, under their stored name

    @field_validator("format")
    @classmethod
    def _refuse_newer(cls, version: int) -> int:
        if version > RUN_FORMAT:
            raise ValueError(f"this Goldtrace reads runs up to format {RUN_FORMAT}; upgrade it")
        return version

    def listing(self) -> RunListing:
        return RunListing(
            id=self.id,
            started_at=self.started_at,
            verdict=self.verdict,
            undecided=self.undecided,
            dataset=self.dataset,
            candidate=self.candidate,
            cases=len(self.cases),
            passed=sum(case.status == "pass" for case in self.cases),
        )
