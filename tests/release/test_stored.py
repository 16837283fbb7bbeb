"""What each release wrote opens, whole, in this one. Never edit a file under stored/."""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from goldtrace_replay.calibration.record import CALIBRATION_FILE, read_calibrations
from goldtrace_replay.suite import load_suite
from tests.release.write_stored import LEADS, RELEASES, STORED, stand_in_model
from tests.support.cli import invoke, invoke_json
from tests.support.model_server import ModelServer
from tests.support.server import Server, wait_until

# Sentences for people, which a release may reword.
WORDING = {"explanation", "limit", "notes", "summary"}


@pytest.fixture(autouse=True, params=RELEASES)
def release(request, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / request.param, tmp_path / "project"))
    with ModelServer(stand_in_model) as model:
        monkeypatch.setenv("OPENAI_BASE_URL", model.base_url)
        yield


def stored(name):
    return json.loads(Path(name).read_bytes())


def assert_kept(then, now, where):
    """A later release may add keys, and nothing else."""
    if isinstance(then, dict):
        for key in then.keys() - WORDING:
            assert key in now, f"{where}.{key} is gone"
            assert_kept(then[key], now[key], f"{where}.{key}")
    elif isinstance(then, list):
        assert len(now) == len(then), where
        for index, pair in enumerate(zip(then, now, strict=True)):
            assert_kept(*pair, f"{where}[{index}]")
    else:
        assert now == then, where


def assert_same_answers(prefix=""):
    answers = {k: v for k, v in stored("answers.json").items() if k.startswith(prefix)}
    assert answers
    for command, answer in answers.items():
        assert_kept(answer, invoke_json(*command.split()), command)


def assert_same_data():
    assert_same_answers()
    assert_kept(stored("run.json"), invoke_json("runs", "show", "latest"), "run")
    sign_offs = json.loads(invoke("runs", "export-sign-offs").stdout)
    assert_kept(stored("sign-offs.json"), sign_offs, "sign-offs")
    exported = invoke("dataset", "export", "leads").stdout
    cases = [Path("dataset.jsonl").read_text(encoding="utf-8"), exported]
    assert_kept(*([json.loads(line) for line in each.splitlines()] for each in cases), "dataset")


@pytest.mark.long
def test_the_home_opens_takes_writes_and_can_be_rebuilt(home):
    with tarfile.open("home.tar.xz") as archive:
        archive.extractall(home.parent, filter="data")
    assert_same_data()
    invoke_json("rebuild")
    assert_same_answers("traces list")
    Path("more.jsonl").write_text('{"input": "One more"}')
    assert invoke_json("dataset", "import", "leads", "more.jsonl")["version"] == 3


@pytest.mark.long
def test_the_backup_restores():
    invoke_json("backup", "restore", "backup.avro")
    assert_same_data()


def test_exported_traces_import():
    invoke_json("traces", "import", "traces.jsonl")
    assert_same_answers("traces")


def test_the_suite_dataset_and_baseline_still_gate():
    same = invoke_json("replay")
    assert (same["verdict"], same["baseline_kind"], same["changed"]) == ("pass", "frozen", [])
    assert invoke_json("replay", "--candidate", "app:qualify_badly", exit_code=1)["changed"]
    assert not Path("crm.txt").exists()


def test_the_run_can_be_shown_and_rescored():
    assert_kept(stored("run.json"), invoke_json("runs", "show", "run.json"), "run")
    rescored = invoke_json("rescore", "run.json")
    assert (rescored["verdict"], rescored["flipped_cases"]) == ("pass", [])


def test_the_calibration_file_opens():
    calibrations = read_calibrations(load_suite(Path("judged.yaml"))).model_dump(mode="json")
    assert calibrations["judges"]
    assert_kept(stored(CALIBRATION_FILE), calibrations, "calibration")


def test_the_shadow_resumes_with_its_counts(monkeypatch):
    with tarfile.open("home.tar.xz") as archive:
        archive.extractall(filter="data")
    # A shadow is known by where its suite lies from the home.
    monkeypatch.setenv("GOLDTRACE_HOME", "home")
    assert_kept(stored("shadow.json"), invoke_json("shadow", "--once"), "shadow")


def test_the_app_still_traces(home, monkeypatch):
    with Server(home) as server:
        monkeypatch.setenv("GOLDTRACE_URL", server.url)
        subprocess.run([sys.executable, "app.py"], check=True)
        wait_until(lambda: server.settle()["traces"] == LEADS, "the traces")
        assert len(invoke_json("traces", "list", "--feedback", "positive", "--tag", "web")) == LEADS
