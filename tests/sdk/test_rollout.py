import asyncio
import functools
import hashlib
import inspect
import threading

import pytest

import goldtrace
from goldtrace import _rollout_state
from goldtrace._transport import Collector
from goldtrace_traces.reading import read_trace
from tests.support.model_server import ModelServer, RawReply
from tests.support.server import wait_until

CANARY = "00112233aabbccdd"


@goldtrace.workflow(name="lead", version="v1")
def old(message, user=None):
    return "old"


@goldtrace.workflow(name="lead", version="v2")
def new(message, user=None):
    if message == "fail":
        raise KeyError(message)
    return "new"


def routed(share, baseline=old, candidate=new, **options):
    rollout = goldtrace.Rollout("lead", baseline=baseline, candidate=candidate, **options)
    rollout._state.current = lambda: _rollout_state.Routing(share, CANARY)
    return rollout


@pytest.fixture
def control(monkeypatch):
    """A stand-in for the collector's rollout route, which answers with `control.reply`."""
    monkeypatch.setattr(_rollout_state, "REFRESH_SECONDS", 0.2)
    with ModelServer(lambda request: server.reply) as server:
        server.reply = RawReply(200, {"state": "none", "share": 0})
        collector = Collector(server.base_url, {})
        monkeypatch.setattr("goldtrace._setup.destination", lambda: collector)
        yield server


def test_a_key_routes_by_the_documented_hash_and_stays_with_the_candidate_as_the_share_grows():
    users = [f"user-{n}" for n in range(400)]
    chosen = {}
    for share in (0.05, 0.25):
        rollout = routed(share, key="user")
        chosen[share] = {user for user in users if rollout("hi", user=user) == "new"}
    digests = {user: hashlib.sha256(f"{CANARY}:{user}".encode()).hexdigest() for user in users}
    assert chosen[0.25] == {u for u in users if int(digests[u][:16], 16) / 2**64 < 0.25}
    assert set() < chosen[0.05] < chosen[0.25]


def test_a_candidate_without_a_version_is_named_by_its_function_and_draws_a_warning(caplog):
    routed(0)
    assert "no version" not in caplog.text
    routed(0, candidate=functools.partial(wait_until))
    assert "tests.support.server:wait_until has no version" in caplog.text


def test_a_key_that_raises_never_fails_the_request():
    assert routed(0.99, key=lambda message, user=None: user.id)("hi") == "old"


def test_the_trace_is_marked_and_an_arm_that_raised_is_seen_inside_another_workflow(spans):
    rollout = routed(1.0, key="user", fallback=True)
    assert goldtrace.workflow(lambda: rollout("fail", "someone"), name="outer")() == "old"
    mark = read_trace(spans).rollout
    assert (mark.arm, mark.share, mark.canary, mark.failed) == ("candidate", 1.0, CANARY, True)
    assert "someone" not in mark.unit


def test_a_candidate_that_raised_is_not_retried_by_default():
    with pytest.raises(KeyError):
        routed(1.0)("fail")


def test_async_and_streaming_arms_keep_their_kind_and_their_marks(spans):
    async def answer(message):
        return message

    def stream(message):
        yield from message

    async def async_stream(message):
        for letter in message:
            yield letter

    async def collect(items):
        return [item async for item in items]

    awaited = routed(1.0, answer, answer)
    assert inspect.iscoroutinefunction(awaited.__call__)
    assert list(inspect.signature(awaited).parameters) == ["message"]
    assert asyncio.run(awaited("ab")) == "ab"
    assert list(routed(1.0, stream, stream)("ab")) == ["a", "b"]
    assert asyncio.run(collect(routed(1.0, async_stream, async_stream)("ab"))) == ["a", "b"]
    assert [read_trace([span]).rollout.arm for span in spans] == ["candidate"] * 3
    with pytest.raises(TypeError, match="one kind"):
        goldtrace.Rollout("lead", baseline=old, candidate=answer)


@pytest.mark.parametrize("message", ["", "ab"])
def test_a_generator_keeps_its_return_value(message):
    def stream(message):
        yield from message
        return "done"

    def caller():
        yield (yield from routed(1.0, stream, stream)(message))

    assert list(caller()) == [*message, "done"]


def test_a_silent_collector_sends_a_canary_back_to_the_baseline(control, monkeypatch):
    rollout = goldtrace.Rollout("lead", baseline=old, candidate=new)
    wait_until(lambda: control.requests)
    assert (control.requests[0], rollout("hi")) == ({"workflow": "lead", "version": "v2"}, "old")
    control.reply = RawReply(200, {"state": "running", "share": 1.0, "canary": CANARY})
    wait_until(lambda: rollout("hi") == "new")
    control.reply = RawReply(503)
    monkeypatch.setattr(_rollout_state, "SILENCE_SECONDS", 0.3)
    wait_until(lambda: rollout("hi") == "old")


def test_a_promotion_survives_an_outage_and_a_restart_for_that_candidate_alone(control, home):
    control.reply = RawReply(200, {"state": "promoted", "share": 1.0, "canary": CANARY})
    first = goldtrace.Rollout("lead", baseline=old, candidate=new)
    wait_until(lambda: list(home.glob("promoted/*")))
    control.reply = RawReply(503)
    assert first("hi") == goldtrace.Rollout("lead", baseline=old, candidate=new)("hi") == "new"
    third = goldtrace.workflow(lambda message: "third", version="v3")
    assert goldtrace.Rollout("lead", baseline=new, candidate=third)("hi") == "new"

    control.reply = RawReply(200, {"state": "rolled_back", "share": 0, "canary": CANARY})
    wait_until(lambda: first("hi") == "old" and not list(home.glob("promoted/*")))


def test_a_request_does_not_wait_for_a_collector_that_hangs(control):
    released = threading.Event()
    control.script = lambda request: released.wait(60) and control.reply
    rollout = goldtrace.Rollout("lead", baseline=old, candidate=new)
    wait_until(lambda: control.requests)
    assert rollout("hi") == "old"
    released.set()
