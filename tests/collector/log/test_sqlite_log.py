import os
import sqlite3
from contextlib import closing

import pytest

from goldtrace_collector.log.base import Record, Stream
from goldtrace_collector.log.sqlite import SqliteLog
from goldtrace_schemas.errors import GoldtraceError, UnavailableError

MIB = 2**20


@pytest.fixture
def log(tmp_path):
    with closing(SqliteLog(tmp_path / "log.sqlite")) as opened:
        yield opened


def size(folder):
    return sum(file.stat().st_size for file in folder.glob("log.sqlite*"))


def test_steady_traffic_reuses_the_space_of_trimmed_spans(log, tmp_path):
    consumer = log.consumer(Stream.SPANS)
    for _ in range(60):
        log.append(Stream.SPANS, [Record(os.urandom(MIB))])
        assert consumer.poll(0, MIB)
        consumer.commit()
    assert size(tmp_path) < 30 * MIB


def test_the_space_of_a_burst_is_given_back_once_it_is_projected(log, tmp_path):
    log.append(Stream.SPANS, [Record(os.urandom(MIB))] * 12)
    consumer = log.consumer(Stream.SPANS)
    consumer.poll(0, 100 * MIB)
    assert size(tmp_path) > 12 * MIB
    consumer.commit()
    assert consumer.poll(0, MIB) == []
    assert size(tmp_path) < MIB


def test_an_append_that_runs_out_of_room_leaves_nothing_and_later_ones_succeed(log):
    log._connection.execute("PRAGMA max_page_count = 40")
    with pytest.raises(UnavailableError, match="disk is full"):
        log.append(Stream.SPANS, [Record(b"small"), Record(os.urandom(MIB))])
    assert log.lag(Stream.SPANS) == 0
    log._connection.execute("PRAGMA max_page_count = 4000")
    log.append(Stream.SPANS, [Record(os.urandom(MIB), weight=3)])
    assert log.lag(Stream.SPANS) == 3


def test_a_log_from_a_newer_release_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "log.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(GoldtraceError, match=r"has format 99.*Upgrade"):
        SqliteLog(tmp_path / "log.sqlite")
