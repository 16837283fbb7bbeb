from goldtrace_collector.log.base import Stream
from goldtrace_collector.operations import rebuild
from tests.support.cli import invoke_json
from tests.support.server import local
from tests.support.spans import trace_spans


def test_dropped_tables_come_back_with_spans_that_the_log_no_longer_holds(home, monkeypatch):
    monkeypatch.setattr(rebuild, "_SPANS_PER_PART", 4)
    with local(home) as collector:
        services = collector.services
        collector.add(trace_spans(1) + trace_spans(0x55555555) + trace_spans(0xFFFFFFFF))
        collector.add(trace_spans(2), project="other")
        (case,) = services.content.put("default", [b"a case"])
        before = services.traces.list("default")
        assert services.log.read(Stream.SPANS) == []
        services.store.command("DROP TABLE traces")
        services.store.command("DROP TABLE content")

    assert invoke_json("rebuild") == {"events": 1, "traces": 4}

    with local(home) as collector:
        assert collector.services.traces.list("default") == before
        assert collector.services.traces.count("other") == (1, 3)
        assert collector.services.content.get("default", [case]) == {case: b"a case"}
