"""The store over HTTP: on a real server if one is named, else on the stand-in."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest

from benchmarks.otlp_load import TraceFactory
from goldtrace_collector.store import server
from goldtrace_collector.store.connection import Store
from goldtrace_collector.store.migrate import migrate
from goldtrace_collector.store.server import ClickHouseSettings, address, connect_server
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from tests.operations.load import batch, post, stored
from tests.support.clickhouse_front import PASSWORD, USERNAME
from tests.support.requirements import free_port
from tests.support.server import local


def test_migrations_can_run_from_several_connections_at_once(clickhouse):
    def start(_):
        with closing(Store(partial(connect_server, ClickHouseSettings(**clickhouse)))) as store:
            migrate(store)
            return sorted(store.query("SHOW TABLES"))

    with ThreadPoolExecutor(6) as pool:
        first, *others = pool.map(start, range(6))
    assert {("spans",), ("traces",), ("content",)} <= set(first)
    assert others == [first] * 5


def test_the_same_sql_stores_finds_erases_and_rebuilds(home, clickhouse):
    bodies, expected = batch(TraceFactory(0, 0))
    with local(home, **clickhouse) as collector:
        post(collector.http, bodies * 2)
        assert stored(collector.api) == expected
        trace_id = next(iter(expected))
        assert len(collector.api.get(f"/traces/{trace_id[:12]}")["spans"]) == 5
        assert len(collector.api.get("/traces", search="gpt-4o-mini")["traces"]) == len(expected)

        content = collector.services.content
        kept, erased = content.put("default", [bytes(range(256)), b"to be erased"])
        content.erase("default", [erased])
        collector.services.store.command("DROP TABLE traces")
        collector.services.store.command("DROP TABLE content")
        assert collector.api.post("/rebuild")["parts"] == 1
        collector.api.post("/rebuild/1/of/1")
        assert stored(collector.api) == expected
        assert content.get("default", [kept, erased]) == {kept: bytes(range(256))}
    assert not (home / "store").exists()


def test_a_version_that_is_too_old_is_named(clickhouse, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr(server, "OLDEST_VERSION", (99, 1))
        with pytest.raises(GoldtraceError, match=r"ClickHouse \d+\.\d+\S* is too old.* 99\.1 or"):
            connect_server(ClickHouseSettings(**clickhouse))


def test_tls_needs_a_certificate_that_is_trusted(clickhouse_front):
    given = {
        "clickhouse": f"https://127.0.0.1:{clickhouse_front.tls_port}/odd-name",
        "clickhouse_username": USERNAME,
        "clickhouse_password": PASSWORD,
    }
    with pytest.raises(UnavailableError, match="CERTIFICATE_VERIFY_FAILED"):
        connect_server(ClickHouseSettings(**given))
    trusting = ClickHouseSettings(**given, clickhouse_ca_file=clickhouse_front.certificate)
    with closing(connect_server(trusting)) as client:
        assert client.command("SELECT currentDatabase()") == "odd-name"


def test_a_wrong_password_is_explained_and_not_shown(clickhouse):
    with pytest.raises(GoldtraceError, match="refused the login") as refusal:
        connect_server(ClickHouseSettings(**clickhouse, clickhouse_password="mistyped"))
    assert "mistyped" not in str(refusal.value)


def test_no_server_is_explained_without_the_password():
    settings = ClickHouseSettings(clickhouse=f"http://ann:hunter2@127.0.0.1:{free_port()}")
    with pytest.raises(UnavailableError, match="No answer from ClickHouse") as refusal:
        connect_server(settings)
    assert "hunter2" not in f"{refusal.value} {settings!r}"


@pytest.mark.parametrize(
    ("url", "meaning"),
    [
        ("http://db", "http://db:8123/goldtrace"),
        ("HTTPS://ann:secret@db/traces/", "https://db:8443/traces"),
        ("http://[::1]:9999", "http://[::1]:9999/goldtrace"),
    ],
)
def test_a_url_has_defaults(url, meaning):
    assert address(ClickHouseSettings(clickhouse=url)) == meaning


@pytest.mark.parametrize(
    "url", ["db:8123", "tcp://db:9000", "http://ann:se#cret@db", "http://db:x"]
)
def test_a_bad_url_is_refused_with_an_example(url):
    with pytest.raises(GoldtraceError, match="must look like http://host:8123/database"):
        address(ClickHouseSettings(clickhouse=url))
