"""What one run of the gate will check: the suite's rules, with the defaults filled in."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from goldtrace_evaluators.actions.approved import approved_calls
from goldtrace_replay.gate.evidence import CaseAttempts
from goldtrace_replay.gate.settings import MEASURES, GateSettings, RuleSettings
from goldtrace_replay.gate.statistics import EPSILON
from goldtrace_replay.gate.units import count_units
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import BaselineKind
from goldtrace_schemas.score import EvaluatorInfo
from goldtrace_schemas.wording import suggest

MIN_PAIRS = 100
QUALITY_FLOOR = 0.90
NO_PASS_RATE = (
    "It gives a number, so it has no pass rate. Limit its mean with `min_mean` or "
    "`max_mean_drop`, or give the evaluator a `threshold`."
)
NO_MEAN = (
    "It passes or fails each case, so it has no mean. Limit its pass rate with `min` or "
    "`max_drop`, or take away the evaluator's `threshold`."
)

# Adds the scores that need both versions' outputs to the attempts of the main pass.
Referee = Callable[[Sequence[CaseAttempts]], None]

_ACTIONS = ("actions", "next_step")
_FORMAT_FLOOR = 0.99
_LATENCY_RISE = 0.20
_COST_RISE = 0.30


@dataclass(frozen=True)
class GateRule:
    name: str  # an evaluator's, or latency or cost
    kind: Literal["floor", "drop", "mean_floor", "mean_drop", "latency", "cost"]
    limit: float
    tag: str | None = None
    blocking: bool = True
    written: bool = True  # False for a default
    on_actions: bool = False  # the default rule of an evaluator of what the workflow did
    writes: bool | None = None  # covers only the cases that expect a write, or only the others
    waived_floor: float | None = None  # the default floor that this rule stands in for

    @property
    def is_rate(self) -> bool:
        return self.kind in ("floor", "drop")

    @property
    def is_mean(self) -> bool:
        return self.kind in ("mean_floor", "mean_drop")

    @property
    def on_evaluator(self) -> bool:
        return self.is_rate or self.is_mean

    def covers(self, case: Case) -> bool:
        if self.writes is not None and self.writes != _expects_a_write(case):
            return False
        return self.tag is None or self.tag in case.tags

    def respecting(self, baseline_rate: float | None) -> "GateRule":
        """Give the rule beside a frozen or live baseline: a default asks no more than it did."""
        if self.written or self.kind != "floor" or baseline_rate is None:
            return self
        if baseline_rate >= self.limit - EPSILON:
            return self
        return replace(self, kind="drop", limit=0, waived_floor=self.limit)


def _expects_a_write(case: Case) -> bool:
    return bool(approved_calls(case))


@dataclass(frozen=True)
class GatePlan:
    settings: GateSettings
    cases: Sequence[Case]
    baseline: BaselineKind
    rules: Sequence[GateRule]
    repeats: int
    referee: Referee | None = None  # set where the suite has a pairwise judge

    @cached_property
    def checks(self) -> list[str]:
        """The evaluators' names."""
        return list(dict.fromkeys(rule.name for rule in self.rules if rule.on_evaluator))

    @property
    def paired(self) -> bool:
        """Recordings were selected for passing, so a paired test against them would be biased."""
        return self.baseline in ("live", "frozen")

    @cached_property
    def alpha(self) -> float:
        tests = sum(
            2
            if rule.kind == "latency" or rule.is_mean or (rule.kind == "floor" and self.paired)
            else 1
            for rule in self.rules
            if rule.blocking
        )
        return 0.05 / max(tests, 10)

    @property
    def rise_alpha(self) -> float:
        """The level for a rise in failures, which is tested in several ways at several depths."""
        return self.alpha / 50


def repeats_for(settings: GateSettings, units: int) -> int:
    return settings.repeats or (math.ceil(MIN_PAIRS / units) if settings.statistics else 1)


def make_plan(
    settings: GateSettings,
    evaluators: Mapping[str, EvaluatorInfo],
    cases: Sequence[Case],
    baseline: BaselineKind,
) -> GatePlan:
    """Raises before anything has run if a rule could never be evaluated."""
    pairwise = [name for name, info in evaluators.items() if info.pairwise]
    if pairwise and baseline == "none":
        raise _no_baseline(f"evaluators.{pairwise[0]}")
    # Unless the baseline runs too, its latency was measured on another machine.
    latency_blocks = baseline == "live" or not settings.statistics
    defaults = [default_rule(name, info, baseline) for name, info in evaluators.items()]
    if not settings.gate:
        if all(info.idle for info in evaluators.values()):
            raise GoldtraceError(
                "This suite checks nothing, so it could never pass. Add an evaluator, such as "
                "`evaluators: {golden: {type: equals}}`."
            )
        rules = defaults
        if baseline != "none":
            rules += [
                GateRule(
                    "latency", "latency", _LATENCY_RISE, blocking=latency_blocks, written=False
                ),
                GateRule("cost", "cost", _COST_RISE, written=False),
            ]
    else:
        rules = [
            rule
            for name, written in settings.gate.items()
            for each in written
            for rule in _written_rules(name, each, latency_blocks)
        ]
        for rule in rules:
            _require_checkable(rule, evaluators, cases, baseline)
        gated = {rule.name for rule in rules if rule.tag is None}
        rules += [
            replace(rule, blocking=rule.on_actions) for rule in defaults if rule.name not in gated
        ]
    return GatePlan(settings, cases, baseline, rules, repeats_for(settings, count_units(cases)))


def default_rule(name: str, info: EvaluatorInfo, baseline: BaselineKind) -> GateRule:
    if info.numeric:
        return GateRule(name, "mean_drop", 0, written=False)
    if info.layer == "judge" and baseline != "none":
        return GateRule(name, "drop", 0, written=False)
    floor = _FORMAT_FLOOR if info.layer == "format" else QUALITY_FLOOR
    return GateRule(name, "floor", floor, written=False, on_actions=info.type in _ACTIONS)


def _written_rules(name: str, written: RuleSettings, latency_blocks: bool) -> Iterator[GateRule]:
    blocking = written.blocking
    if blocking is None:
        blocking = name != "latency" or latency_blocks
    if written.min is not None:
        yield GateRule(name, "floor", written.min, written.tag, blocking)
    if written.max_drop is not None:
        yield GateRule(name, "drop", written.max_drop, written.tag, blocking)
    if written.min_mean is not None:
        yield GateRule(name, "mean_floor", written.min_mean, written.tag, blocking)
    if written.max_mean_drop is not None:
        yield GateRule(name, "mean_drop", written.max_mean_drop, written.tag, blocking)
    if written.max_increase is not None:
        kind: Literal["latency", "cost"] = "latency" if name == "latency" else "cost"
        yield GateRule(name, kind, written.max_increase, written.tag, blocking)


def _require_checkable(
    rule: GateRule,
    evaluators: Mapping[str, EvaluatorInfo],
    cases: Sequence[Case],
    baseline: BaselineKind,
) -> None:
    if rule.on_evaluator and rule.name not in evaluators:
        hint = suggest(rule.name, [*evaluators, *MEASURES])
        raise GoldtraceError(f"gate.{rule.name}: the suite has no evaluator of that name. {hint}")
    if rule.is_rate and rule.limit and evaluators[rule.name].numeric:
        raise GoldtraceError(f"gate.{rule.name}: {NO_PASS_RATE}")
    if rule.is_mean and not (
        evaluators[rule.name].numeric or evaluators[rule.name].type == "python"
    ):
        raise GoldtraceError(f"gate.{rule.name}: {NO_MEAN}")
    if rule.tag and not any(map(rule.covers, cases)):
        hint = suggest(rule.tag, {tag for case in cases for tag in case.tags})
        raise GoldtraceError(f"gate.{rule.name}: no case has the tag {rule.tag!r}. {hint}")
    if rule.kind not in ("floor", "mean_floor") and baseline == "none":
        raise _no_baseline(f"gate.{rule.name}", " A floor such as {min: 90%} needs no baseline.")


def _no_baseline(key: str, hint: str = "") -> GoldtraceError:
    return GoldtraceError(
        f"{key} compares with a baseline, and there is none: the suite says `none`, "
        "or these cases have no recorded outputs. "
        "Run `goldtrace baseline freeze` and set `baseline:` to the file that it writes, or "
        f"name a version to run beside the candidate, such as `baseline: git:main`.{hint}"
    )
