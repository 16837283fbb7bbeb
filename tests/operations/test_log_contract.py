"""What the collector expects of an event log, run on each of them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.log.kafka.log import KafkaLog
from goldtrace_collector.log.kafka.settings import KafkaSettings
from goldtrace_collector.log.sqlite import SqliteLog
from tests.operations.logs import MB, everything_held, noise, take, values


@pytest.fixture(params=["sqlite", pytest.param("kafka", marks=pytest.mark.kafka)])
def open_log(request, tmp_path):
    def make():
        if request.param == "sqlite":
            return SqliteLog(tmp_path / "log.sqlite")
        return KafkaLog(KafkaSettings(**request.getfixturevalue("kafka_settings")))

    with ExitStack() as opened:
        yield lambda: opened.enter_context(closing(make()))


@pytest.fixture
def log(open_log):
    return open_log()


def test_a_new_log_is_empty_and_ready(log):
    log.check()
    log.append(Stream.SPANS, [])
    assert [log.lag(stream) for stream in Stream] == [0] * len(Stream)
    assert log.read(Stream.DECISIONS) == []
    assert everything_held(log, Stream.SPANS) == []


def test_records_of_any_size_arrive_whole_on_every_stream(log):
    sizes = [0, 1, 960_000, 960_001, 5 * MB]
    for stream in Stream:
        records = [
            Record(noise(size, seed=size), f"{stream}-{size}".encode(), weight=size + 1)
            for size in sizes
        ]
        log.append(stream, records)
        assert {entry.record for entry in everything_held(log, stream)} == set(records)


def test_decisions_are_read_in_order_from_any_offset(log):
    written = [b"first", noise(2 * MB), b"third"]
    for count, value in enumerate(written, start=1):
        log.append(Stream.DECISIONS, [Record(value)])
        assert values(log.read(Stream.DECISIONS)) == written[:count]
    offsets = [entry.offset for entry in log.read(Stream.DECISIONS)]
    for position in (2, 0, 1, 1):
        assert values(log.read(Stream.DECISIONS, offsets[position])) == written[position + 1 :]


def test_writers_at_once_give_every_reader_one_order(open_log):
    logs = [open_log(), open_log()]
    written = [noise(2 * MB if seed % 5 == 0 else 50, seed) for seed in range(30)]

    def write_then_read(number):
        logs[number % 2].append(Stream.DECISIONS, [Record(written[number])])
        return written[number] in values(logs[1 - number % 2].read(Stream.DECISIONS))

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(write_then_read, range(len(written))))
    first, second = (values(log.read(Stream.DECISIONS)) for log in logs)
    assert first == second
    assert sorted(first) == sorted(written)


def test_only_what_was_committed_is_not_delivered_again(open_log):
    log = open_log()
    log.append(Stream.SPANS, [Record(b"stored", weight=5)])
    with closing(log.consumer(Stream.SPANS)) as consumer:
        assert values(take(consumer, 1)) == [b"stored"]
        assert log.lag(Stream.SPANS) == 5
        log.append(Stream.SPANS, [Record(b"a", weight=5), Record(b"b", weight=5)])
        consumer.commit()
        assert log.lag(Stream.SPANS) == 10
        take(consumer, 2)
        assert consumer.poll(0.05, MB) == []
    log.close()

    log = open_log()
    with closing(log.consumer(Stream.SPANS)) as consumer:
        assert sorted(values(take(consumer, 2))) == [b"a", b"b"]
        assert log.lag(Stream.SPANS) == 10
        consumer.commit()
    assert log.lag(Stream.SPANS) == 0


def test_a_poll_stops_at_its_size_and_the_commit_goes_no_further(log):
    written = [noise(1000, seed) for seed in range(10)]
    log.append(Stream.SPANS, [Record(value) for value in written])
    with closing(log.consumer(Stream.SPANS)) as consumer:
        first = values(take(consumer, 1, max_bytes=2500))
        consumer.commit()
    assert len(first) == 3
    assert sorted(first + values(everything_held(log, Stream.SPANS))) == sorted(written)


def test_content_outlives_its_commit_and_a_rebuild_moves_no_position(log):
    log.append(Stream.CONTENT, [Record(b"kept", b"a")])
    with closing(log.consumer(Stream.CONTENT)) as consumer:
        take(consumer, 1)
        consumer.commit()
    log.append(Stream.CONTENT, [Record(b"pending", b"b")])
    assert values(everything_held(log, Stream.CONTENT)) == [b"kept", b"pending"]
    assert log.lag(Stream.CONTENT) == 1


def test_the_last_record_of_a_key_counts(log):
    log.append(Stream.DEAD_LETTERS, [Record(noise(2 * MB), b"erased"), Record(b"old", b"changed")])
    log.append(Stream.DEAD_LETTERS, [Record(None, b"erased"), Record(b"new", b"changed")])
    latest = {entry.record.key: entry.record.value for entry in log.read(Stream.DEAD_LETTERS)}
    assert latest == {b"erased": None, b"changed": b"new"}
