"""Erased text is gone from what interrupted work left behind, and from the engine's logs."""

import json

import pytest

from goldtrace_collector.store import abandoned, connection
from goldtrace_schemas.errors import UnavailableError
from tests.support.server import STORE_URL, local
from tests.support.spans import trace_id, trace_spans

REVIEW = {"trace_ids": [trace_id(1)], "verdict": "approved", "reviewer": "ann"}
CASE = {"input": "zebra", "recorded": {"trace_id": trace_id(1)}}


def erase(collector):
    collector.http.delete(f"/api/v1/traces/{trace_id(1)}?erase_copies=true").raise_for_status()
    while collector.api.post("/deletions/purge")["stage"] != "done":
        pass


def files_with_text(home):
    return [
        file.name for file in home.rglob("*") if file.is_file() and b"zebra" in file.read_bytes()
    ]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/datasets/leads/promote", {}),
        ("/datasets/leads/import", CASE),
        ("/reviews", REVIEW | {"note": "a zebra"}),
    ],
    ids=["promotion", "import", "review"],
)
def test_content_whose_decision_never_came_is_erased(home, monkeypatch, path, body):
    def die(*_):
        raise UnavailableError("killed")

    with local(home) as collector:
        collector.add(trace_spans(1, text="zebra") + trace_spans(2))
        collector.api.post("/reviews", REVIEW | {"trace_ids": [trace_id(1), trace_id(2)]})
        with monkeypatch.context() as killed, pytest.raises(UnavailableError, match="killed"):
            killed.setattr(collector.services.ledger, "decide", die)
            collector.api.request(
                "POST",
                f"/api/v1{path}",
                content=json.dumps(body),
                headers={"Content-Type": "application/json"},
            )
        collector.services.projector.catch_up()
        query = "SELECT count() FROM content WHERE position(body, 'zebra') > 0"
        assert collector.services.store.query(query)[0][0] > 0
        erase(collector)
        assert collector.services.store.query(query)[0][0] == 0
        assert files_with_text(home) == []
        assert collector.api.post("/datasets/leads/promote", {})["cases"] == 1


def test_drafts_go_at_a_start_and_unfetched_backups_with_an_erasure(home):
    with local(home) as collector:
        collector.add(trace_spans(1, text="zebra"))
    for name in (
        ".backup-x/draft",
        "scratch/tmp.raw",
        f"backup-{'a' * 12}.avro",
        "backup-mine.avro",
    ):
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text("zebra")
    with local(home) as collector:
        assert not {"draft", "tmp.raw"} & set(files_with_text(home))
        with abandoned.writing:
            assert not abandoned.remove_backups(home)
        erase(collector)
        assert files_with_text(home) == ["backup-mine.avro"]


@pytest.mark.skipif(bool(STORE_URL), reason="It configures the embedded engine.")
def test_the_query_log_keeps_no_search_and_no_user(home, tmp_path, monkeypatch):
    config = connection._EMBEDDED_CONFIG.read_text()
    monkeypatch.setattr(connection, "_EMBEDDED_CONFIG", tmp_path / "config.xml")
    logging = config.replace("<clickhouse>", "<clickhouse><query_log></query_log>")
    connection._EMBEDDED_CONFIG.write_text(logging)
    with local(home) as collector:
        store = collector.services.store
        collector.add(trace_spans(1, text="zebra", user="zebra"))
        assert collector.api.get("/traces", search="zebra", user="zebra")["traces"]
        store.command("SYSTEM FLUSH LOGS")
        logged = " ".join(query for (query,) in store.query("SELECT query FROM system.query_log"))
    assert "SELECT version()" in logged  # the client's greeting, which shows that the log is on
    assert "zebra" not in logged
