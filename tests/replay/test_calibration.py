"""The judge here is a scripted stand-in, and so are the reviews."""

import json
import random

import pytest

from goldtrace_replay.calibration.agreement import Agreement
from goldtrace_replay.calibration.record import CALIBRATION_FILE
from goldtrace_replay.reports import write_reports
from tests.curation.spans import workflow_spans
from tests.evaluators.scoring import verdict
from tests.replay.project import Project, numbered, rule
from tests.support.cli import invoke, invoke_json
from tests.support.model_server import ModelServer, RawReply
from tests.support.server import local


def fails_rudeness(request):
    return verdict("fail" if "rude" in request["messages"][1]["content"] else "pass")


@pytest.fixture
def model():
    with ModelServer(fails_rudeness) as server:
        yield server


@pytest.fixture
def project(tmp_path, monkeypatch, model):
    monkeypatch.chdir(tmp_path)
    judge = {"type": "judge", "rubric": "Is kind", "model": "m", "base_url": model.base_url}
    app = "def run(number):\n    return f'answer {number}'\n"
    return Project(tmp_path, app, numbered(3), evaluators={"kind": judge}, repeats=1)


def review(collector, output, *verdicts, tags=(), **details):
    spans = workflow_spans("Hello", output, **details)
    collector.add(spans)
    for number, given in enumerate(verdicts):
        body = {"trace_ids": [spans[0].trace_id], "verdict": given, "reviewer": f"r{number}"}
        better = {"expected": "better"} if given == "corrected" else {}
        collector.api.post("/reviews", body | better | {"tags": list(tags)})
    return spans[0].trace_id


def test_figures_match_a_worked_example():
    figures = Agreement(both_pass=20, both_fail=15, missed_flags=10, false_flags=5).figures()
    values = {name: figure.value for name, figure in figures.items()}
    assert values == pytest.approx(
        {"agreement": 0.7, "kappa": 0.4, "missed_flags": 0.4, "false_flags": 0.2}
    )
    assert figures["kappa"][1:] == pytest.approx((0.14, 0.63), abs=0.03)


def test_few_or_one_sided_labels_claim_no_certainty():
    assert Agreement(both_pass=4, both_fail=1).figures()["kappa"].low < 0.3
    figures = Agreement(both_pass=30).figures()
    assert figures["kappa"] is figures["missed_flags"] is None


def test_kappas_interval_covers_the_truth(monkeypatch):
    monkeypatch.setattr("goldtrace_replay.calibration.agreement._KAPPA_DRAWS", 1000)
    chances = {"both_pass": 0.72, "both_fail": 0.14, "missed_flags": 0.06, "false_flags": 0.08}
    truth = Agreement(**{k: round(v * 100) for k, v in chances.items()}).figures()["kappa"].value
    rng, covered = random.Random(1), 0
    for _ in range(60):
        drawn = rng.choices(list(chances), list(chances.values()), k=60)
        kappa = Agreement(**{name: drawn.count(name) for name in chances}).figures()["kappa"]
        covered += kappa.low <= truth <= kappa.high
    assert covered >= 53


def test_reviews_and_grades_measure_the_judge_and_every_report_shows_it(project, model, home):
    run = project.replay()
    assert "is uncalibrated: run" in rule(run, "kind").calibration
    with local(home) as collector:
        for output in ("fine", "good", "good"):
            review(collector, output, "approved")
        review(collector, "rude", "rejected", tags=["tone"])
        missed = review(collector, "sly", "corrected")
        false_flag = review(collector, "rude in jest", "approved")
        review(collector, "arguable", "approved", "rejected")
        review(collector, None, "rejected", error="boom")
        review(collector, "another app's", "rejected", workflow="billing")
    invoke_json("runs", "sign-off", run.id, "c0", "--reviewer", "r0")
    invoke_json("runs", "sign-off", run.id, "c1", "--reject", "--reviewer", "r0")
    assert "Choose with --workflow" in invoke("judge", "calibrate").stderr

    calibrate = ("judge", "calibrate", "--workflow", "support")
    [tagged] = invoke_json(*calibrate, "--tag", "tone")["judges"]
    assert tagged["missed_flags"]["value"] == 0
    [judge] = invoke_json(*calibrate)["judges"]
    assert judge["counts"] == {"both_pass": 3, "both_fail": 1, "missed_flags": 2, "false_flags": 1}
    assert sorted(judge["left_out"].values()) == [1, 1, 1]
    assert {each["source"]: each["kind"] for each in judge["disagreements"]} == {
        missed: "missed_flag",
        f"{run.id}/c1": "missed_flag",
        false_flag: "false_flag",
    }
    assert f"False flag on {false_flag}" in invoke(*calibrate).stdout
    kept = (project.folder / CALIBRATION_FILE).read_text()
    assert "rude" not in kept

    files = {kind: project.folder / kind for kind in ("html", "markdown", "junit")}
    write_reports(project.replay(), **files)
    for report in (invoke("runs", "show").stdout, *(file.read_text() for file in files.values())):
        assert "agreement 57.1%" in " ".join(report.split())

    project.edit("goldtrace.yaml", "Is kind", "Is very kind")
    assert "it has changed since" in rule(project.replay(), "kind").calibration
    model.script = lambda _: RawReply(400)
    [judge] = invoke_json(*calibrate, exit_code=3)["judges"]
    assert "no verdict" in judge["problem"]
    assert (project.folder / CALIBRATION_FILE).read_text() == kept


def test_a_newer_file_is_left_alone_and_costs_no_run(project):
    project.write(CALIBRATION_FILE, json.dumps({"format": 2}))
    assert "Upgrade Goldtrace" in invoke("judge", "calibrate").stderr
    assert "uncalibrated" in rule(project.replay(), "kind").calibration


def test_it_says_what_is_missing(project):
    assert "Did you mean kind?" in invoke("judge", "calibrate", "kidn").stderr
    assert "goldtrace review next" in invoke("judge", "calibrate").stderr
    project.write("goldtrace.yaml", "evaluators: {json: {type: json}}")
    assert "no judge to calibrate" in invoke("judge", "calibrate").stderr
