import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from goldtrace_collector.canaries import traffic, webhook
from goldtrace_collector.canaries.service import CanaryService
from goldtrace_collector.canaries.watcher import watch_canaries
from goldtrace_collector.log import disk
from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.log.ledger import Ledger
from goldtrace_replay.runs.run_store import run_to_json
from goldtrace_schemas import attributes as names
from goldtrace_schemas.errors import ConflictError, GoldtraceError, NotFoundError, UnavailableError
from goldtrace_schemas.events import encode_event
from tests.collector.canaries.traffic import requests, route, start, watched
from tests.support.cli import invoke, invoke_json
from tests.support.model_server import ModelServer, RawReply
from tests.support.runs import make_run
from tests.support.server import local
from tests.support.spans import feedback


def test_a_start_needs_the_newest_run_of_that_version_not_to_be_blocked(collector, tmp_path):
    route(collector, "v9")
    collector.api.post("/runs", run_to_json(make_run(tmp_path, ["fine"])))
    with pytest.raises(GoldtraceError, match="no run of v9"):
        collector.api.post("/canaries/lead/start")
    route(collector, "v2")
    make_run(tmp_path, ["wrong"])
    with pytest.raises(GoldtraceError, match="was blocked"):
        collector.api.post("/canaries/lead/start")

    passed = make_run(tmp_path, ["fine"])
    started = collector.api.post("/canaries/lead/start")
    assert (started["run_id"], started["forced"], started["share"]) == (passed.id, False, 0.05)
    assert "more requests" in started["summary"]
    assert (route(collector, "v2")["share"], route(collector, "v9")["share"]) == (0.05, 0)
    with pytest.raises(ConflictError, match="is running"):
        start(collector)


def test_a_run_of_another_workflow_with_the_same_version_unlocks_nothing(collector, tmp_path):
    make_run(tmp_path, ["fine"])
    early = collector.api.post("/canaries/lead/start", {"version": "v2"})
    assert route(collector, workflow="billing")["state"] == "none"
    assert "waits for one with v2 of the workflow answer" in early["summary"]
    assert "candidate is v2 of the workflow billing" in watched(collector)["summary"]

    collector.api.post("/canaries/lead/rollback")
    with pytest.raises(
        GoldtraceError, match="no run of v2 of the workflow billing, only of answer"
    ):
        collector.api.post("/canaries/lead/start")


def test_apps_go_to_the_baseline_while_their_traces_are_not_being_stored(collector, monkeypatch):
    def after(seconds):
        clock.now += seconds
        return route(collector)

    clock = SimpleNamespace(now=time.time())
    clock.monotonic, clock.time_ns = lambda: clock.now, lambda: int(clock.now * 1e9)
    monkeypatch.setattr("goldtrace_collector.log.watermark.time", clock)
    canary = start(collector)
    assert after(3600)["share"] == 0.05  # an idle projector is not behind

    with monkeypatch.context() as stopped:
        stopped.setattr(collector.services.projector, "catch_up", lambda: None)
        collector.add(requests(canary, 5))
        assert (after(2)["share"], after(20)["share"]) == (0.05, 0.05)
        assert after(20) == {"state": "paused", "share": 0, "canary": None}
        status = collector.api.get("/canaries/lead")
        assert (status["state"], status["share"]) == ("running", 0)
        assert "Paused" in status["summary"]
    collector.services.projector.catch_up()
    assert after(2) == {"state": "running", "share": 0.05, "canary": canary["id"]}


def test_apps_go_to_the_baseline_while_the_watcher_cannot_read_their_traces(collector, monkeypatch):
    def refuse(*_):
        raise UnavailableError("ClickHouse failed: memory limit exceeded")

    start(collector)
    with monkeypatch.context() as failing:
        failing.setattr("goldtrace_collector.canaries.traffic.look_at", refuse)
        watch_canaries(collector.services)
        assert route(collector)["state"] == "running"
        monkeypatch.setattr("goldtrace_collector.canaries.service.UNWATCHED_SECONDS", 0)
        assert route(collector)["state"] == "paused"
        assert watched(collector)["share"] == 0
    assert watched(collector)["share"] == route(collector)["share"] == 0.05


def test_a_forced_start_is_recorded_and_binds_to_the_first_candidate_that_asks(collector):
    started = start(collector, version=None)
    assert (started["forced"], started["version"]) == (True, None)
    assert "--force" in started["transitions"][0]["reason"]
    assert (route(collector, "v2")["state"], route(collector, "v3")["state"]) == ("running", "none")


def test_redelivered_requests_count_once_and_several_watchers_move_once(collector):
    canary = start(collector)
    spans = requests(canary, 900, fails=0.5)
    collector.add(spans)
    collector.add(spans)
    log = collector.services.log
    rivals = [replace(collector.services, ledger=Ledger(log)) for _ in range(3)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(watch_canaries, rivals))

    status = watched(collector)
    assert [each["state"] for each in status["transitions"]] == ["running", "rolled_back"]
    assert "worse on errors" in status["summary"]
    assert sum(status["evidence"][arm]["observations"] for arm in ("baseline", "candidate")) == 900
    assert route(collector)["share"] == 0
    with pytest.raises(ConflictError, match="already rolled back"):
        collector.api.post("/canaries/lead/promote")
    assert start(collector)["evidence"]["baseline"]["observations"] == 0


def test_a_request_that_was_assigned_and_never_finished_is_a_failure(collector, monkeypatch):
    collector.add(requests(start(collector), 900, hangs=0.5))
    waiting = watched(collector)
    assert waiting["state"] == "running"
    assert waiting["evidence"]["waiting"] > 10
    later = time.time() + 301
    monkeypatch.setattr("goldtrace_collector.canaries.traffic.time.time", lambda: later)
    ended = watched(collector)
    assert ended["state"] == "rolled_back"
    assert ended["evidence"]["candidate"]["errors"] == waiting["evidence"]["waiting"]


def test_a_request_whose_caller_is_traced_elsewhere_still_finishes(collector):
    spans = requests(start(collector), 900, fails=0.5)
    collector.add([replace(span, parent_span_id="c" * 16) for span in spans])
    status = watched(collector)
    assert (status["state"], status["evidence"]["waiting"]) == ("rolled_back", 0)
    assert status["evidence"]["baseline"]["errors"] == 0


def test_heavy_traffic_is_sampled_so_that_old_requests_can_still_time_out(collector, monkeypatch):
    monkeypatch.setattr("goldtrace_collector.canaries.traffic.MAX_OBSERVATIONS", 1000)
    canary = start(collector)
    collector.add(requests(canary | {"share": 0.5}, 100, hangs=1))
    collector.add(requests(canary, 1100))
    evidence = watched(collector)["evidence"]
    assert 500 < sum(evidence[arm]["observations"] for arm in ("baseline", "candidate")) < 700
    assert evidence["waiting"] > 0


def test_a_look_reads_only_what_changed_and_agrees_with_a_fresh_one(collector, monkeypatch):
    monkeypatch.setattr(traffic, "_OVERLAP_NS", 0)
    canary, store, rows = start(collector), collector.services.store, []
    spans = requests(canary, 600)
    for number, span in enumerate(spans):
        span.attributes[names.ROLLOUT_UNIT] = f"user {number // 2 % 400}"
    collector.add(spans[:-1])
    before = watched(collector)["evidence"]

    query = store.query
    monkeypatch.setattr(store, "query", lambda *a, **k: rows.append(query(*a, **k)) or rows[-1])
    collector.add(
        [spans[-1], *requests(canary, 3), replace(feedback(0, 0), trace_id=spans[0].trace_id)]
    )
    collector.api.post("/failed-checks", {"trace_ids": [spans[2].trace_id]})
    collector.http.delete(f"/api/v1/traces/{spans[700].trace_id}").raise_for_status()
    rows.clear()
    after = watched(collector)["evidence"]
    assert max(map(len, rows)) == 6
    arms = [after["baseline"], after["candidate"]]
    assert [sum(arm[key] for arm in arms) for key in ("failed_checks", "negative_feedback")] == [
        1,
        1,
    ]
    assert sum(arm["observations"] for arm in arms) == 402
    collector.services.canary_traffic.clear()
    assert watched(collector)["evidence"] == after != before


def test_apps_go_to_the_baseline_while_the_disk_is_full(collector, monkeypatch):
    start(collector)
    with monkeypatch.context() as full:
        full.setattr(disk, "SPARE_BYTES", 2**70)
        watch_canaries(collector.services)
        assert route(collector)["state"] == "running"
        monkeypatch.setattr("goldtrace_collector.canaries.service.UNWATCHED_SECONDS", 0)
        assert route(collector)["state"] == "paused"
    assert watched(collector)["share"] == 0.05


def test_a_candidate_that_never_reports_is_rolled_back(collector):
    spans = requests(start(collector), 900)
    collector.add([span for span in spans if span.attributes[names.ROLLOUT_ARM] == "baseline"])
    assert "reported only 0 of" in watched(collector)["summary"]


def test_a_project_that_cannot_be_read_leaves_the_others_watched(collector):
    collector.add(requests(start(collector), 900, fails=0.5))
    newer = {"id": "1", "project": "a", "kind": "later.v1", "at_ns": 1, "actor": "", "body": ""}
    collector.services.log.append(Stream.DECISIONS, [Record(encode_event("decision", newer))])
    assert watched(collector)["state"] == "rolled_back"


def test_a_rollback_by_hand_needs_no_store(collector, monkeypatch):
    def down(*_):
        raise UnavailableError("ClickHouse is down.")

    start(collector)
    monkeypatch.setattr(type(collector.services.store), "query", down)
    assert "nothing is watching" in collector.api.get("/canaries/lead")["summary"]
    collector.api.post("/canaries/lead/rollback")
    assert route(collector)["share"] == 0


def test_failed_live_checks_roll_back(collector):
    spans = requests(start(collector), 900)
    collector.add(spans)
    ours = {span.trace_id for span in spans if span.attributes[names.ROLLOUT_ARM] == "candidate"}
    collector.api.post("/failed-checks", {"trace_ids": sorted(ours)})
    assert "worse on failed checks" in watched(collector)["summary"]


def test_the_webhook_hears_of_each_transition_once_and_a_failed_call_is_retried(home, monkeypatch):
    replies = iter([500])
    with (
        ModelServer(lambda request: RawReply(next(replies, 200))) as hook,
        local(home, canary_webhook=hook.base_url) as collector,
    ):
        start(collector)
        collector.api.post("/canaries/lead/rollback", {"reason": "Second thoughts."})
        webhook.call_webhook(collector.services)
        webhook.call_webhook(collector.services)
        assert [call["state"] for call in hook.requests] == ["running", "rolled_back"]
        monkeypatch.setattr(webhook, "RETRY_AFTER", timedelta(0))
        for _ in range(2):
            webhook.call_webhook(replace(collector.services, ledger=Ledger(collector.services.log)))
    assert [call["state"] for call in hook.requests] == ["running", "rolled_back", "running"]
    assert hook.requests[1]["reason"] == "Second thoughts."


def test_a_canary_s_page_works_out_each_status_once(collector, monkeypatch):
    earlier = start(collector)["id"]
    collector.api.post("/canaries/lead/rollback")
    running = start(collector)["id"]
    asked, status = [], CanaryService._status
    monkeypatch.setattr(
        CanaryService, "_status", lambda self, it: asked.append(it.started.id) or status(self, it)
    )
    assert earlier in collector.http.get("/canaries/lead").text
    assert asked == [running, earlier]


def test_an_unknown_canary_is_an_error(collector):
    with pytest.raises(NotFoundError, match="canary start"):
        collector.api.get("/canaries/lead")


def test_moves_by_hand_survive_a_restart():
    assert invoke_json("canary", "start", "lead", "--force", "--version", "v2")["share"] == 0.05
    assert "promoted, at 100%" in invoke("canary", "promote", "lead").stdout
    assert "already promoted" in invoke("canary", "start", "lead", "--version", "v2").stderr
    assert invoke_json("canary", "rollback", "lead")["state"] == "rolled_back"
    assert [len(each["transitions"]) for each in invoke_json("canary", "list")] == [3]
