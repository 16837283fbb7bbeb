import json
import re
import shutil
import subprocess
from zipfile import ZipFile

import jsonschema
import pytest
import yaml
from uv import find_uv_bin

from goldtrace_replay.scaffold.proposal import propose
from goldtrace_replay.scaffold.requirement import requirement_for
from goldtrace_schemas.case import Case
from tests.replay.project import ignore_machine_load
from tests.support.cli import invoke, invoke_json

WORKFLOW = ".github/workflows/goldtrace.yml"


@pytest.fixture
def project(tmp_path, monkeypatch):
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder


def test_the_starter_passes_against_its_frozen_baseline_and_blocks_once_broken(project):
    assert invoke("init").exit_code == 0
    ignore_machine_load(project / "goldtrace.yaml")
    assert invoke("replay", "--dry-run").exit_code == 0
    passed = invoke_json("replay")
    assert (passed["verdict"], passed["baseline_kind"]) == ("pass", "frozen")
    assert {"schema", "golden"} <= {rule["name"] for rule in passed["rules"] if rule["blocking"]}

    app = project / "starter_app.py"
    app.write_text(app.read_text().replace('"password", ', ""))
    assert invoke_json("replay", exit_code=1)["cases"][0]["id"] == "reset-password"


def test_the_editor_schema_accepts_the_suite_and_catches_a_misspelt_key(project):
    invoke("init", "--candidate", "app:run")
    schema = json.loads((project / "goldtrace.schema.json").read_text())
    suite = yaml.safe_load((project / "goldtrace.yaml").read_text())
    jsonschema.validate(suite, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(suite | {"concurency": 2}, schema)


def test_the_workflow_goes_to_the_root_of_the_repository_and_runs_in_the_folder(project):
    invoke("init", "services/leads", "--candidate", "app:run")
    workflow = yaml.safe_load((project / WORKFLOW).read_text())
    assert workflow["defaults"]["run"]["working-directory"] == "services/leads"
    jobs = ["lint", "unit_tests", "schema_tests", "ai_eval_tests", "cost_guard", "build"]
    assert list(workflow["jobs"]) == jobs
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", WORKFLOW], check=True)


def test_nothing_is_written_when_one_file_exists(project):
    (project / "goldtrace.yaml").write_text("mine")
    result = invoke("init")
    assert result.exit_code == 2
    assert "goldtrace.yaml" in result.stderr
    assert sorted(path.name for path in project.iterdir()) == [".git", "goldtrace.yaml"]
    assert (project / "goldtrace.yaml").read_text() == "mine"


def test_a_suite_for_free_text_cases_runs_without_equals(project):
    (project / "app.py").write_text("def answer(question):\n    return f'About {question}: yes.'\n")
    (project / "qa.jsonl").write_text('{"input": "refunds", "expected": "Within 30 days."}\n')
    invoke("init", "--candidate", "app:answer", "--dataset", "qa.jsonl")
    assert "equals" not in (project / "goldtrace.yaml").read_text()
    assert invoke("baseline", "freeze").exit_code == 0
    assert invoke_json("replay")["verdict"] != "block"


@pytest.mark.parametrize(
    ("answers", "paths"),
    [
        (["spam", "ham", "spam", "ham"], ["@"]),
        (["Paris", "Rome", "Oslo", "Bern"], ["@"]),
        (["Sure.", "Sure."], []),
        ([{"ok": True, "why": "It is quite clearly so", "n": 1}] * 2, ["ok", "n"]),
        ([{"next action": "call"}] * 2, ['"next action"']),
        ([None], []),
    ],
)
def test_equals_is_proposed_for_all_but_free_text(answers, paths):
    cases = [Case(input=n, expected=answer) for n, answer in enumerate(answers)]
    golden = propose(cases).evaluators.get("golden", {"path": []})
    assert golden.get("path", ["@"]) == paths


def test_a_candidate_that_names_no_function_writes_nothing(project):
    result = invoke("init", "--candidate", "app.py")
    assert (result.exit_code, "app:qualify" in result.stderr) == (2, True)
    assert not (project / "goldtrace.yaml").exists()


@pytest.mark.parametrize("options", [[], ["--candidate", "app:run"]])
def test_a_flat_project_still_builds(project, options):
    (project / "app.py").write_text("def run(text):\n    return {'label': 'Spam'}\n")
    (project / "pyproject.toml").write_text('[project]\nname = "shop"\nversion = "1"\n')
    assert invoke("init", *options).exit_code == 0
    assert invoke("baseline", "freeze").exit_code == 0
    assert invoke("replay", "--dry-run").exit_code == 0
    subprocess.run([find_uv_bin(), "build", "--wheel", "--quiet"], check=True)
    (wheel,) = project.glob("dist/*.whl")
    assert [name for name in ZipFile(wheel).namelist() if "dist-info" not in name] == ["app.py"]


@pytest.mark.parametrize(
    ("url", "commit", "source"),
    [
        ("https://me:token@example.com/g.git", "abc", "git+https://example.com/g.git@abc"),
        ("ssh://git@example.com/g.git", "abc", "git+ssh://git@example.com/g.git@abc"),
        ("https://example.com/g.whl?token=1", None, "https://example.com/g.whl"),
        ("file:///nowhere", "abc", "git+URL"),
    ],
)
def test_the_workflow_installs_goldtrace_from_where_it_came(url, commit, source):
    record = {"url": url, "vcs_info": {"commit_id": commit}}
    assert requirement_for(json.dumps(record)) == f"goldtrace @ {source}"


def test_an_install_from_a_clone_names_the_clones_origin(tmp_path):
    identity = "-c user.name=Test -c user.email=test@example.com -c commit.gpgsign=false"
    origin = "remote add origin git@example.com:team/g.git"
    for command in ("init -q", origin, f"{identity} commit -q --allow-empty -m One"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    required = requirement_for(json.dumps({"url": tmp_path.as_uri(), "dir_info": {}}))
    assert re.fullmatch(r"goldtrace @ git\+ssh://git@example.com/team/g.git@\w{40}", required)
