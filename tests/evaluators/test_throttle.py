from email.utils import formatdate

import pytest

from goldtrace_evaluators.throttle import Throttle


class Clock:
    def __init__(self):
        self.now = 0.0
        self.during_sleep = []

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        wakes = self.now + seconds
        while self.during_sleep:
            self.during_sleep.pop()()
        self.now = wakes

    def waited(self, throttle):
        started = self.now
        throttle.wait()
        return self.now - started


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("goldtrace_evaluators.throttle.time", clock)
    monkeypatch.setattr("goldtrace_schemas.retrying.time", clock)
    clock.time = lambda: 1_000_000
    return clock


def test_a_rate_limit_spaces_requests(clock):
    throttle = Throttle(per_minute=240)
    assert [clock.waited(throttle) for _ in range(3)] == [0, 0.25, 0.25]


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"retry-after": "7", "retry-after-ms": "250"}, 0.25),
        ({"retry-after": formatdate(1_000_009, usegmt=True)}, 9),
        ({"retry-after": "86400"}, 120),
        ({"retry-after": "soon"}, 0.5),
        ({"retry-after": "nan"}, 0.5),
        (None, 0.5),
    ],
)
def test_retry_after_is_honoured(clock, headers, seconds):
    throttle = Throttle()
    throttle.back_off(headers)
    assert [clock.waited(throttle), clock.waited(throttle)] == [seconds, 0]


def test_backoff_doubles_once_for_each_round_of_refusals(clock):
    throttle = Throttle()

    def refused_together():
        for _ in range(8):
            throttle.back_off()
        return clock.waited(throttle)

    assert [refused_together() for _ in range(3)] == [0.5, 1, 2]
    throttle.succeeded()
    assert refused_together() == 0.5


def test_a_caller_already_waiting_obeys_a_new_pause(clock):
    throttle = Throttle(per_minute=60)
    clock.waited(throttle)
    clock.during_sleep.append(lambda: throttle.back_off({"retry-after": "10"}))
    assert clock.waited(throttle) == 10
