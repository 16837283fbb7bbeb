import asyncio
import time
from email.utils import formatdate

import pytest

from goldtrace_evaluators.throttle import Throttle


class Clock:
    def __init__(self):
        self.now = 0.0
        self.during_sleep = []

    def __call__(self):
        return self.now

    def sleep(self, seconds):
        wakes = self.now + seconds
        while self.during_sleep:
            self.during_sleep.pop()()
        self.now = wakes


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("goldtrace_evaluators.throttle.time", clock)
    clock.time = lambda: 1_000_000
    return clock


def test_a_rate_limit_spaces_requests_and_reports_the_wait(clock):
    throttle = Throttle(per_second=4, clock=clock)
    assert [throttle.wait() for _ in range(3)] == [0, 0.25, 0.25]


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
    throttle = Throttle(clock=clock)
    throttle.back_off(headers)
    assert [throttle.wait(), throttle.wait()] == [seconds, 0]


def test_backoff_doubles_once_for_each_round_of_refusals(clock):
    throttle = Throttle(clock=clock)

    def refused_together():
        for _ in range(8):
            throttle.back_off()
        return throttle.wait()

    assert [refused_together() for _ in range(3)] == [0.5, 1, 2]
    throttle.succeeded()
    assert refused_together() == 0.5


def test_a_caller_already_waiting_obeys_a_new_pause(clock):
    throttle = Throttle(per_second=1, clock=clock)
    throttle.wait()
    clock.during_sleep.append(lambda: throttle.back_off({"retry-after": "10"}))
    assert throttle.wait() == 10


def test_threads_and_tasks_share_one_pause():
    throttle = Throttle()

    async def finished(waiting):
        await waiting
        return time.monotonic()

    async def both():
        waits = throttle.wait_async(), asyncio.to_thread(throttle.wait)
        return await asyncio.gather(*map(finished, waits))

    started = time.monotonic()
    throttle.back_off({"retry-after-ms": "50"})
    assert min(asyncio.run(both())) - started >= 0.049
