import json
from pathlib import Path

import pytest

from goldtrace_cli.demo.tour import run_tour
from goldtrace_cli.demo.workspace import Workspace
from tests.support.cli import invoke, run
from tests.support.model_server import ModelServer, RawReply

README = Path(__file__).parents[2] / "README.md"


def stored_runs(folder):
    files = sorted((folder / ".goldtrace/runs").glob("*.json"))
    runs = [json.loads(file.read_bytes()) for file in files]
    return {each["candidate"]["version"]: each for each in runs}


def crm_rows(folder):
    return len((folder / "crm.jsonl").read_text().splitlines())


def test_the_demo_passes_one_prompt_blocks_the_other_and_never_writes_in_replay(tmp_path):
    (tmp_path / "goldtrace-demo").mkdir()
    (tmp_path / "goldtrace-demo/mine.txt").write_text("an earlier experiment")
    with ModelServer(lambda request: RawReply(500)) as production:
        settings = {"GOLDTRACE_URL": production.base_url, "COLUMNS": "200"}
        done = run("demo", cwd=tmp_path, env=settings, timeout=280)

    assert done.returncode == 0, done.stderr
    folder = tmp_path / "goldtrace-demo-2"
    runs = stored_runs(folder)
    # Latency is measured, so on a busy machine that rule alone may warn.
    assert {rule["verdict"] for rule in runs["v2"]["rules"] if rule["kind"] != "latency"} == {
        "pass"
    }
    assert [case["change"] for case in runs["v2"]["cases"]].count("better") == 1
    assert runs["v3"]["verdict"] == "block"
    assert "STAND-IN" in done.stdout
    shown = README.read_text(encoding="utf-8").split("```text\n")[1].partition("```")[0]
    # Its line for v2 would read WARN with the latency rule.
    assert {line for line in shown.splitlines() if line and " v2, " not in line} <= {
        line.rstrip() for line in done.stdout.splitlines()
    }
    assert crm_rows(folder) == 40
    assert production.requests == []
    assert [file.name for file in (tmp_path / "goldtrace-demo").iterdir()] == ["mine.txt"]


def test_a_folder_with_files_in_it_is_refused(tmp_path):
    (tmp_path / "app.py").write_text("mine")
    result = invoke("demo", tmp_path)
    assert result.exit_code == 2
    assert "not empty" in result.stderr
    assert (tmp_path / "app.py").read_text() == "mine"


@pytest.mark.model
@pytest.mark.timeout(3600)
def test_a_real_model_without_its_examples_is_blocked(tmp_path, real_model):
    folder = tmp_path / "demo"
    workspace = Workspace.create(folder, real_model.name, real_model.base_url)
    # Half of the leads, since a call can take ten seconds on a small CPU.
    leads = workspace.lines("leads.jsonl")[:20]
    (folder / "leads.jsonl").write_text("\n".join(leads), encoding="utf-8")
    run_tour(workspace, keep_serving=False)

    runs = stored_runs(folder)
    recorded = [case["recorded"] for case in runs["v3"]["dataset_cases"]]
    assert len(recorded) >= 3
    assert all(each["llm_calls"][0]["model"] == real_model.name for each in recorded)
    assert all(each["usage"]["output_tokens"] > 0 for each in recorded)
    schema = {v: next(r for r in runs[v]["rules"] if r["name"] == "schema") for v in runs}
    assert runs["v3"]["verdict"] == schema["v3"]["verdict"] == "block"
    assert schema["v3"]["candidate"] < 0.5 < schema["v2"]["candidate"]
    assert crm_rows(folder) == len(leads)
