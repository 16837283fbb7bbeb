import json
import shutil

import pytest

from goldtrace_replay import run_suite
from goldtrace_replay.running.runner import replay
from goldtrace_replay.runs import run_store
from goldtrace_replay.suite import load_suite
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.sign_off import case_fingerprint
from tests.replay.project import Project, numbered, rule
from tests.support.model_server import ModelServer, RawReply, completion

MODEL_APP = """
    import os
    import openai

    client = openai.OpenAI()

    def run(number):
        reply = client.chat.completions.create(
            model=os.environ.get("APP_MODEL", "gpt-4o-mini"),
            messages=[
                {"role": "system", "content": "Say it back."},
                {"role": "user", "content": str(number)},
            ],
        )
        return int(reply.choices[0].message.content)
"""
# Without the openai client, whose import is most of a short run's time.
PLAIN_MODEL_APP = """
    import os
    import httpx2

    client = httpx2.Client(base_url=os.environ["OPENAI_BASE_URL"], trust_env=False)

    def run(number):
        model = os.environ.get("APP_MODEL", "gpt-4o-mini")
        request = {"model": model, "messages": [{"role": "user", "content": str(number)}]}
        reply = client.post("/chat/completions", json=request).json()
        return int(reply["choices"][0]["message"]["content"])
"""


@pytest.fixture
def model(monkeypatch):
    """Gives the input back, for 15 cents a call at gpt-4o-mini's price."""

    def script(request):
        said = request["messages"][-1]["content"]
        return RawReply(200, completion(said, request["model"], 1_000_000, 0))

    with ModelServer(script) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "not-a-real-key")
        yield server


def test_run_suite_explains_a_block_and_stores_every_run(tmp_path, home):
    project = Project(
        tmp_path, "def run(n): return n\ndef bad(n): return n if n > 2 else '\\ud800'"
    )
    passed = run_suite(project.suite)
    with pytest.raises(AssertionError, match=r"(?s)BLOCK golden, ≥ 90%: 85% passed.*case c0"):
        run_suite(project.suite, candidate="app:bad")

    blocked, first = run_store.list_runs()
    assert (blocked.verdict, first.id, first.draws) == ("block", passed.id, [])
    assert run_store.load_run("latest").draws[0].recording.output == "\ud800"
    assert run_store.load_run(passed.id[:-1]).model_dump() == passed.model_dump()
    with pytest.raises(GoldtraceError, match="2 runs start with"):
        run_store.load_run("2")
    with pytest.raises(GoldtraceError, match="no run 'absent'"):
        run_store.load_run("absent")
    assert list((home / "journals").iterdir()) == []
    assert (home / ".gitignore").read_text() == "*\n"

    run_store.run_path(passed.id).write_text('{"format": 3}')
    with pytest.raises(GoldtraceError, match=r"has format 3.*Upgrade Goldtrace"):
        run_store.load_run(passed.id)


def test_an_empty_dataset_is_an_error(tmp_path):
    with pytest.raises(GoldtraceError, match="no cases"):
        Project(tmp_path, "def run(n): return n", []).replay()


def test_a_cost_limit_leaves_the_run_undecided_and_resume_pays_only_for_the_rest(tmp_path, model):
    project = Project(tmp_path, PLAIN_MODEL_APP, repeats=1)
    stopped = project.replay(max_cost=2.9)
    assert (stopped.verdict, stopped.undecided, len(model.requests)) == ("warn", True, 19)
    assert stopped.workflow_cost_usd == pytest.approx(2.85)
    assert not rule(stopped, "max cost").checked

    resumed = replay(load_suite(project.suite), resume=True)
    assert (resumed.verdict, len(resumed.draws), len(model.requests)) == ("pass", 20, 20)


def test_resume_notices_a_model_that_the_environment_changed(tmp_path, model, monkeypatch):
    project = Project(tmp_path, PLAIN_MODEL_APP, repeats=1)
    project.replay(max_cost=1)
    monkeypatch.setenv("APP_MODEL", "home-made")
    resumed = replay(load_suite(project.suite, {"max_cost": 1}), resume=True)
    assert [attempt.recording.llm_calls[0].model for attempt in resumed.draws] == ["home-made"] * 20
    assert resumed.workflow_cost_usd is None
    assert any("price is unknown" in note for note in resumed.notes)


def test_several_changes_at_once_are_named(tmp_path, model):
    call = {"model": "gpt-4o", "messages": [{"role": "system", "content": "Repeat it."}]}
    cases = numbered(1, recorded={"output": 0, "llm_calls": [call]})
    run = Project(tmp_path, MODEL_APP, cases, repeats=1).replay()
    assert run.changed == ["prompt", "model_settings"]
    assert "prompt and model settings changed at once" in run.notes[0]


def test_a_sign_off_holds_for_the_same_candidate_in_another_checkout(tmp_path):
    (tmp_path / "laptop").mkdir()
    cases = numbered(2, critical=True)
    project = Project(tmp_path / "laptop", "def run(n): return n", cases, sign_off="signed.json")
    unsigned = project.replay()
    assert (unsigned.undecided, rule(unsigned, "sign-off").checked) == (True, False)

    sign_offs = [
        {
            "case_id": case.id,
            "case_fingerprint": case_fingerprint(case),
            "fingerprint": unsigned.candidate.fingerprint,
            "approved": True,
            "reviewer": "reviewer",
            "signed_at": "2026-01-01T00:00:00Z",
        }
        for case in unsigned.dataset_cases
    ]
    project.write("signed.json", json.dumps({"format": 2, "sign_offs": sign_offs}))
    assert "Upgrade Goldtrace" in rule(project.replay(), "sign-off").explanation
    project.write("signed.json", json.dumps({"format": 1, "sign_offs": sign_offs}))
    shutil.copytree(project.folder, tmp_path / "ci")
    assert run_suite(tmp_path / "ci" / "goldtrace.yaml").verdict == "pass"
    project.edit("app.py", "return n", "return n + 0")
    assert project.replay().undecided


def test_a_prompt_does_not_pass_on_the_tool_calls_of_the_recording(tmp_path):
    recorded = {"tool_calls": [{"name": "refund", "source_hash": "old"}]}
    refunds = {"refunds": {"type": "tool_called", "name": "refund"}}
    with ModelServer(lambda _: "No.") as server:
        prompt = {"model": "small", "base_url": server.base_url}
        cases = numbered(1, recorded=recorded, expected=None)
        project = Project(tmp_path, "", cases, candidate=prompt, evaluators=refunds, repeats=1)
        run = project.replay()
    assert [each.name for each in run.rules if each.verdict != "pass"] == ["tool calls"]
