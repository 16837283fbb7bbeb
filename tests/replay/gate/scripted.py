"""Runs the real gate on attempts that a test scripts."""

from dataclasses import dataclass

from goldtrace_replay.gate.cases import case_results
from goldtrace_replay.gate.depth import frozen_depth
from goldtrace_replay.gate.plan import make_plan
from goldtrace_replay.gate.procedure import AttemptRequest, decide, main_pass
from goldtrace_replay.gate.settings import GateSettings
from goldtrace_replay.gate.verdicts import exit_code, worst
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.score import EvaluatorInfo, Score
from goldtrace_schemas.trace import Recording, Usage

LAYERS = {
    "schema": "format",
    "score": "rules",
    "golden": "golden",
    "judge": "judge",
    "actions": "golden",
    "number": "rules",
}


def cases(count, critical=(), tags=None):
    return [
        Case(id=f"c{n}", input=n, critical=n in critical, tags=(tags or {}).get(n, []))
        for n in range(count)
    ]


def fine(number, index):
    """A script takes a case's number and an attempt's index, and says what does not pass."""
    return {}


def failing(numbers, check="golden"):
    return lambda number, index: {check: "fail"} if number in numbers else {}


def _attempt(request, script, checks):
    given = script(request.case.input, request.number)
    if given is None:
        return None
    status = given.get("status", "ok")
    scores = {
        check: Score(
            status=given.get(check, "pass"),
            value=given.get("value") if check == "number" else None,
            judged=given.get("judged"),
            failures=given.get("kinds", []),
            reason="why",
        )
        for check in checks
    }
    recording = Recording(
        error=None if status == "ok" else f"it ended in {status}",
        latency_ms=given.get("ms", 1000),
        cost_usd=given.get("usd", 0.01),
        usage=Usage(input_tokens=given.get("tokens", 100)),
    )
    return Attempt(
        status=status,
        recording=recording,
        case_id=request.case.id,
        arm=request.arm,
        index=request.number,
        rerun=request.rerun,
        scores={} if status in ("diverged", "fault") else scores,
    )


@dataclass
class Gated:
    plan: object
    decision: object
    requests: list

    @property
    def verdict(self):
        return worst(self.decision.rules)

    @property
    def exit_code(self):
        return exit_code(self.decision.rules)

    @property
    def reruns(self):
        return [request for request in self.requests if request.rerun]

    @property
    def cases(self):
        return case_results(self.plan, self.decision.cases, self.decision.rules)

    def rule(self, name):
        [found] = [rule for rule in self.decision.rules if rule.name == name]
        return found


def gate(
    candidate,
    rules=None,
    *,
    kind="none",
    baseline=fine,
    on=20,
    checks=("golden",),
    frozen=None,
    **keys,
):
    dataset = cases(on) if isinstance(on, int) else on
    evaluators = {
        name: EvaluatorInfo(type=name, layer=LAYERS[name], version="1", numeric=name == "number")
        for name in checks
    }
    plan = make_plan(GateSettings(gate=rules, **keys), evaluators, dataset, kind)
    stored = {
        "frozen": main_pass(
            dataset, frozen or frozen_depth(plan.settings, len(dataset)), ["baseline"]
        ),
        "recorded": [AttemptRequest(case, "baseline", 0) for case in dataset],
    }.get(kind, [])
    asked = []

    def attempts(requests):
        scripts = {"candidate": candidate, "baseline": baseline}
        return filter(None, (_attempt(each, scripts[each.arm], checks) for each in requests))

    def sampler(requests):
        asked.extend(requests)
        return attempts(requests)

    return Gated(plan, decide(plan, sampler, attempts(stored)), asked)
