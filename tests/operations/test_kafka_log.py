"""What only Kafka can get wrong: pieces, rebalances, compaction, topics and logins."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, TopicPartition
from kafka.admin import ConfigResource
from pydantic import ValidationError

from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.log.kafka import group, pieces
from goldtrace_collector.log.kafka.log import KafkaLog
from goldtrace_collector.log.kafka.pieces import Layout
from goldtrace_collector.log.kafka.settings import KafkaSettings
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from tests.operations.logs import MB, everything_held, noise, take, values
from tests.support.kafka import PASSWORD, USERNAME
from tests.support.requirements import free_port
from tests.support.server import wait_until

pytestmark = pytest.mark.kafka


@pytest.fixture
def log(kafka_settings):
    with closing(KafkaLog(KafkaSettings(**kafka_settings))) as opened:
        yield opened


@pytest.fixture
def raw(kafka_settings):
    with closing(RawTopics(kafka_settings)) as topics:
        yield topics


class RawTopics:
    """The topics as any Kafka client sees them."""

    def __init__(self, settings):
        self._prefix, self._address = settings["kafka_topic_prefix"], settings["kafka"]
        self._producer = KafkaProducer(bootstrap_servers=self._address)
        self.admin = KafkaAdminClient(bootstrap_servers=self._address)

    def name(self, stream):
        return f"{self._prefix}.{stream}"

    def send(self, stream, *messages, partition=0):
        for key, value, headers in messages:
            sent = self._producer.send(self.name(stream), value, key, headers, partition)
            sent.get(timeout=30)

    def bytes_held(self, stream):
        partition, size = TopicPartition(self.name(stream), 0), 0
        with KafkaConsumer(bootstrap_servers=self._address, auto_offset_reset="earliest") as reader:
            reader.assign([partition])
            end = reader.end_offsets([partition])[partition]
            while reader.position(partition) < end:
                size += sum(len(m.value or b"") for m in reader.poll(200).get(partition, []))
        return size

    def configure(self, stream, config):
        self.admin.alter_configs([ConfigResource("topic", self.name(stream), config)])

    def close(self):
        self._producer.close()
        self.admin.close()


def cut(value, key=None):
    record = Record(value, key)
    return list(Layout.of(record).messages(record))


def test_a_commit_never_passes_a_half_written_record(log, raw):
    one, other = noise(2 * MB, seed=1), noise(2 * MB, seed=2)
    a, b = cut(one), cut(other)
    raw.send(Stream.SPANS, a[0], b[0], a[1], b[1], a[2], *cut(b"small"))
    with closing(log.consumer(Stream.SPANS)) as consumer:
        assert values(take(consumer, 2)) == [one, b"small"]
        consumer.commit()
    assert log.lag(Stream.SPANS) > 0

    raw.send(Stream.SPANS, b[2])
    with closing(log.consumer(Stream.SPANS)) as successor:
        assert values(take(successor, 2)) == [b"small", other]
        successor.commit()
    assert log.lag(Stream.SPANS) == 0


def test_a_writer_that_died_mid_record_holds_nothing_back(log, raw, monkeypatch):
    monkeypatch.setattr(pieces, "LONGEST_GAP_SECONDS", 0.3)
    raw.send(Stream.SPANS, *cut(noise(2 * MB))[:2], *cut(b"after"))
    with closing(log.consumer(Stream.SPANS)) as consumer:
        assert values(take(consumer, 1)) == [b"after"]
        consumer.commit()
        wait_until(lambda: consumer.poll(0.1, MB) == [] and log.lag(Stream.SPANS) == 0)


def test_a_slow_consumer_gives_up_no_record_that_was_finished(log, raw, monkeypatch):
    monkeypatch.setattr(pieces, "LONGEST_GAP_SECONDS", 0)
    value = noise(2 * MB)
    first, *rest = cut(value)
    raw.send(Stream.SPANS, first, *cut(b"one"), *cut(b"two"), *rest)
    with closing(log.consumer(Stream.SPANS)) as consumer:
        assert values(take(consumer, 3, max_bytes=1)) == [b"one", b"two", value]


def test_a_rebalance_for_new_partitions_may_end_between_polls(log, raw):
    added = len(log.positions(Stream.SPANS))
    with closing(log.consumer(Stream.SPANS)) as consumer:
        client = consumer._client
        wait_until(lambda: consumer.poll(0.1, MB) == [] and client.assignment())
        raw.admin.create_partitions({raw.name(Stream.SPANS): added + 1})
        # Listing the topics refreshes what the client knows, which otherwise takes five minutes.
        wait_until(
            lambda: client.topics() and added in client.partitions_for_topic(raw.name(Stream.SPANS))
        )
        consumer.poll(0, MB)
        raw.send(Stream.SPANS, *cut(b"late"), partition=added)
        time.sleep(1)
        assert values(take(consumer, 1)) == [b"late"]


def test_large_records_survive_projectors_that_come_and_go(log, monkeypatch):
    monkeypatch.setattr(group, "TRIM_EVERY_SECONDS", 0)
    written, stored, finished = set(), {"steady": set(), "visitor": set()}, threading.Event()

    def write():
        while not finished.wait(0.1):
            value = noise(MB + 1, seed=len(written))
            log.append(Stream.SPANS, [Record(value)])
            written.add(hash(value))

    def project(name, until):
        with closing(log.consumer(Stream.SPANS)) as consumer:
            while not until():
                stored[name].update(map(hash, values(consumer.poll(0.1, MB))))
                consumer.commit()

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        steady = pool.submit(
            project, "steady", lambda: writing.done() and not log.lag(Stream.SPANS)
        )
        try:
            wait_until(lambda: stored["steady"])
            project("visitor", lambda: len(stored["visitor"]) >= 2 or writing.done())
        finally:
            finished.set()
    writing.result(), steady.result()
    assert stored["steady"] | stored["visitor"] == written
    assert everything_held(log, Stream.SPANS) == []


@pytest.mark.parametrize("eraser", [None, b"a marker"])
def test_compaction_removes_every_piece_of_an_erased_record_and_no_other(log, raw, eraser):
    kept = noise(2 * MB, seed=1)
    raw.configure(Stream.CONTENT, {"max.compaction.lag.ms": "1", "min.cleanable.dirty.ratio": "0"})
    log.append(Stream.CONTENT, [Record(noise(4 * MB), b"erased"), Record(kept, b"kept")])
    log.append(Stream.CONTENT, [Record(noise(4 * MB), b"erased")])
    raw.send(Stream.CONTENT, cut(noise(MB), b"kept")[0]._replace(value=b"a writer died here"))
    log.append(Stream.CONTENT, [Record(eraser, b"erased")])

    def compacted():
        # Kafka leaves the open segment alone, and closes it on the next write.
        log.append(Stream.CONTENT, [Record(b"", b"later")])
        return raw.bytes_held(Stream.CONTENT) < len(kept) + 100

    wait_until(compacted)
    held = {entry.record.key: entry.record.value for entry in everything_held(log, Stream.CONTENT)}
    assert held == {b"kept": kept, b"erased": eraser, b"later": b""}


def test_a_foreign_message_is_passed_on_and_a_newer_format_is_refused(log, raw):
    raw.send(Stream.DECISIONS, (None, b"foreign", []))
    assert values(log.read(Stream.DECISIONS)) == [b"foreign"]
    raw.send(Stream.DECISIONS, (None, b"", [("goldtrace", b"\x02")]))
    for _ in range(2):
        with pytest.raises(GoldtraceError, match=r"Offset 1 of \S+ has format 2.*Upgrade"):
            log.read(Stream.DECISIONS)


def test_processes_that_start_together_share_the_topics(kafka_settings, raw):
    with ThreadPoolExecutor() as pool:
        for log in pool.map(KafkaLog, [KafkaSettings(**kafka_settings)] * 4):
            log.check()
            log.close()
    spans = ConfigResource("topic", raw.name(Stream.SPANS))
    config = raw.admin.describe_configs([spans])["topic"][spans.name]
    assert config["retention.ms"]["value"] == config["retention.bytes"]["value"] == "-1"
    assert config["flush.messages"]["value"] == "1"


def test_topics_that_could_lose_writes_are_refused(kafka_settings, raw):
    made_by_hand = {raw.name(stream): {"num_partitions": 2} for stream in Stream}
    raw.admin.create_topics(made_by_hand, wait_for_metadata=True)
    with pytest.raises(GoldtraceError) as refusal:
        KafkaLog(KafkaSettings(**kafka_settings))
    assert ".spans has retention.ms=604800000 and needs -1" in str(refusal.value)
    assert ".content has cleanup.policy=delete and needs compact" in str(refusal.value)
    assert ".decisions has 2 partitions and needs exactly 1" in str(refusal.value)


def test_more_replicas_than_brokers_is_explained(kafka_settings):
    with pytest.raises(GoldtraceError, match="GOLDTRACE_KAFKA_REPLICATION"):
        KafkaLog(KafkaSettings(**kafka_settings, kafka_replication=3))


def test_tls_with_a_client_certificate_and_a_scram_login(kafka_settings, broker):
    secure = kafka_settings | {
        "kafka": broker.secure_address,
        "kafka_ca_file": broker.certificate,
        "kafka_cert_file": broker.certificate,
        "kafka_key_file": broker.key,
        "kafka_sasl_mechanism": "SCRAM-SHA-512",
        "kafka_username": USERNAME,
    }
    value = noise(2 * MB)
    with closing(KafkaLog(KafkaSettings(**secure, kafka_password=PASSWORD))) as log:
        log.append(Stream.SPANS, [Record(value)])
        with closing(log.consumer(Stream.SPANS)) as consumer:
            assert values(take(consumer, 1)) == [value]
    with pytest.raises(GoldtraceError, match="wrong GOLDTRACE_KAFKA_USERNAME") as refusal:
        KafkaLog(KafkaSettings(**secure, kafka_password="mistyped"))
    assert "mistyped" not in str(refusal.value)


def test_no_broker_is_a_clear_error_that_leaves_no_thread():
    before = set(threading.enumerate())
    with pytest.raises(UnavailableError, match="Check GOLDTRACE_KAFKA"):
        KafkaLog(KafkaSettings(kafka=f"127.0.0.1:{free_port()}"))
    assert set(threading.enumerate()) <= before


def test_a_frozen_broker_is_answered_for_before_an_exporter_gives_up(log, broker):
    calls = [lambda: log.append(Stream.SPANS, [Record(noise(MB))])] * 40
    calls += [lambda: log.read(Stream.DECISIONS), lambda: log.lag(Stream.SPANS), log.check] * 4

    def seconds_until_refused(call):
        started = time.monotonic()
        with pytest.raises(UnavailableError):
            call()
        return time.monotonic() - started

    for call in calls[-4:] + calls[:1]:
        call()
    with broker.frozen(), ThreadPoolExecutor(len(calls)) as pool:
        assert max(pool.map(seconds_until_refused, calls)) < 10

    def recovered():
        try:
            log.append(Stream.DECISIONS, [Record(b"back")])
            return b"back" in values(log.read(Stream.DECISIONS))
        except UnavailableError:
            return False

    wait_until(recovered)


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ({"kafka": "kafka://broker:9092"}, "host:port"),
        ({"kafka": "broker"}, "host:port"),
        ({"kafka": "broker:9092", "kafka_username": "ann"}, "GOLDTRACE_KAFKA_SASL_MECHANISM"),
    ],
)
def test_incomplete_settings_say_what_is_missing(given, advice):
    with pytest.raises(ValidationError, match=advice):
        KafkaSettings(**given)
