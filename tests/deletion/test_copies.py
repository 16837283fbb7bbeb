"""`traces delete` as a user meets it, and the copies in datasets, runs and the home's files."""

import json

import pytest

from goldtrace_collector.log.ledger import Stamp
from goldtrace_collector.runs.run_ledger import RunPushed, RunRewritten, Runs
from goldtrace_replay.running.runner import replay
from goldtrace_replay.runs import erasure, run_store
from goldtrace_replay.suite import load_suite
from goldtrace_schemas.run import Run
from tests.deletion.traces_on_disk import files_holding, listed
from tests.support.cli import invoke, invoke_json
from tests.support.server import local
from tests.support.spans import trace_id, trace_spans

GONE, KEPT = "Zq7-doomed-text", "Xw4-innocent-text"
APP = """
def answer(text):
    if "doomed" in text:
        raise ValueError(f"cannot answer {text}")
    return "done"
"""


@pytest.fixture
def small_run():
    crash = {"status": "error", "recording": {"error": f"ValueError: cannot answer {GONE}"}}
    rule = {"name": "n", "kind": "rate", "verdict": "block", "limit": "", "unit": "rate"}
    return Run(
        id="r",
        started_at="2026-03-01T12:00:00Z",
        duration_s=1,
        verdict="block",
        dataset="leads@1",
        dataset_hash="h",
        candidate={"reference": "app:answer"},
        rules=[rule | {"explanation": ""}],
        cases=[{"id": "c", "status": "fail"}],
        dataset_cases=[{"id": "c", "input": GONE, "recorded": {"trace_id": trace_id(1)}}],
        draws=[crash | {"case_id": "c", "arm": "candidate", "index": 0}],
    )


def ingest(collector):
    collector.add(trace_spans(1, text=GONE, user="u1") + trace_spans(2, text=KEPT, user="u2"))


def replay_of_both(collector, folder):
    ids = [trace_id(1), trace_id(2)]
    collector.api.post("/reviews", {"trace_ids": ids, "verdict": "approved", "reviewer": "r"})
    collector.api.post("/datasets/leads/promote")
    exported = collector.http.get("/api/v1/datasets/leads/export").content
    (folder / "cases.jsonl").write_bytes(exported)
    (folder / "app.py").write_text(APP)
    suite = {
        "dataset": "cases.jsonl",
        "candidate": "app:answer",
        "repeats": 1,
        "tools": {"lookup": "live"},
        "evaluators": {"golden": {"type": "equals"}},
        "gate": {"golden": {"min": "90%"}},
    }
    (folder / "goldtrace.yaml").write_text(json.dumps(suite))
    return replay(load_suite(folder / "goldtrace.yaml"))


def test_copies_are_named_then_erased_and_a_push_restores_nothing(home, tmp_path):
    with local(home) as collector:
        ingest(collector)
        run = replay_of_both(collector, tmp_path)
        pushed = run_store.run_to_json(run)
        [case_id] = erasure.cases_from(run, {trace_id(1)})
        collector.api.post("/runs", pushed)
        for note in (f"first {GONE}", f"second {GONE}"):
            sign_off = {"case_ids": [case_id], "approved": True, "reviewer": "r", "note": note}
            collector.api.post(f"/runs/{run.id}/sign-offs", sign_off)
    for cached in (home / "judge-cache/v1/a.json", home / "journals/a.b.jsonl"):
        cached.parent.mkdir(parents=True, exist_ok=True)
        cached.write_text(GONE)

    kept = invoke("traces", "delete", "--user", "u1", stdin="y\nn\n")

    assert kept.exit_code == 0, kept.output
    for named in ("dataset leads@1 (1 case)", f"run {run.id}", f"{run.id}.json", "judge-cache"):
        assert named in kept.stdout
    assert GONE in invoke("dataset", "export", "leads").stdout

    assert invoke("traces", "delete", "--deleted", "--erase-copies", stdin="n\n").exit_code == 2
    later = invoke_json("traces", "delete", "--deleted", "--erase-copies", "--yes")

    assert later["copies"] == {"datasets": {}, "runs": {}, "files": []}
    assert files_holding(home, GONE) == []
    assert KEPT in run_store.run_path(run.id).read_text()
    assert erasure.ERASED in invoke("runs", "show", run.id).stdout
    with local(home) as collector:
        api = collector.api
        for again in (pushed, run_store.run_to_json(run_store.load_run(run.id))):
            api.post("/runs", again)
        api.post("/runs", pushed | {"id": "another"})
        for run_id in (run.id, "another"):
            stored = api.get(f"/runs/{run_id}")
            assert [case["input"] for case in stored["dataset_cases"]] == [KEPT]
            assert {case["id"]: case["reason"] for case in stored["cases"]}[
                case_id
            ] == erasure.ERASED
            assert stored["verdict"] == run.verdict
        assert api.get("/datasets/leads@1")["erased"] == 1
        assert [given["note"] for given in api.get("/sign-offs")["sign_offs"]] == [None]
        assert files_holding(home, GONE) == []


def test_a_rule_stops_quoting_an_erased_case(small_run):
    reason = small_run.draws[0].recording.error
    rule = small_run.rules[0]
    rule.explanation = f"1 case crashed: {reason[:30]}…."
    assert erasure.with_erased(small_run, {trace_id(2)}) is small_run
    assert (
        erasure.with_erased(small_run, {trace_id(1)}).rules[0].explanation
        == "1 case crashed: (erased)."
    )


def test_the_loser_of_two_rewrites_is_erased(small_run):
    view, stamp = Runs(), Stamp("", small_run.started_at, "")
    view.apply(RunPushed(listing=small_run.listing(), content="whole"), stamp)
    for after in ("won", "won", "lost"):
        view.apply(RunRewritten(run_id="r", before="whole", after=after), stamp)
    assert (view.content["r"], view.superseded) == ("won", {"whole", "lost"})


def test_a_bulk_deletion_needs_a_yes(home):
    with local(home) as collector:
        ingest(collector)
    for answer in ("n\n", ""):
        refused = invoke("traces", "delete", "--older-than", "1s", stdin=answer)
        assert refused.exit_code == 2
        assert "Delete 2 traces for good?" in refused.stderr
        assert "--yes" in refused.stderr
    assert invoke("traces", "delete", "--user", "nobody", "--yes").exit_code == 2

    done = invoke("traces", "delete", "--user", "u1", "--yes")

    assert (done.exit_code, done.stdout) == (0, "Deleted 1 trace.\n")
    assert files_holding(home, GONE) == []
    with local(home) as collector:
        assert listed(collector.api) == {trace_id(2)}


@pytest.mark.parametrize(
    "arguments", [[], ["--erase-copies"], [trace_id(1), "--user", "u"], ["--older-than", "6m"]]
)
def test_an_unclear_command_is_refused_before_the_home_is_opened(home, arguments):
    assert invoke("traces", "delete", "--yes", *arguments).exit_code == 2
    assert not home.exists()
