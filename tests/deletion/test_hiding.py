"""What can be read the moment that a deletion is answered, and what is refused."""

from types import SimpleNamespace

import pytest

from goldtrace_collector.canaries import traffic
from goldtrace_collector.log.base import Stream
from goldtrace_collector.log.deletion_ledger import Deletions
from goldtrace_collector.store.summaries import refresh_outdated
from goldtrace_schemas.errors import GoldtraceError, NotFoundError
from tests.deletion.traces_on_disk import listed, streams_holding
from tests.support.server import local
from tests.support.spans import feedback, trace_id, trace_spans


@pytest.fixture(scope="module")
def collector(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GOLDTRACE_REDACT_EMAILS", "true")
        patch.setenv("GOLDTRACE_REDACT_ATTRIBUTES", "enduser.id")
        patch.setenv("GOLDTRACE_REDACT_PATTERNS", r"CUST-(\d{9})")
        with local(tmp_path_factory.mktemp("home")) as opened:
            opened.services.intake.redactor()
            patch.undo()
            yield opened


def delete(collector, **request):
    return collector.api.post("/deletions", request)


def test_a_deleted_trace_is_in_no_read_before_any_purge(collector):
    api, gone, kept = collector.api, trace_id(1), trace_id(2)
    collector.add(trace_spans(1, text="pear", workflow="a") + trace_spans(2, workflow="a"))
    ask = {"reviewer": "r", "workflow": "a", "repeats": True}
    assert api.post("/queue/next", ask | {"trace_id": gone})["offer"]["trace"]["trace_id"] == gone
    assert listed(api, search="pear") == {gone}
    before = api.get("/status")

    assert api.delete(f"/traces/{gone}")["trace_ids"] == [gone]

    assert collector.services.store.query(f"SELECT 1 FROM spans WHERE trace_id = '{gone}'")
    assert not refresh_outdated(collector.services.store)
    assert listed(api, workflow="a") == {kept}
    assert listed(api, search="pear") == set()
    assert api.get("/status") == {
        "traces": before["traces"] - 1,
        "spans": before["spans"] - 3,
        "lag": 0,
    }
    assert collector.http.get("/api/v1/trace-files", params={"trace_id": gone}).content == b""
    assert api.post("/queue/next", ask)["offer"]["trace"]["trace_id"] == kept
    for given in (gone, gone[:12]):
        assert collector.http.get(f"/api/v1/traces/{given}").status_code == 404
        assert collector.http.delete(f"/api/v1/traces/{given}").status_code == 404


def test_a_canary_stops_counting_a_deleted_trace(collector, monkeypatch):
    monkeypatch.setattr("goldtrace_collector.canaries.statistics.observations.SETTLE_SECONDS", 0)
    canary = SimpleNamespace(started=SimpleNamespace(id="k", timeout=60), share=0.5)
    mark = {"rollout": "lead", "rollout_arm": "candidate", "rollout_canary": "k"}
    collector.add(trace_spans(10, rollout_share=0.5, **mark))
    assert len(traffic.look_at(collector.services, "default", canary).observations) == 1
    delete(collector, trace_ids=[trace_id(10)])
    assert not traffic.look_at(collector.services, "default", canary).observations


def test_a_rebuild_before_the_purge_shows_nothing(collector):
    collector.add(trace_spans(15))
    delete(collector, trace_ids=[trace_id(15)])
    collector.api.post("/rebuild")
    collector.api.post("/rebuild/1/of/1")
    assert trace_id(15) not in listed(collector.api)

    collector.services.store.command("DROP TABLE traces")
    collector.api.post("/rebuild")
    collector.api.post("/rebuild/1/of/1")
    assert trace_id(15) not in listed(collector.api)


def test_by_user_finds_the_stand_in_and_records_no_user(collector):
    user = "someone@example.com"
    collector.add(trace_spans(20, user=user) + trace_spans(21, user=user))
    collector.add(trace_spans(22, user="other@example.com"))
    collector.add(trace_spans(20, user=user), project="second")
    stand_in = collector.api.get(f"/traces/{trace_id(20)}")["user"]
    assert stand_in != user

    assert delete(collector, user=user)["trace_ids"] == [trace_id(20), trace_id(21)]

    assert trace_id(22) in listed(collector.api)
    assert collector.services.traces.get("second", trace_id(20))
    for text in (user, stand_in):
        assert Stream.DECISIONS not in streams_holding(collector.services, text)


def test_by_user_finds_one_that_another_library_named_and_redaction_replaced(collector):
    spans = trace_spans(23)
    spans[0].attributes["enduser.id"] = "u23"
    collector.add(spans)
    assert collector.api.get(f"/traces/{trace_id(23)}")["user"].startswith("REDACTED")

    assert delete(collector, user="u23")["trace_ids"] == [trace_id(23)]


def test_a_listed_stand_in_that_is_also_another_users_id_deletes_neither(collector):
    collector.add(trace_spans(24, user="CUST-123456789"))
    stand_in = collector.api.get(f"/traces/{trace_id(24)}")["user"]
    assert delete(collector, user=stand_in, dry_run=True)["trace_ids"] == [trace_id(24)]
    collector.add(trace_spans(25, user=stand_in))

    with pytest.raises(GoldtraceError, match="may be two people"):
        delete(collector, user=stand_in)

    assert delete(collector, user="CUST-123456789")["trace_ids"] == [trace_id(24)]


def test_a_long_queue_stops_describing_deleted_traffic_at_once(collector, monkeypatch):
    monkeypatch.setattr("goldtrace_collector.curation.traffic._QUICK_TO_READ", 0)
    for number in (26, 27, 28):
        collector.add(trace_spans(number, workflow="queued"))
    asked = {"reviewer": "r", "workflow": "queued"}
    offer = collector.api.post("/queue/next", asked)["offer"]
    assert "of the last 3 traces" in offer["reason"]

    others = {trace_id(number) for number in (26, 27, 28)} - {offer["trace"]["trace_id"]}
    delete(collector, trace_ids=list(others))

    assert "of the last 1 traces" in collector.api.post("/queue/next", asked)["offer"]["reason"]


def test_by_age_takes_only_older_traces_and_a_dry_run_none(collector):
    collector.add(
        [s for n in (30, 31) for s in trace_spans(n, user="u3", start_ns=(n - 29) * 10**17)]
    )
    cutoff = "1975-01-01T00:00:00Z"
    assert delete(collector, before=cutoff, dry_run=True)["deleted"] == 1
    assert listed(collector.api, user="u3") == {trace_id(30), trace_id(31)}
    assert delete(collector, before=cutoff)["trace_ids"] == [trace_id(30)]
    assert delete(collector, before=cutoff, user="u3")["trace_ids"] == []
    assert listed(collector.api, user="u3") == {trace_id(31)}


def test_a_listing_does_not_page_through_a_bulk_deletion(collector, monkeypatch):
    store, queries = collector.services.store, []
    collector.add(trace_spans(35, workflow="bulk"))
    store.command(
        "INSERT INTO traces (project, trace_id, start_ns, workflow, user, span_count) SELECT "
        "'default', lower(hex(MD5(toString(number)))), 4e18, 'bulk', 'many', 1 FROM numbers(21000)"
    )
    assert delete(collector, user="many")["deleted"] == 21000
    query = store.query
    monkeypatch.setattr(store, "query", lambda *given: queries.append(given) or query(*given))
    assert listed(collector.api, workflow="bulk") == {trace_id(35)}
    assert len(queries) <= 4


def test_feedback_that_came_before_its_trace_can_be_deleted(collector):
    collector.add([feedback(40, 1.0)])
    assert delete(collector, trace_ids=[trace_id(40)])["deleted"] == 1
    collector.add(trace_spans(40))
    assert trace_id(40) not in listed(collector.api)


@pytest.mark.parametrize(
    ("request_", "error"),
    [
        ({"trace_ids": [trace_id(50), trace_id(999)]}, NotFoundError),
        ({"trace_ids": [trace_id(999)[:12]]}, NotFoundError),
        ({"trace_ids": ["0"]}, NotFoundError),
        ({"trace_ids": ["' OR 1 --"]}, NotFoundError),
        ({"user": "nobody"}, NotFoundError),
        ({"user": "", "before": "2100-01-01"}, GoldtraceError),
        ({"trace_ids": [trace_id(50)], "user": "u5"}, GoldtraceError),
        ({}, GoldtraceError),
    ],
)
def test_an_unknown_or_unclear_request_deletes_nothing(collector, request_, error):
    def requests():
        with collector.services.ledger.reading("default", Deletions) as view:
            return len(view.requests)

    collector.add(trace_spans(50, user="u5"))
    before = requests()
    with pytest.raises(error):
        delete(collector, **request_)
    assert requests() == before
    assert trace_id(50) in listed(collector.api)
