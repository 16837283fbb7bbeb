"""Shorthand for building a scorer from settings as a suite spells them."""

import json
from pathlib import Path

import yaml
from pydantic import TypeAdapter

from goldtrace_evaluators.registry import EvaluatorSettings
from goldtrace_evaluators.scorer import Scorer
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import Trace

EVALUATORS = TypeAdapter(dict[str, EvaluatorSettings])


def scorer_of(evaluators, base_dir=Path(), cache_dir=None, cases=()):
    if isinstance(evaluators, str):
        evaluators = yaml.safe_load(evaluators)
    return Scorer(EVALUATORS.validate_python(evaluators), base_dir, cache_dir, cases)


def run(scorer, output, trace=None, **case):
    case = Case(**{"input": "A question"} | case)
    return scorer.score(case, Trace(input=case.input, output=output, **(trace or {})))


def score(settings, output, trace=None, base_dir=Path(), **case):
    if isinstance(settings, str):
        settings = yaml.safe_load(settings)
    return run(scorer_of({"it": settings}, base_dir), output, trace, **case)["it"]


def verdict(word, reason="Because."):
    return json.dumps({"reason": reason, "verdict": word})
