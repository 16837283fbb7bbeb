import json
import subprocess
import sys

import pytest

from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from tests.curation.files import read, write

PLAIN = [{"input": "Hi", "expected": 2**64}, {"input": "Bye", "expected_behavior": "Waves"}]
YAML = f"- input: Hi\n  expected: {2**64}\n- Input: Bye\n  Expected Behaviour: Waves\n"
BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps(PLAIN)),
        ("a.json", "\ufeff" + json.dumps(PLAIN, indent=2).replace("\n", "\r\n")),
        ("a.json", json.dumps({"cases": PLAIN}, indent=2)),
        ("a.json", PLAIN),
        ("a.jsonl", json.dumps(PLAIN, indent=2)),
        ("a.jsonl", [row | {"tags": None, "id": None} for row in PLAIN]),
        ("a.yaml", YAML),
        ("A.YML", "\ufeff---\n# Golden\n" + YAML.replace("\n", "\r\n")),
    ],
    ids=lambda value: "",
)
def test_plain_lists_give_the_same_cases(tmp_path, name, content):
    assert read(tmp_path, name, content).cases == [Case(**row) for row in PLAIN]


def test_yaml_types_only_what_json_would(tmp_path):
    text = "no, on, 007, 0x1F, 12:30, 2026-01-02, 1_000, 12e3, +1, .nan"
    (case,) = read(
        tmp_path, "a.yaml", f"- input: [{text}]\n  expected: {{1: [7, 0.5, true, ~, '7', !!str 7]}}"
    ).cases
    assert case.input == text.split(", ")
    assert case.expected == {"1": [7, 0.5, True, None, "7", "7"]}


def test_yaml_anchors_are_shared_and_merged(tmp_path):
    cases = read(tmp_path, "a.yaml", "- &a {input: a, tags: [x]}\n- {<<: *a, input: b}").cases
    assert cases == [Case(input="a", tags=["x"]), Case(input="b", tags=["x"])]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '[\n{"input": 1},\n{"input": 2, "expectd": 1}\n]', "line 3.*expectd"),
        ("a.json", '[\n{"input": 1},\n]', "line 3, column 1: not valid JSON"),
        ("a.json", '[{"input": 1}\n{"input": 2}]', "line 2, column 1: not valid JSON"),
        ("a.json", '[{"input": 1}]\n]', "line 2, column 1: not valid JSON"),
        ("a.json", '[{"input": 1},\n{"input": 2}', "line 2, column 13: not valid JSON"),
        ("a.yaml", "- {format: 3, input: a}", "line 1: this case has format 3"),
        ("a.json", '["Hi"]', "must be an object"),
        ("a.json", "[" * 200_000, "limit of 100 levels"),
        ("a.txt", "input,expected\na,b", r"a name that ends \.csv"),
        ("a.yaml", YAML + "- expected: 1", "line 5: no input"),
        ("a.yaml", "- input: a\n  input: b", "line 2: `input` is already set on line 1"),
        ("a.yaml", "- input: a\n\texpected: b", "line 2: not valid YAML"),
        ("a.yaml", "- input: a\n---\n- input: b", "line 3: a second document"),
        ("a.yaml", "- input: !!python/name:os.getcwd ''", "line 1: the tag"),
        ("a.yaml", "- &a {input: *a}", "no &a ends before this"),
        ("a.yaml", "- input: {{name}}", "in quotes"),
        ("a.yaml", BOMB, "expands to over"),
        ("a.yaml", "[" * 200_000, "nest"),
        ("a.yaml", "- " * 200, "nested deeper"),
        ("a.yaml", "- input:\xa0a\n  expected: b", "no-break spaces"),
        ("a.json", "```json\n[]\n```", "Markdown code fence"),
        ("a.yaml", "Just words", "a list of cases"),
    ],
    ids=lambda value: "",
)
def test_a_bad_file_is_explained(tmp_path, name, content, cause):
    with pytest.raises(GoldtraceError, match=cause):
        read(tmp_path, name, content)


def test_a_mapping_can_reach_inside_an_object(tmp_path):
    row = {"request": {"text": "Hi", "user": 7}, "label": "a"}
    (case,) = read(tmp_path, "a.jsonl", [row], {"input": "request.text", "expected": "label"}).cases
    assert (case.input, case.expected) == ("Hi", "a")
    assert case.metadata == {"request": row["request"]}


def test_json_lines_need_no_other_reader(tmp_path):
    program = (
        "import sys, pathlib; from goldtrace_curation.formats import read_cases;"
        "read_cases(pathlib.Path(sys.argv[1])); print(*sys.modules)"
    )
    path = write(tmp_path, "a.jsonl", PLAIN)
    loaded = subprocess.check_output([sys.executable, "-c", program, path], text=True).split()
    assert not {"yaml", "goldtrace_curation.formats.table", "goldtrace_evaluators.scorer"} & {
        *loaded
    }


def test_an_input_left_empty_is_pointed_out(tmp_path):
    (note,) = read(tmp_path, "a.yaml", "- input: Hello\n- input:\n  expected: Hi\n").notes
    assert note == "The input is empty, so the workflow is given null [line 2]."
