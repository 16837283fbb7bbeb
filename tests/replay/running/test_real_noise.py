"""Freezing and gating a workflow whose results vary, from the command line."""

import json
import subprocess

from goldtrace_replay.runs.erasure import with_erased
from tests.replay.project import Project, numbered, rule
from tests.support.cli import invoke, invoke_json

# The counter stands in for a model that sometimes looks twice, or answers wrongly.
UNSTEADY = """
    import itertools, collections, goldtrace

    visits = collections.defaultdict(itertools.count)

    @goldtrace.retriever
    def search(query: str) -> list[str]:
        raise ConnectionError("the index is a service")

    @goldtrace.workflow
    def run(number):
        search(f"item{number} return policy")
        if (number + next(visits[number])) % 5 == 0:
            search("delivery times")
        return number

    def half_right(number):
        return number if next(visits[number]) % 2 else None

    def steady(number):
        return number
"""


def recorded(number):
    call = {"name": "search", "arguments": {"query": f"item{number} return policy"}, "result": []}
    return {"output": number, "trace_id": f"{number:032x}", "tool_calls": [call]}


def project_in(folder, monkeypatch, **suite):
    monkeypatch.chdir(folder)
    cases = [case | {"recorded": recorded(case["input"])} for case in numbered(20)]
    return Project(folder, UNSTEADY, cases, **suite)


def test_an_extra_lookup_does_not_fail_ci_against_a_frozen_baseline(tmp_path, monkeypatch, home):
    project = project_in(tmp_path, monkeypatch)
    before = project.replay()
    assert before.undecided
    assert "without a frozen baseline" in rule(before, "golden").explanation

    frozen = invoke_json("baseline", "freeze")
    assert (frozen["attempts"], frozen["rates"]["golden"]["unscored"]) == (400, 80)
    result = invoke("replay", "--baseline", "baselines/main.json")
    assert result.exit_code == 0, result.output
    assert "80 of 100 attempts (80%) were verified" in " ".join(result.stdout.split())

    [quote] = rule(before, "golden").quotes
    assert "delivery times" in rule(before, "golden").explanation
    erased = with_erased(before, {f"{int(quote.case_id[1:]):032x}"})
    assert rule(erased, "golden").explanation.endswith("frozen baseline: (erased).")
    assert with_erased(before, {f"{19:032x}"}).rules == before.rules


def test_freeze_says_that_a_default_floor_gives_way(tmp_path, monkeypatch, home):
    project = project_in(tmp_path, monkeypatch, candidate="app:half_right")
    assert "goldtrace baseline freeze" in rule(project.replay(), "golden").explanation
    said = " ".join(invoke("baseline", "freeze").stdout.split())
    assert "below the default floor of 90%, so the default is no drop" in said
    assert "from 400 attempts" in said
    assert invoke("replay", "--baseline", "baselines/main.json").exit_code == 0


def test_a_frozen_baseline_names_its_commit(tmp_path, monkeypatch, home):
    def git(*words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com", *words]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    def freeze(*options):
        invoke_json("baseline", "freeze", "--repeats", 1, *options)
        stored = json.loads((tmp_path / "baselines/main.json").read_text())
        return stored.get("commit"), stored.get("uncommitted", False)

    project = project_in(tmp_path, monkeypatch, candidate="app:steady")
    assert freeze() == (None, False)
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "first")
    first = git("rev-parse", "HEAD")
    (tmp_path / "baselines/main.json").unlink()
    assert freeze() == (first, False)
    git("switch", "-c", "next")
    git("commit", "-am", "second")
    project.edit("app.py", "the index", "our index")
    assert freeze() == (git("rev-parse", "HEAD"), True)
    assert freeze("--candidate", "git:main") == (first, False)


def test_a_run_in_which_nothing_reads_the_approved_answers_is_no_pass(tmp_path, monkeypatch, home):
    evaluators = {"small": {"type": "range", "max": 100}}
    run = project_in(tmp_path, monkeypatch, candidate="app:steady", evaluators=evaluators).replay()
    assert run.verdict == "warn"
    assert "approved answers" in rule(run, "expectations").explanation
