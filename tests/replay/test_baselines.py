import json
import subprocess

import pytest

from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.suite import load_suite
from goldtrace_schemas.errors import GoldtraceError
from tests.replay.harness import listening
from tests.replay.project import CRASHING_ONCE, FALLING_BACK, Project, numbered, rule
from tests.support.model_server import ModelServer

APP = """
    import os
    from pathlib import Path

    import goldtrace

    HERE = Path(__file__).parent

    @goldtrace.retriever
    def search(number):
        with open(HERE / "searches.log", "a") as log:
            log.write("x")
        return [str(number)]

    @goldtrace.tool(writes=True)
    def save(number):
        (HERE / "saved").touch()

    def run(number):
        [found] = search(number)
        save(number)
        return int(found)

    def echo(number):
        return number

    def worse(number):
        return number if number > 3 else -1

    def leaky(number):
        if number == 0:
            raise ValueError("Incorrect API key: sk-proj-" + "aB3dE6gH9jK2" * 4)
        return {"said": "the password is " + os.environ["CRM_PASSWORD"]}
"""
NO_DROP = {"golden": {"max_drop": "0%"}}


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, APP, baseline="base.json", gate=NO_DROP, repeats=2)


def test_a_frozen_baseline_is_compared_and_never_silently_when_out_of_date(project):
    made = freeze(load_suite(project.suite, {"candidate": "app:echo"}))
    assert (made.path, made.rates["golden"].passed) == (project.folder / "base.json", 40)

    worse = project.replay(candidate="app:worse")
    assert (worse.verdict, worse.baseline_kind) == ("block", "frozen")
    assert [case.change for case in worse.cases[:5]] == ["worse"] * 4 + ["same"]

    project.set_cases(numbered(21))
    grown = project.replay(candidate="app:echo")
    assert (grown.verdict, grown.undecided, grown.changed) == ("warn", False, ["dataset"])
    assert "20 of today's 21" in rule(grown, "baseline").explanation

    stricter = {"golden": {"type": "equals", "tolerance": 0.5}}
    rescored = project.replay(candidate="app:echo", evaluators=stricter)
    assert (rescored.undecided, rescored.changed) == (True, ["evaluators", "dataset"])

    project.set_cases(numbered(3, expected="other"))
    with pytest.raises(GoldtraceError, match="holds none of these cases"):
        project.replay()


def test_recorded_tool_results_serve_hand_written_cases_and_a_changed_retriever_never_passes(
    project,
):
    with pytest.raises(GoldtraceError, match=r"Nothing was frozen.*--record"):
        freeze(load_suite(project.suite))
    freeze(load_suite(project.suite), record=True)
    assert freeze(load_suite(project.suite)).recorded == 20

    unchanged = project.replay()
    assert (unchanged.verdict, unchanged.not_exercised) == ("pass", ["save", "search"])
    assert unchanged.rungs.keys() == {"recording", "stub"}

    project.edit("app.py", "return [str(number)]", "return ['-1']")
    hidden = project.replay()
    assert (hidden.verdict, hidden.undecided) == ("warn", True)
    assert "tools: {search: live}" in rule(hidden, "changed code").explanation
    exercised = project.replay(tools={"search": "live"})
    assert (exercised.verdict, exercised.changed) == ("block", ["retrieval"])
    assert not (project.folder / "saved").exists()


def test_a_frozen_file_holds_no_secrets(project, monkeypatch):
    monkeypatch.setenv("CRM_PASSWORD", "correct horse")
    text = freeze(load_suite(project.suite, {"candidate": "app:leaky"})).path.read_text()
    assert "Incorrect API key" in text
    assert "aB3dE6gH9jK2" not in text
    assert "correct horse" not in text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "goldtrace baseline freeze"),
        ("<<<<<<< HEAD", "is not JSON"),
        ('{"type": "object"}', "is not a frozen baseline"),
        ('{"format": 1}', "is damaged"),
        ('{"format": 3}', "Upgrade Goldtrace"),
    ],
)
def test_a_frozen_file_that_cannot_be_used(project, content, message):
    if content:
        project.write("base.json", content)
    with pytest.raises(GoldtraceError, match=message):
        project.replay()


def test_freezing_does_not_overwrite_another_kind_of_file(project):
    project.write("package.json", '{"name": "mine"}')
    with pytest.raises(GoldtraceError, match="is not a frozen baseline"):
        freeze(load_suite(project.suite), project.folder / "package.json")
    assert json.loads((project.folder / "package.json").read_text()) == {"name": "mine"}


def test_a_live_baseline_runs_beside_the_candidate(project):
    run = project.replay(candidate="app:worse", baseline="app:echo")
    assert (run.verdict, run.baseline.reference) == ("block", "app:echo")
    assert rule(run, "golden").baseline_rate.passed == 40


def test_a_crash_while_freezing_is_told_to_every_later_run(tmp_path):
    project = Project(tmp_path, CRASHING_ONCE, numbered(2), baseline="base.json", repeats=1)
    freeze(load_suite(project.suite))
    assert any("exited with code 3" in note for note in project.replay().notes)


def test_a_live_baseline_that_was_refused_something_is_no_measure(tmp_path):
    with listening() as production:
        app = FALLING_BACK.replace("URL", production.url)
        project = Project(tmp_path, app, numbered(2), gate=NO_DROP, repeats=1)
        run = project.replay(candidate="app:echo", baseline="app:run")
    assert [each.name for each in run.rules if each.verdict != "pass"] == ["baseline faults"]
    assert production.hits == []


def test_a_version_in_git_can_be_frozen_or_run_beside_the_working_tree(tmp_path):
    project = Project(tmp_path, "def run(n): return n", gate=NO_DROP, repeats=1)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
        subprocess.run([*git, *words], cwd=tmp_path, check=True, capture_output=True)
    project.edit("app.py", "return n", "return -n")
    assert project.replay(baseline="git:main").verdict == "block"
    assert freeze(load_suite(project.suite, {"candidate": "git:main"})).rates["golden"].passed == 20


def test_a_prompt_runs_as_it_is_in_git(tmp_path):
    with ModelServer(lambda _: "0") as server:
        prompt = {"prompt": "new.txt", "model": "small", "base_url": server.base_url}
        project = Project(tmp_path, "", numbered(1), candidate=prompt, repeats=1)
        project.write("new.txt", "Committed.")
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for words in (["init", "-b", "main"], ["add", "."], ["commit", "-m", "Start"]):
            subprocess.run([*git, *words], cwd=tmp_path, check=True, capture_output=True)
        project.write("new.txt", "Edited.")
        project.replay(candidate="git:main")
    assert {request["messages"][0]["content"] for request in server.requests} == {"Committed."}


def test_a_recorded_baseline_is_scored_and_knows_the_source_it_ran(tmp_path):
    def recorded(number):
        call = {"name": "search", "arguments": {"number": number}, "result": [str(number)]}
        saved = {"name": "save", "arguments": {"number": number}}
        calls = {"retrievals": [call | {"source_hash": "old"}], "tool_calls": [saved]}
        return {"output": number, "latency_ms": 900} | calls

    cases = [case | {"recorded": recorded(case["input"])} for case in numbered(20)]
    run = Project(tmp_path, APP, cases, repeats=1).replay()
    assert (run.baseline_kind, rule(run, "golden").baseline) == ("recorded", 1)
    assert (rule(run, "golden").verdict, rule(run, "latency").verdict) == ("pass", "pass")
    assert (run.verdict, rule(run, "changed code").checked) == ("warn", False)


def test_a_changed_retriever_is_noticed_under_the_name_of_the_old_one(tmp_path):
    app = """
        import goldtrace

        @goldtrace.retriever(name="search")
        def broken_search(number):
            return []

        @goldtrace.retriever
        def search(number):
            return [number]

        def run(number):
            return broken_search(number)[0]

        def old(number):
            return search(number)[0]
    """
    cases = [
        case | {"recorded": {"retrievals": [{"name": "search", "result": [case["input"]]}]}}
        for case in numbered(3)
    ]
    run = Project(tmp_path, app, cases, baseline="app:old", repeats=1).replay()
    assert (run.verdict, rule(run, "golden").verdict) == ("warn", "pass")
    assert "search" in rule(run, "changed code").explanation
