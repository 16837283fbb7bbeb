import json

from goldtrace_replay.comparing.html import render_diff
from goldtrace_replay.comparing.run_diff import RunDiff
from goldtrace_replay.runs.run_store import run_to_json
from tests.replay.comparing.runs import stored
from tests.support.cli import invoke, invoke_json


def test_every_case_is_in_one_group():
    before = stored("a", ["++", "--", "--", "++", "++", "++", "++", "+-"])
    after = stored("b", ["--", "++", "--", "+-", "??", "--", "++", "--", "++"])
    after.dataset_cases[5].expected = "another answer"
    after.dataset_cases[6].tags = ["a label changes no result"]
    diff = RunDiff(before, after)
    assert {group: [move.id for move in moves] for group, moves in diff.groups.items()} == {
        "broken": ["c0"],
        "fixed": ["c1"],
        "still_failing": ["c2", "c7"],
        "flaky": ["c3"],
        "lower": [],
        "higher": [],
        "unscored": ["c4"],
        "edited": ["c5"],
        "still_passing": ["c6"],
        "added": ["c8"],
        "removed": [],
    }
    assert "pass → flaky (1 of 2 failed)" in render_diff(diff)
    assert RunDiff(after, before).as_json()["removed"] == ["c8"]


def test_it_says_when_chance_or_an_evaluator_could_be_the_cause():
    before = stored("a", "+" * 30)
    assert "too small to tell" in RunDiff(before, stored("b", "-" + "+" * 29)).caution()
    after = stored("b", "-" * 15 + "+" * 15)
    assert RunDiff(before, after).caution() == "The fall in the pass rate is beyond chance."
    after.evaluators["golden"].version = "2"
    assert RunDiff(before, after).caution().startswith("The evaluators differ")


def test_the_json_that_replay_prints_is_enough(tmp_path):
    files = tmp_path / "a.json", tmp_path / "b.json"
    for file, marks in zip(files, ("+-", "-+"), strict=True):
        file.write_text(json.dumps(run_to_json(stored(file.stem, marks), full=False)))
    found = invoke_json("runs", "diff", *files, "--html", tmp_path / "diff.html")
    assert (found["broken"], found["fixed"]) == (["c0"], ["c1"])
    assert "1 broken, 1 fixed, 0 still failing." in invoke("runs", "diff", *files).stdout
    assert invoke("runs", "diff", files[0], "nothing").exit_code == 2
