import itertools
import stat
import threading
import time
from contextlib import closing
from functools import partial

import pytest

from goldtrace.client.api import Api
from goldtrace_collector import in_process
from goldtrace_collector.home_lock import hold_home
from goldtrace_collector.in_process import open_home
from goldtrace_collector.log.base import Stream
from goldtrace_collector.log.span_events import encode_spans
from goldtrace_collector.log.sqlite import SqliteLog
from goldtrace_collector.services import open_services
from goldtrace_collector.settings import load_settings
from goldtrace_collector.store.spans import span_pages
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from tests.support.cli import invoke
from tests.support.server import local
from tests.support.spans import trace_spans
from tests.traces.captures import CAPTURES, assert_gives_truth


def spans_in(home):
    with open_home(home) as http:
        return http.get("/api/v1/status").json()["spans"]


def test_opening_projects_the_log_and_closing_frees_the_engine(home, tmp_path):
    with open_services(load_settings(home=home)) as services:
        services.intake.accept("default", trace_spans(1))
    assert [spans_in(home), spans_in(tmp_path / "a 'name' #2"), spans_in(home)] == [3, 0, 3]


def test_a_command_takes_no_span_from_kafka_into_a_stray_store(home, tmp_path, monkeypatch):
    stand_in_for_kafka = partial(SqliteLog, tmp_path / "shared.sqlite")
    monkeypatch.setattr("goldtrace_collector.services._open_log", lambda _: stand_in_for_kafka())
    monkeypatch.setenv("GOLDTRACE_KAFKA", "127.0.0.1:1")
    with closing(stand_in_for_kafka()) as log:
        log.append(Stream.SPANS, encode_spans("default", trace_spans(1), 1))
        assert spans_in(home) == 0
        assert log.lag(Stream.SPANS) == 3


def test_a_command_s_feed_moves_on_although_kafka_s_lag_is_never_zero(home, tmp_path, monkeypatch):
    class BusyStandInForKafka(SqliteLog):
        ends = itertools.count(1)

        def positions(self, stream):
            end = next(self.ends)
            return {0: (end - 1, end)}

    log = partial(BusyStandInForKafka, tmp_path / "shared.sqlite")
    monkeypatch.setattr("goldtrace_collector.services._open_log", lambda _: log())
    monkeypatch.setenv("GOLDTRACE_KAFKA", "127.0.0.1:1")
    with open_home(home) as http:
        assert Api(http).get("/feed", workflow="lead", until_ns=time.time_ns())["caught_up"]


def test_a_store_that_fails_in_the_middle_of_an_export_is_explained(home, monkeypatch):
    def failing_after_a_page(*arguments):
        yield from span_pages(*arguments)
        raise UnavailableError("ClickHouse failed: memory limit exceeded")

    with open_services(load_settings(home=home)) as services:
        services.intake.accept("default", trace_spans(1))
    route = "goldtrace_collector.api.routes.trace_files"
    monkeypatch.setattr(f"{route}.span_pages", failing_after_a_page)
    result = invoke("traces", "export")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "memory limit exceeded" in result.stderr


def test_a_command_waits_for_another_but_not_for_ever(home, monkeypatch):
    other = hold_home(home, 0)
    other.__enter__()
    with monkeypatch.context() as patch, pytest.raises(GoldtraceError, match="another Goldtrace"):
        patch.setattr(in_process, "_WAIT_SECONDS", 0)
        spans_in(home)
    threading.Timer(0.4, other.__exit__, [None] * 3).start()
    assert spans_in(home) == 0


@pytest.mark.parametrize("name", ["a file", "why?"])
def test_an_unusable_home_is_explained(tmp_path, name):
    (tmp_path / "a file").write_text("")
    with pytest.raises(GoldtraceError, match="GOLDTRACE_HOME"):
        spans_in(tmp_path / name)


def test_captures_give_their_truth_when_reversed_and_sent_twice(home):
    with local(home) as collector:
        collector.http.event_hooks["response"].clear()
        for turn in range(2):
            for capture in CAPTURES.values():
                requests = capture.requests()[::-1]
                for path, body in requests if turn else requests[:1]:
                    headers = {"Content-Type": capture.truth["content_type"]}
                    assert collector.http.post(path, content=body, headers=headers).is_success
            collector.services.projector.catch_up()
        listed = {t["trace_id"]: t for t in collector.api.get("/traces", limit=1000)["traces"]}
        for capture in CAPTURES.values():
            trace = collector.api.get(f"/traces/{capture.truth['trace_id']}")
            assert_gives_truth(trace, capture.truth)
            summary = listed[trace["trace_id"]]
            for name in (
                "usage",
                "workflow",
                "error",
                "complete",
                "latency_ms",
                "cost_usd",
                "user",
            ):
                assert summary[name] == trace[name]


def test_a_new_home_is_private_and_ignored_by_git(home):
    with hold_home(home, 0):
        assert stat.S_IMODE(home.stat().st_mode) == 0o700
        assert (home / ".gitignore").read_text() == "*\n"
