"""What people do to canaries, and what they are told: identity, rejections and counts."""

import time
from dataclasses import replace
from datetime import timedelta

import pytest

from goldtrace_collector.canaries import canary_ledger
from goldtrace_collector.canaries.watcher import watch_canaries
from goldtrace_replay.runs.run_store import run_to_json
from goldtrace_schemas import attributes as names
from goldtrace_schemas.errors import ConflictError, GoldtraceError, NotFoundError
from tests.collector.canaries.traffic import requests, route, start, watched
from tests.support.cli import invoke, invoke_json
from tests.support.runs import make_run
from tests.support.server import local


def grade(collector, run, approved, reviewer="B", **more):
    body = {"case_ids": ["c0"], "approved": approved, "reviewer": reviewer} | more
    collector.api.post(f"/runs/{run.id}/sign-offs", body)


def pushed_run(collector, folder, **keys):
    run = make_run(folder, ["fine"], **keys)
    collector.api.post("/runs", run_to_json(run))
    return run


def counted(status):
    return sum(status["evidence"][arm]["observations"] for arm in ("baseline", "candidate"))


def test_an_earlier_promotion_is_listed_and_can_be_rolled_back_from_the_command_line():
    first = invoke_json("canary", "start", "lead", "--force", "--version", "v2")
    invoke_json("canary", "promote", "lead")
    started = invoke("canary", "start", "lead", "--force", "--version", "v3").stdout
    assert "Also, v2 is promoted, at 100%" in started
    assert first["id"] in invoke("canary", "list").stdout
    assert invoke_json("canary", "status", "lead", "--id", first["id"])["state"] == "promoted"

    assert "v2 is rolled back" in invoke("canary", "rollback", "lead", "--version", "v2").stdout
    listed = [(each["version"], each["state"]) for each in invoke_json("canary", "list")]
    assert listed == [("v3", "running"), ("v2", "rolled_back")]
    assert "It has: v3 (id" in invoke("canary", "rollback", "lead", "--version", "v9").stderr


def test_a_move_acts_on_the_canary_that_it_names_or_on_none(collector):
    first = start(collector)
    collector.api.post("/canaries/lead/promote")
    start(collector, version="v3")
    assert (route(collector, "v2")["share"], route(collector, "v3")["share"]) == (1, 0.05)

    collector.api.post("/canaries/lead/rollback", {"id": first["id"]})
    with pytest.raises(ConflictError, match=r"already rolled back.*v3 is running"):
        collector.api.post("/canaries/lead/promote", {"id": first["id"]})
    with pytest.raises(NotFoundError):
        collector.api.post("/canaries/lead/promote", {"id": first["id"], "version": "v3"})
    assert (route(collector, "v2")["share"], route(collector, "v3")["share"]) == (0, 0.05)


@pytest.mark.parametrize("critical", [True, False])
def test_a_rejection_stops_a_start_although_another_approved_and_a_later_run_passed(
    collector, tmp_path, critical
):
    run = pushed_run(collector, tmp_path, critical=critical)
    grade(collector, run, True, "A")
    grade(collector, run, False, "B")
    later = pushed_run(collector, tmp_path, critical=critical)
    assert "B rejected the case c0" in collector.http.get(f"/runs/{later.id}").text
    with pytest.raises(GoldtraceError, match=r"B rejected the case c0.*--force"):
        start(collector, force=False)
    grade(collector, later, True, "B")
    assert start(collector, force=False)["run_id"] == later.id


@pytest.mark.parametrize("part_bytes", [1, 10**6], ids=["in parts", "whole"])
def test_a_rejection_follows_a_case_whose_id_has_changed(
    collector, tmp_path, monkeypatch, part_bytes
):
    monkeypatch.setattr("goldtrace_schemas.run_parts.PART_BYTES", part_bytes)
    first, later = (make_run(tmp_path, inputs) for inputs in (["fine", "other"], ["other", "fine"]))
    for run in (first, later):
        collector.api.post("/runs", run_to_json(run))
    grade(collector, first, False)
    with pytest.raises(GoldtraceError, match="B rejected the case c1"):
        start(collector, force=False)


def test_a_rejection_after_the_start_holds_the_canary_until_it_is_forced(collector, tmp_path):
    run = pushed_run(collector, tmp_path)
    route(collector)
    canary = start(collector, force=False)
    grade(collector, run, False)
    with pytest.raises(ConflictError, match="v2 was not promoted: B rejected the case c0"):
        collector.api.post("/canaries/lead/promote")
    forced = collector.api.post("/canaries/lead/promote", {"force": True, "id": canary["id"]})
    assert "forced past a reviewer's rejection" in forced["summary"]


def test_the_watcher_does_not_step_up_past_a_rejection(collector, tmp_path, monkeypatch):
    proven = "goldtrace_collector.canaries.statistics.assessment.Assessment.may_step_up"
    monkeypatch.setattr(proven, True)
    run = pushed_run(collector, tmp_path)
    route(collector)
    start(collector, force=False)
    grade(collector, run, False)
    held = watched(collector)
    assert (held["share"], held["rejection"]) == (0.05, "B rejected the case c0.")
    grade(collector, run, True)
    assert watched(collector)["share"] == 0.25


def test_a_replaced_grade_and_its_note_stay_readable(collector, tmp_path):
    run = pushed_run(collector, tmp_path)
    grade(collector, run, False, note="Too curt")
    grade(collector, run, True)
    found = collector.api.get("/sign-offs")
    assert [(each["approved"], each["note"]) for each in found["sign_offs"]] == [(True, None)]
    assert [(each["approved"], each["note"]) for each in found["replaced"]] == [(False, "Too curt")]


def test_requests_that_arrive_after_the_end_are_counted_and_the_count_then_stands(
    collector, monkeypatch
):
    canary = start(collector, timeout=0.01)
    first, late = requests(canary, 29), requests(canary, 28)
    collector.add(first)
    assert counted(collector.api.post("/canaries/lead/rollback")) == 29
    collector.add(late)
    status = watched(collector)
    assert (counted(status), status["counting"]) == (57, True)
    assert status["evidence"]["since"] < status["evidence"]["until"]

    monkeypatch.setattr(canary_ledger, "_LATE_REQUESTS", timedelta(0))
    time.sleep(0.02)
    watch_canaries(collector.services)
    collector.http.delete(f"/api/v1/traces/{first[0].trace_id}").raise_for_status()
    status = watched(collector)
    assert (counted(status), status["counting"]) == (57, False)


def test_a_rollback_counts_the_requests_of_its_last_moment(home):
    with local(home) as collector:
        collector.add(requests(start(collector), 29))
        assert counted(collector.api.post("/canaries/lead/rollback")) == 29
    said = " ".join(invoke("canary", "status", "lead").stdout.split())
    assert all(
        part in said for part in ("These are the requests from", "not checked", "none given")
    )


def test_a_request_in_which_one_call_reported_no_usage_has_an_unknown_cost(collector):
    def call(root, number, usage):
        attributes = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o"} | usage
        child = {"span_id": f"{number:016x}", "parent_span_id": root.span_id}
        return replace(root, name="chat", attributes=attributes, **child)

    spans = requests(start(collector) | {"share": 0.5}, 500)
    usage = {"gen_ai.usage.input_tokens": 1000, "gen_ai.usage.output_tokens": 100}
    for root in [span for span in spans if span.name == "lead"]:
        is_silent = root.attributes[names.ROLLOUT_ARM] == "candidate"
        spans += [call(root, 1, usage), call(root, 2, {} if is_silent else usage)]
    collector.add(spans)
    route(collector)
    status = watched(collector)
    ours, theirs = status["evidence"]["candidate"], status["evidence"]["baseline"]
    assert (ours["mean_cost"], ours["unknown_cost"]) == (None, ours["observations"])
    assert theirs["mean_cost"] == pytest.approx(0.007)
    assert "the candidate's cost is unknown" in status["summary"]
