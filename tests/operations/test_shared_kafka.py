"""Kafka as a company runs it: other programs write to it, and a managed service has rules."""

from contextlib import closing
from types import SimpleNamespace

import pytest
from kafka import KafkaProducer

from goldtrace_collector import dead_letters
from goldtrace_collector.backup.create import create_backup
from goldtrace_collector.backup.restore import restore_backup
from goldtrace_collector.log.kafka import topics
from goldtrace_collector.operations.doctor import examine
from goldtrace_schemas.errors import GoldtraceError
from tests.support.server import local
from tests.support.spans import trace_spans

OTHER_AVRO = b"\xc3\x01" + b"8 digits" + b"another program's record"


@pytest.mark.long
def test_foreign_messages_on_every_topic_are_set_aside_and_reported(home, tmp_path, kafka_settings):
    with local(home, max_unreadable_run=2, **kafka_settings) as collector:
        settings = collector.services.settings
        collector.api.post("/keys", {"scopes": ["read"]})
        with closing(KafkaProducer(bootstrap_servers=settings.kafka)) as other:
            for name in ("decisions", "spans", "content", "dead-letters", "pieces"):
                for number, value in enumerate((b"hello", OTHER_AVRO)):
                    topic = f"{settings.kafka_topic_prefix}.{name}"
                    other.send(topic, value + name.encode(), key=b"\xff%d" % number).get(30)
        collector.add(trace_spans(1))
        collector.api.post("/keys", {"scopes": ["read"]})
    with local(home, **kafka_settings) as collector:
        services = collector.services
        assert collector.http.get("/readyz").is_success
        assert collector.api.get("/status")["traces"] == 1
        found = {each["name"]: (each["status"], each["detail"]) for each in examine(services)}
        assert found["log"][0] == found["dead letters"][0] == "warn"
        assert "offsets 1, 2" in found["log"][1]
        assert len(dead_letters.retry(services, []).still_unreadable) == 6
        create_backup(services, tmp_path / "backup")
        dead_letters.discard(services.log, [])
        assert dead_letters.waiting(services.log) == {}
    with local(tmp_path / "restored") as collector:
        restore_backup(collector.services, tmp_path / "backup")
        assert len(collector.services.keys.all()) == 2


class StandInForManagedKafka:
    """Refuses what Amazon MSK Express documents as protected or out of range."""

    def __init__(self, refuses_all=False):
        self.created = {}
        self._refuses_all = refuses_all

    def describe_topics(self, names):
        return [{"name": name, "error_code": 3} for name in names]

    def create_topics(self, wanted, raise_errors):
        results = []
        for name, topic in wanted.items():
            config = topic["configs"]
            protected = config.keys() & {"unclean.leader.election.enable", "min.insync.replicas"}
            too_soon = int(config.get("max.compaction.lag.ms", 2**62)) < 7 * 86_400_000
            if refused := protected or too_soon or self._refuses_all:
                results.append({"name": name, "error_code": 40, "error_message": f"{refused}."})
            else:
                self.created[name] = config
        return {"topics": results}


def test_topics_are_created_with_what_a_managed_service_allows():
    settings = SimpleNamespace(kafka_replication=3, kafka_partitions=4)
    cluster = SimpleNamespace(topic=str, settings=settings)
    topics._create_missing(cluster, admin := StandInForManagedKafka())
    assert len(admin.created) == 5
    assert admin.created["spans"]["retention.ms"] == "-1"
    assert admin.created["content"]["cleanup.policy"] == "compact"
    assert admin.created["content"]["max.compaction.lag.ms"] == str(7 * 86_400_000)
    with pytest.raises(GoldtraceError, match="would not create the topic spans"):
        topics._create_missing(cluster, StandInForManagedKafka(refuses_all=True))
