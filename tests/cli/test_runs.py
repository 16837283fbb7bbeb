import json

import pytest

from goldtrace_collector.api.access import Caller
from goldtrace_collector.runs.stored_runs import RunService, adopt_local_runs
from goldtrace_replay.runs.run_store import run_to_json
from goldtrace_schemas.errors import ConflictError, GoldtraceError
from goldtrace_schemas.run import Run
from tests.support.cli import invoke, invoke_json
from tests.support.runs import make_run
from tests.support.server import Server, local


def test_runs_are_listed_and_shown_with_no_server(tmp_path, home):
    first, second = make_run(tmp_path, ["fine"]), make_run(tmp_path, ["wrong"])
    listed = invoke_json("runs", "list")
    assert [(each["id"], each["passed"]) for each in listed] == [(second.id, 0), (first.id, 1)]
    assert "BLOCK" in invoke("runs", "show", "--html", tmp_path / "r.html").stdout
    assert "BLOCK" in (tmp_path / "r.html").read_text()
    assert Run.model_validate(invoke_json("runs", "show", first.id)) == first
    assert not (home / "store").exists()


def test_a_run_from_ci_is_pushed_signed_off_and_passes_a_rerun(tmp_path, monkeypatch):
    project, exported = tmp_path / "project", tmp_path / "run.json"
    with Server(tmp_path / "server") as server:
        monkeypatch.setenv("GOLDTRACE_URL", server.url)
        waiting = make_run(project, ["fine"], critical=True, sign_off="server")
        assert waiting.undecided
        exported.write_text(invoke("runs", "show", "--json").stdout)

        monkeypatch.setenv("GOLDTRACE_HOME", str(tmp_path / "another machine"))
        assert invoke_json("runs", "push", exported)["id"] == waiting.id
        assert Run.model_validate(invoke_json("runs", "show", waiting.id[:-2])) == waiting
        assert "no case 'c9'" in invoke("runs", "sign-off", waiting.id, "c9").stderr

        invoke_json("runs", "sign-off", waiting.id, "c0", "--reject", "--reviewer", "qa")
        assert make_run(project, ["fine"], critical=True, sign_off="server").verdict == "block"
        invoke_json("runs", "sign-off", waiting.id, "c0", "--reviewer", "qa", "--note", "Fine.")
        invoke("runs", "export-sign-offs", "-o", project / "signed.json")
        signed = json.loads((project / "signed.json").read_text())
        assert [each["note"] for each in signed["sign_offs"]] == ["Fine."]

    monkeypatch.delenv("GOLDTRACE_URL")
    rerun = make_run(project, ["fine"], critical=True, sign_off="signed.json")
    assert (rerun.verdict, rerun.undecided) == ("pass", False)
    assert make_run(project, ["other"], critical=True, sign_off="signed.json").undecided


def test_a_stored_run_never_changes_and_a_newer_format_is_refused(tmp_path, home):
    body = run_to_json(make_run(tmp_path, ["wrong"]))
    with local(home) as collector:
        assert collector.api.post("/runs", body) == collector.api.post("/runs", body)
        with pytest.raises(ConflictError, match="never changes"):
            collector.api.post("/runs", body | {"verdict": "pass"})
        with pytest.raises(GoldtraceError, match="upgrade"):
            collector.api.post("/runs", body | {"format": 99})
        assert [each["verdict"] for each in collector.api.get("/runs")["runs"]] == ["block"]


def test_a_server_takes_in_the_runs_made_in_its_home_unless_it_has_other_projects(tmp_path, home):
    first = make_run(tmp_path, ["fine"])
    with local(home) as collector:
        adopt_local_runs(collector.services)
        RunService(collector.services, Caller("other", "test")).push(first)
        make_run(tmp_path, ["fine"])
        adopt_local_runs(collector.services)
        assert [each["id"] for each in collector.api.get("/runs")["runs"]] == [first.id]


def test_a_server_reads_a_damaged_run_in_its_home_only_once(tmp_path, home, caplog):
    sound = make_run(tmp_path, ["fine"])
    (home / "runs" / "29990101-000000-damaged.json").write_text("{")
    with local(home) as collector:
        for _ in range(2):
            adopt_local_runs(collector.services)
        assert [each["id"] for each in collector.api.get("/runs")["runs"]] == [sound.id]
    assert caplog.text.count("was left out") == 1
