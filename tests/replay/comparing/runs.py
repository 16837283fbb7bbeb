"""Stored runs with chosen results, for the code that only reads runs."""

import re
from datetime import UTC, datetime

from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.run import CaseResult, RuleResult, Run, VersionInfo
from goldtrace_schemas.score import EvaluatorInfo, Score
from goldtrace_schemas.trace import Recording, Usage

STATUSES = {"+": "pass", "-": "fail", "?": "unscored"}


def stored(name, marks, *, verdict="pass", cost=0.01, latency=100.0, checked=True):
    """`marks` holds a text for each case, with + - or ? for each attempt at it."""
    recording = Recording(
        output=name, cost_usd=cost, latency_ms=latency, usage=Usage(input_tokens=100)
    )
    rule = RuleResult(
        name="golden",
        kind="rate",
        verdict=verdict,
        checked=checked,
        limit="≥ 90%",
        unit="rate",
        explanation=f"The reason of {name}.",
    )
    return Run(
        id=re.sub(r"\W", "-", name),
        started_at=datetime.now(UTC),
        duration_s=1,
        verdict=verdict,
        undecided=not checked,
        dataset="cases.jsonl",
        dataset_hash="same",
        candidate=VersionInfo(reference=name),
        evaluators={"golden": EvaluatorInfo(type="equals", layer="golden", version="1")},
        rules=[rule],
        cases=[
            CaseResult(id=f"c{n}", status="flaky" if len(set(each)) > 1 else STATUSES[each[0]])
            for n, each in enumerate(marks)
        ],
        dataset_cases=[Case(id=f"c{n}", input=n) for n in range(len(marks))],
        draws=[
            Attempt(
                status="ok",
                recording=recording,
                case_id=f"c{n}",
                arm="candidate",
                index=index,
                scores={"golden": Score(status=STATUSES[mark])},
            )
            for n, each in enumerate(marks)
            for index, mark in enumerate(each)
        ],
    )
