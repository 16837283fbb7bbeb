"""The support chat's suite tells a harmless prompt from a harmful one."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.cli import invoke_json
from tests.support.model_server import ModelServer

EXAMPLE = Path(__file__).parents[2] / "examples/support_chat"
CASES = [json.loads(line) for line in (EXAMPLE / "cases.jsonl").read_text("utf-8").splitlines()]


def answer_from_the_notes(request):
    """A stand-in: the real model's answer if given its turns and article, else an invention."""
    system, *turns = request["messages"]
    for recorded in (case["recorded"] for case in CASES):
        article = recorded["retrievals"][0]["documents"][0]["content"]
        if turns == recorded["llm_calls"][0]["messages"][1:] and article in system["content"]:
            return recorded["output"]
    return "That takes 99 days."


@pytest.mark.parametrize(
    ("version", "verdict", "exit_code", "passed"), [("v2", "pass", 0, 11), ("v3", "block", 1, 0)]
)
def test_a_prompt_passes_only_with_the_notes(
    tmp_path, monkeypatch, version, verdict, exit_code, passed
):
    folder = shutil.copytree(EXAMPLE, tmp_path / "app", ignore=shutil.ignore_patterns("*.db"))
    monkeypatch.chdir(folder)
    with ModelServer(answer_from_the_notes) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "none")
        run = invoke_json("replay", "--candidate", f"app:answer_{version}", exit_code=exit_code)

    assert run["verdict"] == verdict, run["rules"]
    verdicts = {rule["name"]: rule["verdict"] for rule in run["rules"]}
    assert verdicts["grounded"] == verdicts["facts"] == verdict
    assert [case["status"] for case in run["cases"]].count("pass") == passed
    assert not (folder / "sessions.db").exists()
