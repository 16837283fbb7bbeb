import json

import pytest

from goldtrace_evaluators.scorer import validate_case_checks
from goldtrace_schemas.errors import GoldtraceError
from tests.evaluators.scoring import score, verdict
from tests.support.model_server import ModelServer

OWN = {"type": "case_checks"}
RUBRIC = {"type": "judge", "rubric": "Mentions the price"}


@pytest.mark.parametrize(
    ("match", "ideal", "output", "status"),
    [
        ("starts_with", "4", "42", "pass"),
        ("starts_with", "4", " 4", "fail"),
        ("starts_with", "yes", "Yes", "fail"),
        ("contains", "Paris", "It is Paris.", "pass"),
        ("contains", "paris", "It is Paris.", "fail"),
        ("fuzzy", "The Eiffel Tower!", "eiffel", "pass"),
        ("fuzzy", "eiffel  tower", "It's an Eiffel, Tower", "pass"),
        ("fuzzy", "tower", "the", "fail"),
        ("fuzzy", "a", "...", "pass"),
        ("loose_json", '{"a": 1, "b": [2]}', '{"b": [2], "a": true}', "pass"),
        ("loose_json", '{"a": null}', '{"a": null}', "fail"),
        ("loose_json", "[1, 2]", "[2, 1]", "fail"),
        ("loose_json", '{"a": 1}', '{"a": 1, "b": 2}', "fail"),
        ("loose_json", '{"a": 1}', '```json\n{"a": 1}\n```', "fail"),
        ("text", '{"a": 1}', '{"a":1}', "fail"),
        ("text", "42", 42, "pass"),
    ],
)
def test_ways_to_match_an_ideal(match, ideal, output, status):
    checks = [{"type": "equals", "match": match}]
    assert score(OWN, output, checks=checks, expected_any=["zzz", ideal]).status == status


def test_all_of_a_cases_checks_must_pass():
    price = {"type": "regex", "pattern": r"\$\d+$"}
    quick = {"type": "range", "of": "trace", "path": "latency_ms", "max": 100}
    assert score(OWN, "$5", {"latency_ms": 9}, checks=[price, quick]).status == "pass"
    assert score(OWN, "$5", {"latency_ms": 900}, checks=[price, quick]).status == "fail"
    assert score(OWN, "$5", checks=[price, quick]).status == "unscored"
    assert score(OWN, "free", checks=[quick, price]).status == "fail"
    assert score(OWN, "free").status == "skipped"
    assert score(OWN, None, {"error": "boom"}, checks=[{"type": "equals"}]).status == "skipped"


def test_a_cases_pattern_cannot_hang_the_run():
    checks = [{"type": "regex", "pattern": "^(a+)+$"}]
    assert score(OWN, "a" * 5_000 + "!", checks=checks).status == "fail"


@pytest.mark.parametrize(
    "check",
    [
        {"type": "python", "function": "planted:check"},
        {"type": "pydantic", "model": "planted:Model"},
        {"type": "condition", "if": {"type": "python", "function": "planted:check"}, "then": {}},
        {"type": "json_schema", "schema": "s.json"},
        {"type": "json_schema", "schema": {"$ref": "s.json"}},
        {
            "type": "condition",
            "if": {"type": "json"},
            "then": {"type": "json_schema", "schema": "s.json"},
        },
        RUBRIC | {"base_url": "http://judge.invalid/v1"},
        RUBRIC | {"api_key_env": "HOME"},
        RUBRIC | {"model": "dearer"},
        {"type": "case_checks"},
        {"type": "regex", "pattern": "(?=a)"},
    ],
)
def test_a_case_can_name_no_code_file_or_endpoint(tmp_path, monkeypatch, check):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "planted.py").write_text("open('imported', 'w').close()")
    (tmp_path / "s.json").write_text("{}")
    assert score(OWN, {}, base_dir=tmp_path, checks=[check]).status == "unscored"
    assert not (tmp_path / "imported").exists()
    with pytest.raises(GoldtraceError, match="check 2 cannot be used"):
        validate_case_checks([{"type": "json"}, check])


def test_a_rubric_goes_to_the_suites_judge_after_the_cheap_checks():
    assert "model" in score(OWN, "x", checks=[RUBRIC]).reason
    with ModelServer(lambda _: verdict("pass")) as server:
        own = OWN | {"model": "gpt-4o-mini", "base_url": server.base_url}
        assert score(own, "prose", checks=[RUBRIC, {"type": "json"}]).status == "fail"
        assert server.requests == []
        passed = score(own, "x", checks=[RUBRIC])
        assert score(own, "x", checks=[RUBRIC | {"not": True}]).status == "fail"
    assert passed.status == "pass"
    assert passed.judged
    assert passed.cost_usd > 0
    assert json.loads(server.requests[0]["messages"][1]["content"])["rubric"] == RUBRIC["rubric"]
