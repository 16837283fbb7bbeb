import json

import pytest

from goldtrace_schemas.errors import GoldtraceError, TooLargeError
from tests.curation.files import read, write
from tests.curation.test_other_tools import SCORER, status


def converted(folder, *assertions):
    test = f"- vars: {{city: Oslo}}\n  assert: [{', '.join(assertions)}]"
    return read(folder, "tests.yaml", test)


@pytest.mark.parametrize(
    ("assertion", "passes", "fails"),
    [
        ("{type: equals, value: no}", "no", "no."),
        ("{type: equals, value: 4}", "4", "4.0"),
        ("{type: equals, value: {a: 1}}", '{ "a": 1 }', '{"a": 2}'),
        ("{type: not-equals, value: a}", "b", "a"),
        ("{type: contains, value: 'in {{ city }}'}", "I am in Oslo", "I am in oslo"),
        ("{type: not-icontains, value: sorry}", "Sure", "SORRY"),
        ("{type: contains-any, value: [a, 7]}", "7", "b"),
        ("{type: icontains-all, value: 'a, b'}", "BA", "a"),
        ("{type: starts-with, value: Hi}", "Hi there", " Hi"),
        (r"{type: regex, value: '^\d+$'}", "12", "12\n"),
        ("{type: is-json}", "{}", "Here: {}"),
        ("{type: not-is-json}", "Here", "{}"),
        ("{type: contains-json, value: {required: [a]}}", 'So {"a": 1}', 'So {"b": 1}'),
        ("{type: is-json, value: {items: [{type: string}]}}", '["a", 1]', "[1]"),
        ("{type: word-count, value: {max: 2}}", "a b", "a b c"),
        ("{type: assert-set, assert: [{type: contains, value: a}]}", "a", "b"),
    ],
)
def test_an_assertion_keeps_its_meaning(tmp_path, assertion, passes, fails):
    found = converted(tmp_path, assertion)
    (case,) = found.cases
    assert (status(case, passes), status(case, fails), found.notes) == ("pass", "fail", [])


def test_latency_and_rubrics(tmp_path):
    (case,) = converted(tmp_path, "{type: latency, threshold: 500}").cases
    assert [status(case, "a", latency_ms=ms) for ms in (500, 501)] == ["pass", "fail"]
    found = converted(tmp_path, "{type: llm-rubric, value: 'Names {{city}}', threshold: 0.8}")
    assert found.cases[0].checks == [{"type": "judge", "rubric": "Names Oslo"}]
    assert "threshold of a rubric" in found.notes[0]


@pytest.mark.parametrize(
    ("assertion", "named"),
    [
        ("{type: javascript, value: 'true'}", "code is never run"),
        ("{type: contains, value: 'file://check.py'}", "check.py"),
        ("{type: contains, value: 'file://../outside.txt'}", "outside the file's folder"),
        ("{type: similar, value: a}", "similar"),
        ("{type: regex, value: '(?=a)'}", "regex"),
        ("{type: contains, value: a, transform: output.x}", "with transform"),
        ("{type: contains, value: '{{ city | upper }}'}", "template"),
        ("{type: contains}", "missing"),
        ("{type: assert-set, threshold: 0.5, assert: []}", "assert-set"),
    ],
)
def test_a_case_that_lost_its_checks_is_listed_and_never_passes(tmp_path, assertion, named):
    write(tmp_path, "check.py", "raise SystemExit('ran')")
    found = converted(tmp_path, assertion)
    assert named in found.notes[0]
    assert "never counted as a pass [line 1]" in found.notes[1]
    assert status(found.cases[0], "a") == "unscored"


def test_the_checks_that_remain_run_and_the_loss_is_a_warning(tmp_path):
    cases = converted(tmp_path, "{type: contains, value: a}", "{type: python, value: x}").cases
    assert [status(cases[0], output) for output in "ab"] == ["pass", "fail"]
    assert "python" in SCORER.unchecked(cases)[0]


@pytest.mark.parametrize("flaw", ["options: {transform: x}", "vars: {q: 'file://make.js'}"])
def test_assertions_do_not_run_on_what_code_would_have_changed(tmp_path, flaw):
    found = read(tmp_path, "t.yaml", f"- {{{flaw}, assert: [{{type: contains, value: a}}]}}")
    assert status(found.cases[0], "a") == "unscored"


CONFIG = """
prompts: ["Say {{word}} in {{language}}"]
providers: [echo]
assertionTemplates:
  short: {type: word-count, value: {max: 3}}
defaultTest:
  vars: {language: French}
  assert: [{$ref: "#/assertionTemplates/short"}]
tests:
  - description: Greetings
    vars: {word: [hi, bye], language: Dutch}
  - vars: {word: file://word.txt}
    options: {disableDefaultAsserts: true, prefix: x}
  - file://more/*.csv
scenarios:
  - config: [{vars: {language: Thai}}]
    tests: [{vars: {word: "{{language}}!"}}]
"""


def test_a_config_with_defaults_files_and_scenarios(tmp_path):
    write(tmp_path, "word.txt", "cat\n")
    write(tmp_path, "more/a.csv", "word\ndog\n")
    found = read(tmp_path, "promptfooconfig.yaml", CONFIG)
    assert [(*case.input.values(), len(case.checks)) for case in found.cases] == [
        ("Dutch", "hi", 1),
        ("Dutch", "bye", 1),
        ("French", "cat", 0),
        ("French", "dog", 1),
        ("Thai", "Thai!", 1),
    ]
    assert found.cases[0].metadata == {"description": "Greetings"}
    assert "prompts, providers" in found.notes[0]
    assert "options.prefix [line 12]" in found.notes[1]


def test_csv_json_and_yaml_tests_agree(tmp_path):
    assertions = [
        {"type": "equals", "value": "Note: 4"},
        {"type": "not-contains-any", "value": ["a,b", "c"]},
        {"type": "llm-rubric", "value": "Is kind"},
        {"type": "latency", "threshold": 900},
    ]
    test = {"vars": {"q": '{"a": 1}'}, "assert": assertions, "metadata": {"topics": ["x,y", "z"]}}
    table = (
        "q;__expected1;__expected2;__expected3;__expected4;__expected5;__metadata:topics[]\n"
        '"{""a"": 1}";Note: 4;"not-contains-any:""a,b"", c";grade: Is kind;latency(900);;x\\,y, z'
    )
    (case,) = read(tmp_path, "t.csv", table).cases
    assert case.input == '{"a": 1}'
    for name in ("t.json", "t.yaml"):
        assert read(tmp_path, name, json.dumps([test])).cases == [case]


def test_code_in_a_cell_is_not_taken_for_an_answer(tmp_path):
    cells = ["fn:true", "python: 1", "file://a.js", "similar(0.8):a", "is-refusal"]
    found = read(tmp_path, "t.csv", "q,__expected\n" + "".join(f"a,{cell}\n" for cell in cells))
    assert [status(*pair) for pair in zip(found.cases, cells, strict=True)] == ["unscored"] * 5


def test_one_var_is_the_input_unless_mapped(tmp_path):
    tests = [{"vars": {"q": "Hi"}}]
    assert read(tmp_path, "t.jsonl", tests).cases[0].input == "Hi"
    assert read(tmp_path, "t.jsonl", tests, {"input": "vars"}).cases[0].input == {"q": "Hi"}


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("tests: file://make.py:generate", "never generated or downloaded"),
        ("tests: https://example.invalid/t.csv", "never generated or downloaded"),
        ("tests: file://absent.csv", "absent.csv: No such file"),
        ("tests: file://c.yaml", "no tests|only the config"),
        ("prompts: [a]", "no tests"),
        ("tests:\n- vars: {a: b}\n- assert: [{value: x}]", "line 3: each assertion needs a `type`"),
        ("tests:\n- vars: [a]", "line 2: `vars` must be a mapping"),
        ("tests:\n- vars: {a: b}\n  asserts: [{type: is-json}]", "line 2: .*`asserts`"),
    ],
)
def test_a_bad_config_is_explained(tmp_path, config, cause):
    with pytest.raises(GoldtraceError, match=cause):
        read(tmp_path, "c.yaml", config)


def test_lists_that_multiply_past_the_limit_are_refused(tmp_path):
    with pytest.raises(TooLargeError, match="100,000 cases"):
        read(tmp_path, "t.jsonl", [{"vars": {f"v{n}": ["a", "b"] for n in range(40)}}])
