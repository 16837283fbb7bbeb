"""`goldtrace compare` and `runs diff`, with real workers and a stand-in for the models."""

import json
import subprocess
from collections import Counter

import pytest

from goldtrace_replay.runs.run_store import load_run
from tests.replay.project import Project
from tests.support.cli import invoke, invoke_json
from tests.support.model_server import ModelServer, RawReply, completion

APP = """
    import os
    import httpx2

    client = httpx2.Client()

    def run(number):
        model = os.environ.get("MODEL", "gpt-4o")
        messages = [
            {"role": "system", "content": f"Repeat the number.\\nYou are {model}."},
            {"role": "user", "content": str(number)},
        ]
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        reply = client.post(url, json={"model": model, "messages": messages}).json()
        return reply["choices"][0]["message"]["content"]
"""
DEAR, CHEAP, WRONG = "gpt-4o", "gpt-4o-mini", "gpt-4.1-nano"


def answer(request):
    """The cheapest model is always wrong, and so is any that is told to be."""
    *prompt, asked = (message["content"] for message in request["messages"])
    is_wrong = request["model"] == WRONG or "Be wrong." in prompt
    return RawReply(200, completion("<b>no</b>" if is_wrong else asked, request["model"]))


@pytest.fixture
def models(monkeypatch):
    with ModelServer(answer) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        yield server


@pytest.fixture
def project(tmp_path, monkeypatch, models):
    monkeypatch.chdir(tmp_path)
    cases = [{"id": f"c{n}", "input": f"n{n}", "expected": f"n{n}"} for n in range(30)]
    return Project(tmp_path, APP, cases, repeats=1)


def on(*names):
    return [word for name in names for word in ("--candidate", f"MODEL={name}")]


def calls(models):
    return Counter(request["model"] for request in models.requests)


def test_the_cheapest_that_passes_wins_and_the_baseline_runs_once(project, models):
    line = "compare", "--baseline", "app:run", *on(WRONG, "gpt-4.1", CHEAP), "--html", "all.html"
    result = invoke_json(*line)

    wrong, dearer, cheap = result["candidates"]
    assert [wrong["verdict"], dearer["verdict"], cheap["verdict"]] == ["block", "pass", "pass"]
    assert (result["recommended"], result["better_than_the_rest"]) == (f"MODEL={CHEAP}", None)
    made = calls(models)
    assert wrong["stopped_early"]
    assert made.pop(WRONG) <= 18
    assert made == {DEAR: 30, "gpt-4.1": 30, CHEAP: 30}
    order = [request["model"] for request in models.requests]
    assert max(map(order.index, made)) < 24, "Each has had a turn before any has its second."
    run = load_run(cheap["run"])
    assert (run.baseline_kind, run.entry.runs[0]) == ("live", wrong["run"])
    assert run.workflow_cost_usd == pytest.approx(30 * cheap["cost_usd"])
    report = (project.folder / "all.html").read_text()
    assert "Quality against cost a call" in report
    assert "&lt;b&gt;no" in report
    assert "<b>no" not in report

    diff = invoke_json("runs", "diff", dearer["run"], wrong["run"])
    assert len(diff["broken"]) == calls(models)[WRONG] == 30 - len(diff["unscored"])
    changed = {each["what"]: (each["before"], each["after"]) for each in diff["changed"]}
    assert changed["model"] == ("gpt-4.1", WRONG)
    assert changed["prompt"] == ("You are gpt-4.1.", f"You are {WRONG}.")
    shown = invoke("runs", "diff", wrong["run"], cheap["run"], "--limit", 2, "--html", "diff.html")
    assert "Fixed (" in shown.stdout
    assert "more, which --limit shows" in shown.stdout
    assert "What changed" in (project.folder / "diff.html").read_text()


@pytest.mark.long
def test_models_and_prompts_make_a_grid(project):
    project.write("right.txt", "Be right.")
    project.write("wrong.txt", "Be wrong.")
    grid = "--model", DEAR, "--model", CHEAP, "--prompt", "wrong.txt", "--prompt", "right.txt"
    result = invoke("compare", *grid)
    assert result.exit_code == 0, result.output
    assert f"BLOCK wrong.txt on {DEAR} " in result.stdout
    assert "cannot be told apart on quality; about" in result.stdout
    assert f"Recommended: right.txt on {CHEAP}, the cheapest of the 2 that pass." in result.stdout


def test_a_variable_that_the_app_never_reads_is_pointed_out(project):
    line = "compare", "--baseline", "app:run", "--candidate", f"MODLE={CHEAP}", *on("gpt-4.1")
    result = invoke_json(*line)
    [said] = [each for each in result["findings"] if "the same code" in each]
    assert said.startswith(f"MODLE={CHEAP} ran the same code, prompt and model as the baseline,")
    assert result["recommended"] == "MODEL=gpt-4.1"


def test_the_baseline_is_named_and_progress_counts_the_announced_calls(project, monkeypatch):
    monkeypatch.setattr("goldtrace_cli.progress._SECONDS_BETWEEN_LINES", -1)
    result = invoke("compare", "--baseline", "app:run", "--candidate", f"MODLE={CHEAP}")
    assert "up to 60 calls" in result.stderr
    counts = [line for line in result.stderr.splitlines() if line.endswith(" done.")]
    assert counts == [f"{done} of 60 done." for done in range(1, 61)]
    assert "app:run" in result.stdout.splitlines()[0]
    assert "so none is recommended" in result.stdout


def test_nobody_is_recommended_if_none_passes(project):
    result = invoke_json("compare", *on(WRONG), exit_code=1)
    assert (result["recommended"], result["candidates"][0]["passes"]) == (None, False)


@pytest.mark.long
def test_one_cost_limit_covers_all_and_resuming_pays_for_nothing_twice(project, models):
    line = "compare", "--baseline", "app:run", *on("gpt-4.1")
    stopped = invoke_json(*line, "--max-cost", 0.015, exit_code=3)
    assert 0.014 < stopped["cost_usd"] <= 0.015
    assert stopped["recommended"] is None
    assert invoke_json(*line, "--resume")["recommended"] == "MODEL=gpt-4.1"
    assert calls(models) == {DEAR: 30, "gpt-4.1": 30}


def test_a_commit_and_an_endpoint_are_candidates_too(project):
    identity = "-c", "user.name=Test", "-c", "user.email=test@example.com"
    for command in ("init -qb main", "add .", "commit -q --no-gpg-sign --no-verify -m Start"):
        subprocess.run(["git", *identity, *command.split()], check=True)
    project.write("app.py", "def run(number): return 0")
    with ModelServer(lambda sent: RawReply(200, {"output": sent["input"]})) as endpoint:
        result = invoke_json("compare", "--candidate", endpoint.base_url, "--candidate", "git:main")
    assert [each["passes"] for each in result["candidates"]] == [True, True]
    assert result["recommended"] == "git:main", "The endpoint's cost is unknown."


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ([], "Name the candidates"),
        ([*on(CHEAP), "--candidate", "app:gone"], "Cannot load app:gone, so no case was run"),
        (["--candidate", "app"], "'app' cannot run"),
        (["--candidate", "{model: "], "Cannot read the candidate"),
        (["--candidate", json.dumps({"modle": "x"})], "modle"),
        (["--candidate", "A=1 {model: x}"], "runs no Python code"),
        (["--model", ""], "one is empty"),
    ],
)
def test_a_mistake_in_one_candidate_costs_nothing(project, models, arguments, complaint):
    result = invoke("compare", *arguments)
    assert (result.exit_code, models.requests) == (2, [])
    assert complaint in result.output
