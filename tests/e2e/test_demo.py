import json
from pathlib import Path

import pytest

from goldtrace_cli.demo.workspace import Workspace
from tests.support.cli import invoke, run
from tests.support.model_server import ModelServer, RawReply
from tests.support.providers import Call, Says, StandIn

README = Path(__file__).parents[2] / "README.md"


def stored_runs(folder):
    files = sorted((folder / ".goldtrace/runs").glob("*.json"))
    runs = [json.loads(file.read_bytes()) for file in files]
    return {each["candidate"]["version"]: each for each in runs}


@pytest.mark.long
def test_the_demo_passes_one_policy_blocks_the_other_and_never_writes_in_replay(tmp_path):
    (tmp_path / "goldtrace-demo").mkdir()
    (tmp_path / "goldtrace-demo/mine.txt").write_text("an earlier experiment")
    with ModelServer(lambda request: RawReply(500)) as production:
        settings = {"GOLDTRACE_URL": production.base_url, "COLUMNS": "200"}
        done = run("demo", cwd=tmp_path, env=settings, timeout=280)

    assert done.returncode == 0, done.stderr
    folder = tmp_path / "goldtrace-demo-2"
    runs = stored_runs(folder)
    assert (runs["v2"]["verdict"], runs["v3"]["verdict"]) == ("pass", "block")
    assert {"local", "stub"} <= runs["v3"]["rungs"].keys()
    assert "STAND-IN" in done.stdout
    shown = README.read_text(encoding="utf-8").split("```text\n")[1].partition("```")[0]
    assert shown in done.stdout
    assert len((folder / "refunds.jsonl").read_text().splitlines()) == 7
    assert production.requests == []
    assert [file.name for file in (tmp_path / "goldtrace-demo").iterdir()] == ["mine.txt"]


def test_a_folder_with_files_in_it_is_refused(tmp_path):
    (tmp_path / "app.py").write_text("mine")
    result = invoke("demo", tmp_path)
    assert result.exit_code == 2
    assert "not empty" in result.stderr
    assert (tmp_path / "app.py").read_text() == "mine"


def test_a_named_model_is_called_in_the_way_that_its_provider_accepts(tmp_path, monkeypatch):
    def script(asked):
        if len(provider.asked) == 1:
            return Says("", [Call("calculate", {"expression": "2 ** 8"})])
        return Says("Sorry.")

    with StandIn(script) as provider:
        settings = provider.environment()
        monkeypatch.setenv("OPENAI_API_KEY", settings["OPENAI_API_KEY"])
        workspace = Workspace.create(tmp_path / "demo", "my-model", settings["OPENAI_BASE_URL"])
        (workspace.folder / "ask.py").write_text(
            "import app\nassert app.chat('c', 'Hello') == app.chat('c', 'Well?') == 'Sorry.'\n"
            "assert 'Use only numbers' in app.histories['c'][2]['content']"
        )
        workspace.python("ask.py")
    assert [(asked.model, asked.refusal) for asked in provider.asked] == [("my-model", None)] * 3
