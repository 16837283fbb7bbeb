import json
import re

import pytest

from goldtrace_replay import run_suite
from goldtrace_replay.progress import Progress
from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.scaffold import write_project
from goldtrace_replay.scaffold.proposal import propose
from goldtrace_replay.suite import load_suite
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from tests.evaluators.scoring import run, scorer_of
from tests.replay.project import ignore_machine_load

APP = """
import goldtrace

@goldtrace.retriever
def search(question): ...

def answer(question):
    return f"It takes {search(question)[0]} days."

def guess(question):
    return "It takes 99 days."
"""


def approved(days, looked_up):
    answer = f"It takes {days} days."
    recorded = {"output": answer, "retrievals": [{"name": "search", "result": [looked_up]}]}
    return {"input": "How long?" + "?" * days, "expected": answer, "recorded": recorded}


def test_the_suite_for_answers_from_retrieved_text_blocks_invented_numbers(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    cases = tmp_path / "cases.jsonl"
    cases.write_text("\n".join(json.dumps(approved(days, days)) for days in range(12)))
    progress, said = Progress(), []
    progress.say = said.append
    write_project(tmp_path, "app:answer", str(cases), progress)
    assert "Nothing checks the answer's text: it needs a judge" in " ".join(said)

    suite = tmp_path / "goldtrace.yaml"
    freeze(load_suite(suite))
    with pytest.raises(AssertionError, match="BLOCK grounded"):
        run_suite(suite, candidate="app:guess")

    suite.write_text(re.sub("# (correct:|tools:)", r"\1", suite.read_text()))
    assert load_suite(suite).evaluators["correct"].criterion == "correctness"
    assert load_suite(suite).tools["search"].policy == "live"


def test_grounding_is_not_proposed_where_the_answers_have_another_source():
    cases = [Case(**approved(days, "elsewhere")) for days in range(12)]
    assert "grounded" not in propose(cases).evaluators


def test_the_suite_checks_numbers(tmp_path):
    (tmp_path / "app.py").write_text(
        "def read(n, factor=1): return {'total': n * factor, 'overdue': n % 2 == 0}\n"
        "def misread(n): return read(n, 100)\n"
    )
    cases = [{"input": n, "expected": {"total": n, "overdue": n % 2 == 0}} for n in range(100, 110)]
    (tmp_path / "in.jsonl").write_text("\n".join(map(json.dumps, cases)))
    write_project(tmp_path, "app:read", str(tmp_path / "in.jsonl"))
    suite = tmp_path / "goldtrace.yaml"
    ignore_machine_load(suite)
    freeze(load_suite(suite))
    assert run_suite(suite).verdict == "pass"
    with pytest.raises(AssertionError, match="BLOCK golden"):
        run_suite(suite, candidate="app:misread")


def invoice(n):
    return {
        "vendor": f"The Very Old Paper Company {n} Ltd.",
        "due date": f"2026-03-{n + 1:02}",
        "payer": {"id": f"C-{n}", "vip": n % 2 == 0},
        "lines": [{"sku": f"S{n}", "price": n + 0.5, "note": "It arrived a day late."}],
        "tags": ["paper", "office"],
        "confidence": 0.9 - n / 100,
        "summary": f"An invoice for {n} reams of paper.",
        "request_id": f"r-{n}",
    } | ({"discount": 5} if n == 0 else {})


@pytest.mark.parametrize(
    ("change", "passes"),
    [
        ({"tags": ["office", "paper"], "confidence": 0.8, "request_id": "new"}, True),
        ({"vendor": "The Very New Paper Company 0 Ltd."}, False),
        ({"due date": "2026-04-01"}, False),
        ({"payer": {"id": "C-0", "vip": False}}, False),
        ({"lines": [{"sku": "S0", "price": 50, "note": "Late."}]}, False),
        ({"tags": ["paper"]}, False),
        ({"confidence": 0.2}, False),
        ({"discount": 50}, False),
    ],
)
def test_every_field_is_checked_or_named(change, passes):
    proposal = propose([Case(input=n, expected=json.dumps(invoice(n))) for n in range(8)])
    assert set(proposal.unchecked) == {"request_id", "summary", "lines[*].note"}
    del proposal.evaluators["schema"]
    scores = run(scorer_of(proposal.evaluators), invoice(0) | change, expected=invoice(0))
    assert all(score.status == "pass" for score in scores.values()) is passes


@pytest.mark.parametrize(
    ("answers", "evaluator"),
    [
        ([1, 2.5], "golden"),
        (["Paris", "New York"], "golden"),
        ([[{"id": 1}], [{"id": 2}]], "golden"),
        (["It is Paris.", "Yes"], "correct"),
        (["您的订单已经发货。"], "correct"),
        (["SELECT a FROM b"], "correct"),
    ],
)
def test_a_plain_answer_is_compared_or_judged(answers, evaluator):
    recorded = {"llm_calls": [{"model": "m"}]}
    proposal = propose([Case(input=1, expected=each, recorded=recorded) for each in answers])
    assert proposal.evaluators.keys() & {"golden", "correct"} == {evaluator}


@pytest.mark.parametrize(("provider", "judge"), [("anthropic", "claude-x"), ("aws.bedrock", None)])
def test_the_judge_is_the_recorded_model_if_it_can_be_reached(tmp_path, provider, judge):
    calls = [{"model": "text-embedding-3"}] * 2 + [{"model": "claude-x", "provider": provider}]
    refund = {"name": "refund", "arguments": {"memo": "It came broken."}, "writes": True}
    recorded = {"llm_calls": calls, "tool_calls": [refund]}
    case = {"input": "Hi", "expected": "I have refunded you.", "recorded": recorded}
    (tmp_path / "in.jsonl").write_text(json.dumps(case))
    write_project(tmp_path, "app:chat", str(tmp_path / "in.jsonl"))
    evaluators = load_suite(tmp_path / "goldtrace.yaml").evaluators
    correct = evaluators.get("correct")
    assert (correct and correct.model) == judge
    assert (evaluators["actions"].type, evaluators["actions"].model or None) == ("actions", judge)
    assert ("YOUR_MODEL" in (tmp_path / "goldtrace.yaml").read_text()) is (judge is None)


def test_the_candidate_may_be_an_endpoint(tmp_path):
    with pytest.raises(GoldtraceError, match="must not hold credentials"):
        write_project(tmp_path, "http://me:pw@127.0.0.1/qualify", None)
    write_project(tmp_path, "http://127.0.0.1:8787/qualify", None)
    assert load_suite(tmp_path / "goldtrace.yaml").candidate.url == "http://127.0.0.1:8787/qualify"
