"""From a file, through `dataset import`, `export` and `replay`."""

import pytest

from tests.curation.files import write
from tests.support.cli import invoke, invoke_json

APP = "def answer(question):\n    return question.upper() + '!'\n"
SUITE = """
dataset: %s
candidate: shouting:answer
statistics: false
evaluators: {own: {type: case_checks}}
"""
TESTS = "question,__expected1,__expected2\nhi,HI!,\nbye,icontains:bye,%s\n"


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "shouting.py", APP)


def test_import_is_all_or_nothing_and_an_export_imports_unchanged(tmp_path):
    good = 'Q;Answer:json\n=1+1;9007199254740993\n007;"""007"""\n'
    options = ["--column", "input=q", "--column", "expected=answer"]
    refused = invoke("dataset", "import", "d", write(tmp_path, "a.csv", good + "a;b\n"), *options)
    assert (refused.exit_code, "line 4" in refused.stderr) == (2, True)
    first = invoke_json("dataset", "import", "d", write(tmp_path, "a.csv", good), *options)
    assert (first["version"], first["cases"]) == (1, 2)
    for kind in ("csv", "jsonl"):
        exported = invoke("dataset", "export", "d", "--format", kind).stdout_bytes
        again = invoke_json("dataset", "import", kind, write(tmp_path, f"out.{kind}", exported))
        assert again["hash"] == first["hash"]


@pytest.mark.parametrize(("second", "verdict"), [("", "pass"), ("javascript:true", "warn")])
def test_a_lost_check_still_shows_in_a_replay_of_the_stored_dataset(tmp_path, second, verdict):
    invoke_json("dataset", "import", "d", write(tmp_path, "tests.csv", TESTS % second))
    write(tmp_path, "goldtrace.yaml", SUITE % "d")
    assert invoke_json("replay")["verdict"] == verdict


def test_the_gate_cannot_decide_on_cases_that_lost_every_check(tmp_path):
    write(tmp_path, "tests.csv", "question,__expected\nhi,HI!\nbye,javascript:true\n")
    write(tmp_path, "goldtrace.yaml", SUITE % "tests.csv")
    run = invoke_json("replay", exit_code=3)
    assert sorted(case["status"] for case in run["cases"]) == ["pass", "unscored"]
