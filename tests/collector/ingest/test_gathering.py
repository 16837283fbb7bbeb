"""These run on a stand-in clock, with a stand-in log whose events come at set times."""

from types import SimpleNamespace

import pytest

from goldtrace_collector.ingest import gathering
from goldtrace_collector.log.base import Entry, Record


class Traffic:
    def __init__(self, times, size):
        self.now, self.times, self.record = 0.0, list(times), Record(b"x" * size)

    def wait(self, seconds):
        self.now += seconds

    def poll(self, timeout, max_bytes):
        self.now = max(self.now, min([*self.times[:1], self.now + timeout]))
        entries = []
        while self.times and self.times[0] <= self.now and max_bytes > 0:
            entries.append(Entry(self.record, 0, self.times.pop(0)))
            max_bytes -= len(self.record.value)
        return entries


@pytest.fixture
def batches(monkeypatch):
    def gather(times, size=100):
        """For each batch, how long each of its events waited."""
        traffic, found = Traffic(times, size), []
        monkeypatch.setattr(gathering, "time", SimpleNamespace(monotonic=lambda: traffic.now))
        gatherer = gathering.Gatherer(traffic, traffic)
        while traffic.times:
            found.append([traffic.now - entry.offset for entry in gatherer.batch()])
        assert sum(map(len, found)) == len(times)
        return list(filter(None, found))

    return gather


def test_an_event_in_a_quiet_time_is_stored_at_once(batches):
    assert max(map(max, batches([*(n / 4 for n in range(10)), *range(10, 100, 2)]))) < 0.1


@pytest.mark.parametrize("per_second", [3, 10, 50])
def test_a_steady_trickle_takes_about_a_batch_a_second_at_most(batches, per_second):
    found = batches([n / per_second for n in range(100 * per_second)])
    assert len(found) < 115
    assert max(map(max, found)) < 3.1


def test_a_backlog_is_cut_by_bytes_and_waits_for_nothing(batches):
    found = batches([0] * 100, size=gathering.BATCH_BYTES // 4)
    assert found == [[0] * 4] * 25


def test_the_end_of_heavy_traffic_is_noticed_quickly(batches):
    [waits] = batches([n / 500 for n in range(500)])
    assert waits[-1] < 0.1
