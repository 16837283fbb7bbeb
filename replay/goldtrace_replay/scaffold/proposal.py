"""The evaluators that a dataset's approved answers and actions call for."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from goldtrace_evaluators.actions.approved import approved_calls, prose_in, recorded_calls
from goldtrace_evaluators.checks.golden import expected_answers
from goldtrace_evaluators.checks.grounding import GroundedSettings
from goldtrace_evaluators.fields import Kind
from goldtrace_evaluators.scorer import Scorer
from goldtrace_evaluators.values import as_json, leaves, structured
from goldtrace_replay.scaffold.fields import WHOLE, AnswerField, fields_of
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import Trace

SCHEMA_FILE = "output.schema.json"
ANY_MODEL = "YOUR_MODEL"

# The judge's `provider` for each one that a recording can name. Any other is left to the user,
# since a guess could send the cases to a vendor that has never seen them.
_JUDGE_PROVIDERS = {"openai": "openai", "anthropic": "anthropic", "gcp.gemini": "google"}
_MAKERS = {"claude": "anthropic", "gemini": "google"}  # by the start of a model's name
_GROUNDED_SHARE = 0.9
_ESTIMATE_TOLERANCE = 0.2  # of the largest approved value
_JSON_TYPES = {
    str: "string",
    int: "number",
    float: "number",
    bool: "boolean",
    list: "array",
    dict: "object",
    type(None): "null",
}


@dataclass
class Proposal:
    schema: dict[str, Any] | None  # None unless every answer is an object
    retrievers: list[str]
    judge: dict[str, Any] | None  # the keys that reach the recordings' model, if they name one
    evaluators: dict[str, dict[str, Any]] = field(default_factory=dict)
    switched_off: dict[str, dict[str, Any]] = field(default_factory=dict)  # written as comments
    unchecked: dict[str, str] = field(default_factory=dict)  # the reason, by field

    def add_judged(self, name: str, settings: dict[str, Any], fields: list[str]) -> None:
        if self.judge:
            self.evaluators[name] = settings | self.judge
            return
        self.switched_off[name] = settings | {"model": ANY_MODEL}
        reason = f"it needs a judge, so give `{name}` a model and switch it on"
        self.unchecked |= dict.fromkeys(fields, reason)


def propose(cases: list[Case]) -> Proposal:
    answers = [structured(answer) for case in cases for answer in expected_answers(case)]
    recordings = [case.recorded for case in cases if case.recorded]
    retrievers = sorted({call.name for recorded in recordings for call in recorded.retrievals})
    proposal = Proposal(_schema(answers), retrievers, _judge(cases))
    given = as_json([[case.input for case in cases], [c.result for c in recorded_calls(cases)]])
    _check_answers(proposal, fields_of(answers, given), cases)
    evaluators = proposal.evaluators
    if any(each.tool_calls for each in recordings) or any(case.expected_actions for case in cases):
        writes_prose = any(prose_in(call, {}) for case in cases for call in approved_calls(case))
        evaluators["actions"] = {"type": "actions", **((writes_prose and proposal.judge) or {})}
    if checks := [check for case in cases for check in case.checks]:
        has_rubric = any(check.get("type") == "judge" for check in checks)
        evaluators["checks"] = {"type": "case_checks", **((has_rubric and proposal.judge) or {})}
    if any(case.expected_behavior and not expected_answers(case) for case in cases):
        proposal.add_judged("behavior", {"type": "expected_behavior"}, ["expected_behavior"])
    proposal.switched_off["hallucination"] = {"type": "judge", "criterion": "hallucination"} | (
        proposal.judge or {"model": ANY_MODEL}
    )
    return proposal


def _check_answers(proposal: Proposal, fields: list[AnswerField], cases: list[Case]) -> None:
    evaluators = proposal.evaluators
    exact = [each.path for each in fields if each.kind == "exact"]
    texts = [each.path for each in fields if each.kind == "text"]
    if proposal.schema:
        evaluators["schema"] = {"type": "json_schema", "schema": SCHEMA_FILE}
    elif not exact:
        evaluators["answered"] = {"type": "regex", "pattern": r"\S"}
    if exact:
        evaluators["golden"] = {"type": "equals"} | ({} if exact == [WHOLE] else {"path": exact})
    for each in fields:
        if each.kind == "estimate":
            largest = max(abs(value or 0) for value in leaves(list(each.values)))
            tolerance = float(f"{_ESTIMATE_TOLERANCE * largest:.1g}")
            name = "near_" + re.sub(r"\W+", "_", each.path).strip("_")
            evaluators[name] = {"type": "equals", "path": each.path, "tolerance": tolerance}
        elif each.kind == "generated":
            proposal.unchecked[each.path] = "it looks generated anew in each run"
    if not exact and _are_grounded(cases):
        evaluators["grounded"] = {"type": "grounded", "kinds": list(get_args(Kind))}
    if texts:
        path = texts[0] if len(texts) == 1 else f"[{', '.join(texts)}]"
        judge = {"type": "judge", "criterion": "correctness"}
        names = ["the answer's text" if each == WHOLE else each for each in texts]
        proposal.add_judged("correct", judge | ({} if path == WHOLE else {"path": path}), names)


def _judge(cases: list[Case]) -> dict[str, Any] | None:
    """Choose the model that answered most often. Return None if a judge could not reach it."""
    models = Counter(
        (call.model, call.provider)
        for case in cases
        for call in (case.recorded.llm_calls if case.recorded else ())
        if call.model and call.api not in ("embeddings", "other") and "embed" not in call.model
    )
    if not models:
        return None
    model, provider = models.most_common(1)[0][0]
    if provider is None:
        return {"model": model}
    if provider not in _JUDGE_PROVIDERS:
        return None
    implied = next((each for start, each in _MAKERS.items() if model.startswith(start)), "openai")
    wanted = _JUDGE_PROVIDERS[provider]
    return {"model": model} | ({} if wanted == implied else {"provider": wanted})


def _schema(answers: list[Any]) -> dict[str, Any] | None:
    if not answers or not all(isinstance(answer, dict) for answer in answers):
        return None
    shared = [key for key in answers[0] if all(key in answer for answer in answers)]
    types = {key: {"type": _types([answer[key] for answer in answers])} for key in shared}
    return {"type": "object", "required": shared, "properties": types}


def _are_grounded(cases: list[Case]) -> bool:
    """Tried on the expected answers, since an app may as well take its figures from its prompt."""
    settings = GroundedSettings(type="grounded", kinds=list(get_args(Kind)))
    scorer = Scorer({"grounded": settings}, Path())
    answered = [(case, case.recorded) for case in cases if case.recorded and case.expected]
    scores = [
        scorer.score(case, Trace(**dict(recorded) | {"output": case.expected, "error": None}))
        for case, recorded in answered
    ]
    passed = sum(score["grounded"].status == "pass" for score in scores)
    looks_up = any(recorded.retrievals or recorded.tool_calls for _, recorded in answered)
    return looks_up and passed >= _GROUNDED_SHARE * len(scores)


def _types(values: list[Any]) -> str | list[str]:
    names = sorted({_JSON_TYPES[type(value)] for value in values})
    return names[0] if len(names) == 1 else names
