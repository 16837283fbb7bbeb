import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from tests.evaluators.scoring import EVALUATORS, run, scorer_of

SUITE = """
golden: {type: equals, path: label}
score: {type: range, path: score, min: 0, max: 100}
schema: {type: json_schema, schema: {type: object, required: [label]}}
json: {type: json}
"""
RULES = """
a: {type: equals}
b: {type: equals, path: [a, "[0]"], match: fuzzy}
c: {type: grounded, fields: "@"}
d: {type: regex, pattern: a}
e: {type: length, max: 1}
f: {type: range, path: "sum(@)", max: 1}
g: {type: mentions, kinds: phone}
h: {type: one_of, values: [1], match: loose_json}
i: {type: language, language: en}
"""


def statuses(scores):
    return [score.status for score in scores.values()]


def test_a_format_failure_fails_the_later_layers_only():
    scores = run(scorer_of(SUITE), {"score": 5}, expected="a")
    assert statuses(scores) == ["fail", "fail", "fail", "pass"]
    assert scores["score"].reason == "the output failed the format check `schema`"


def test_a_failed_run_fails_all_that_apply_and_skips_the_same_ones():
    scorer, good = scorer_of(SUITE), {"label": "a", "score": 5}
    assert statuses(run(scorer, good, {"error": ""}, expected="a")) == ["fail"] * 4
    assert statuses(run(scorer, good, {"error": "boom"})) == ["skipped", "fail", "fail", "fail"]
    assert statuses(run(scorer, "prose")) == ["skipped", "fail", "fail", "fail"]
    assert statuses(run(scorer, good)) == ["skipped", "pass", "pass", "pass"]


def test_versions_change_with_meaning_not_spelling():
    def version(settings):
        return scorer_of(f"it: {settings}").info["it"].version

    label = version("{type: equals, path: label}")
    assert label == version("{path: [label], tolerance: 0, type: equals}")
    assert label != version("{type: equals, path: label, ignore_case: true}")
    judge = "{type: judge, model: a, criterion: tone%s}"
    assert version(judge % "") == version(
        judge % ", base_url: 'http://127.0.0.1:1', api_key_env: K"
    )
    assert version(judge % "") != version(judge % ", rubric: Be brief")
    assert version(judge % "") != version(judge.replace("model: a", "model: b") % "")


def test_what_the_gate_is_told():
    judges = """
tone: {type: judge, criterion: tone, model: m}
does: {type: expected_behavior, model: m}
"""
    scorer = scorer_of(judges + "own: {type: case_checks, model: m}" + SUITE)
    needy = [name for name, info in scorer.info.items() if info.needs_expected]
    assert needy == ["does", "own", "golden"]
    assert scorer.info["does"].layer == "golden"
    demanding = Case(input=1, expected_behavior="x", checks=[{"type": "judge", "rubric": "y"}])
    assert (scorer.judge_calls(Case(input=1)), scorer.judge_calls(demanding)) == (1, 3)
    assert scorer.warnings == scorer.unchecked([demanding]) == []
    assert "Only a judge" in scorer_of(judges).warnings[0]
    behavior, checks = scorer_of(SUITE).unchecked([demanding, Case(input=1)])
    assert "type: expected_behavior" in behavior
    assert "type: case_checks" in checks


def test_cases_that_the_evaluators_pass_over_are_named():
    scorer = scorer_of("golden: {type: equals, path: label}")
    good = Case(input=1, expected={"label": "a"}, expected_behavior="Says a")
    assert scorer.unchecked([good]) == []
    assert "type: expected_behavior" in scorer.notes([good])[0]
    [misnamed] = scorer.unchecked([good, Case(id="b", input=2, expected={"category": "a"})])
    assert "such as b: the case's expected answer has no label" in misnamed
    [bare] = scorer.unchecked([good, Case(id="c", input=3)])
    assert "No evaluator applies to 1 of the cases, such as c" in bare


def test_an_expected_answer_that_nothing_compares_is_never_passed_over_in_silence(tmp_path):
    approved = Case(id="a", input=1, expected="Yes.", recorded={"output": "Yes."})
    corrected = Case(id="c", input=2, expected="No.", recorded={"output": "Yes."})
    cases, answered = [approved, corrected], "answered: {type: regex, pattern: .}"
    warning, of_approved = scorer_of(answered).unchecked(cases)
    assert "corrected or hand-written answers of 1 of the cases, such as c" in warning
    assert "approved answers of 1 of the cases, such as a" in of_approved

    (tmp_path / "own.py").write_text("def alike(output, case): return True")
    for reader in ("judge, criterion: correctness, model: m", "python, function: 'own:alike'"):
        scorer = scorer_of(f"{answered}\nit: {{type: {reader}}}", tmp_path)
        assert scorer.unchecked(cases) == scorer.notes(cases) == []


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("{type: equal}", "'equals'"),
        ("{type: equals, pth: a}", "pth"),
        ("{type: equals, path: $.label}", "no leading \\$"),
        ("{type: equals, path: 'lenght(a)'}", "lenght.*length"),
        ("{type: equals, match: fuzzy, tolerance: 1}", "tolerance works only"),
        ("{type: range}", "min, max or both"),
        ("{type: range, min: 2, max: 1}", "swap"),
        ("{type: range, max: .nan}", "finite"),
        ("{type: regex, pattern: '('}", "not a regular expression"),
        ("{type: contains}", "exactly one"),
        ("{type: contains, value: ''}", "at least 1"),
        ("{type: grounded, kinds: []}", "nothing would be checked"),
        ("{type: language, language: klingonese}", "such as en"),
        ("{type: python, function: checks.py}", "module:name"),
        ("{type: judge, model: m}", "rubric, or a criterion"),
        ("{type: judge, criterion: tone}", "model"),
        ("{type: judge, model: m, criterion: tone, api_key_env: sk-1}", "never the key"),
        ("{type: judge, model: m, criterion: tone, base_url: 'localhost:1'}", "http://"),
    ],
)
def test_bad_settings_name_the_evaluator_and_the_fix(settings, message):
    with pytest.raises((ValidationError, GoldtraceError), match=f"(?s)mine.*{message}"):
        scorer_of(f"mine: {settings}")


def test_editors_get_a_described_schema_that_accepts_real_suites():
    schema = EVALUATORS.json_schema()
    jsonschema.validate(yaml.safe_load(SUITE + RULES), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"a": {"type": "equals", "pth": "a"}}, schema)
    for model in schema["$defs"].values():
        for name, field in model.get("properties", {}).items():
            assert name == "type" or field["description"]


def test_settings_survive_being_stored():
    settings = EVALUATORS.validate_python(yaml.safe_load(SUITE + RULES))
    assert EVALUATORS.validate_json(EVALUATORS.dump_json(settings)) == settings


texts = st.text(st.characters(exclude_categories=()), max_size=20)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
any_rules = scorer_of(RULES)


@given(output=json_values, expected=json_values)
def test_any_output_gets_scores_that_can_be_stored(output, expected):
    for score in run(any_rules, output, expected=expected).values():
        assert "raised" not in score.model_dump_json()


def test_rules_load_no_heavy_library():
    code = (
        "import sys; from tests.evaluators.scoring import *\n"
        "run(scorer_of('a: {type: equals, path: b}'), {'b': 1}, expected=1)\n"
        "print({'openai', 'jsonschema', 'genai_prices', 'numpy', 'pycld2'} & set(sys.modules))"
    )
    root = Path(__file__).parents[2]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "set()\n"
