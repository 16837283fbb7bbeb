"""Deletion where several processes share Kafka and a ClickHouse server."""

import pytest

from goldtrace_collector.log.base import Stream
from tests.deletion.traces_on_disk import listed, marked, purge, streams_holding, tables_holding
from tests.operations.deployment import as_env
from tests.support.server import Server, local
from tests.support.spans import PROTOBUF, otlp_body, trace_id, trace_spans

GONE = "Zq7-doomed-text"


@pytest.mark.kafka
def test_every_process_hides_it_and_a_resend_stays_out(tmp_path, kafka_settings, clickhouse):
    def send(spans):
        assert server.http.post("/v1/traces", content=otlp_body(spans), headers=PROTOBUF).is_success

    settings = kafka_settings | clickhouse
    with (
        Server(tmp_path / "server", env=as_env(settings)) as server,
        local(tmp_path / "other", **settings) as other,
    ):
        send(marked(1, GONE, user="u1") + trace_spans(2))
        server.settle(spans=6)
        assert tables_holding(other.services, GONE) == {"spans", "traces"}

        assert other.api.post("/deletions", {"user": "u1"})["trace_ids"] == [trace_id(1)]
        assert listed(server.api) == {trace_id(2)}

        send(marked(1, GONE, user="u1") + trace_spans(3))
        purge(other.api)
        other.api.post("/rebuild")
        assert listed(server.api) == {trace_id(2), trace_id(3)}
        assert tables_holding(other.services, GONE) == set()
        # A projector trims what it has stored every so often, and when it stops.
        assert server.stop() == 0
        assert Stream.SPANS not in streams_holding(other.services, GONE)
