import json
import shutil

import pytest
import yaml

from goldtrace_replay.runs.run_store import list_runs, run_path
from tests.evaluators.scoring import verdict
from tests.replay.project import GOLDEN, Project, numbered
from tests.support.cli import invoke, invoke_json
from tests.support.model_server import ModelServer, RawReply

APP = "def run(number):\n    return number\n"


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, APP)


def change(project, **keys):
    project.suite.write_text(yaml.safe_dump(yaml.safe_load(project.suite.read_text()) | keys))


def at_most(highest):
    return GOLDEN | {"small": {"type": "range", "max": highest}}


def named(result, name):
    return next(rule for rule in result["rules"] if rule["name"] == name)


def test_a_new_evaluator_flips_cases_and_the_verdict_without_the_candidate(project):
    run = project.replay()
    project.write("app.py", "raise SystemExit('the candidate was imported')")
    change(project, evaluators=at_most(9))
    result = invoke_json("rescore", run.id, exit_code=1)
    assert (result["before"]["verdict"], result["verdict"]) == ("pass", "block")
    assert result["rescored"] == ["small"]
    flipped = {flip["after"]["id"] for flip in result["flipped_cases"]}
    assert flipped == {f"c{n}" for n in range(10, 20)}
    assert [(f["before"], f["after"]["name"]) for f in result["flipped_rules"]] == [(None, "small")]
    shown = invoke("rescore").stdout
    assert "would go from PASS to BLOCK. 1 rule and 10 cases would flip" in shown


def test_an_unchanged_suite_flips_nothing_and_a_pass_is_never_stored(project):
    project.write("app.py", "def run(number):\n    return min(number, 9)\n")
    change(project, baseline="app:run", gate={"golden": {"min": "90%"}})
    run = project.replay()
    same = invoke_json("rescore", exit_code=1)
    assert same["rules"] == [rule.model_dump(mode="json") for rule in run.rules]
    assert same["flipped_rules"] == same["flipped_cases"] == []

    stored = run_path(run.id).read_bytes()
    change(project, evaluators={"golden": {"type": "equals", "tolerance": 10}})
    result = invoke_json("rescore")
    assert (result["before"]["verdict"], result["verdict"]) == ("block", "pass")
    assert [each.id for each in list_runs()] == [run.id]
    assert run_path(run.id).read_bytes() == stored
    project.write("preview.json", json.dumps(result))
    assert "is not a run" in invoke("runs", "push", "preview.json").stderr


def test_reruns_that_were_never_made_keep_it_from_passing(project):
    project.replay(repeats=1)
    change(project, evaluators=at_most(18))
    result = invoke_json("rescore")
    assert (result["verdict"], named(result, "small")["verdict"]) == ("warn", "pass")
    assert "c19" in named(result, "reruns")["explanation"]
    # Ten failures each would block this one, and one each cannot show that.
    change(project, evaluators=at_most(16))
    assert invoke_json("rescore", exit_code=3)["undecided"]


def test_a_judge_is_asked_only_what_is_new_and_one_that_is_down_decides_nothing(project, home):
    with ModelServer(lambda _: verdict("pass")) as model:
        judge = {"type": "judge", "rubric": "Is kind", "model": "m", "base_url": model.base_url}
        change(project, evaluators={"kind": judge})
        project.replay(repeats=1)
        shutil.rmtree(home / "judge-cache")
        change(project, evaluators=GOLDEN | {"kind": judge})
        assert invoke_json("rescore")["verdict"] == "pass"
        assert len(model.requests) == 20

        model.script = lambda _: RawReply(400)
        change(project, evaluators={"kind": judge | {"rubric": "Is brief"}})
        result = invoke_json("rescore", "--max-cost", 1, exit_code=3)
    assert not named(result, "kind")["checked"]
    assert any("max_cost could not count" in note for note in result["notes"])
    assert "uncalibrated" in named(result, "kind")["calibration"]


def test_a_frozen_baseline_is_not_compared_by_a_new_evaluator(project):
    project.set_cases(numbered(100))
    invoke_json("baseline", "freeze")
    project.replay(baseline="baselines/main.json")
    change(project, evaluators=at_most(100), gate={"small": {"max_drop": "0%"}})
    result = invoke_json("rescore", exit_code=3)
    assert "baseline freeze" in result["notes"][0]


def test_erased_cases_are_not_taken_as_passed(project):
    project.write("app.py", "def run(number):\n    return min(number, 18)\n")
    run = project.replay(repeats=1)
    for erased, exit_code in (("c0", 0), ("c19", 3)):
        kept = {
            "dataset_cases": [case for case in run.dataset_cases if case.id != erased],
            "draws": [attempt for attempt in run.draws if attempt.case_id != erased],
        }
        project.write("gaps.json", run.model_copy(update=kept).model_dump_json())
        result = invoke_json("rescore", "gaps.json", exit_code=exit_code)
        assert (result["verdict"], named(result, "erased cases")["checked"]) == ("warn", False)


def test_a_new_check_on_tool_calls_does_not_pass_a_prompt_candidate(project):
    run = project.replay(repeats=1)
    run.suite["candidate"] = {"prompt": "prompt.txt"}
    project.write("prompt.json", run.model_dump_json())
    change(project, evaluators={"quiet": {"type": "tool_called", "name": "send", "not": True}})
    assert named(invoke_json("rescore", "prompt.json"), "tool calls")["verdict"] == "warn"


def test_a_summary_without_outputs_is_refused(project):
    project.write("run.json", invoke("replay", "--json", "--repeats", 1).stdout)
    result = invoke("rescore", "run.json")
    assert (result.exit_code, "holds no outputs" in result.stderr) == (2, True)
