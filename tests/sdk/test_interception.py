import asyncio
import functools
import inspect
import threading
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

import goldtrace
from goldtrace import _calls, _interception
from goldtrace._capture import capture_locally
from goldtrace._interception import Answer
from goldtrace_schemas import attributes as names

ran = []


@dataclass
class Row:
    id: int


def plain(label) -> list[Row]:
    ran.append(label)


async def coroutine(label) -> "list[Row]":
    ran.append(label)


def generator(label) -> Iterator[Row]:
    yield ran.append(label)


async def async_generator(label) -> AsyncIterator[Row]:
    yield ran.append(label)


def returns_an_iterator(label) -> Iterator[Row]:
    return iter([ran.append(label)])


def hidden(function):
    return functools.wraps(function)(lambda label: function(label))


KINDS = [plain, coroutine, generator, async_generator]
KINDS += [*map(hidden, KINDS), returns_an_iterator]


def call(function):
    async def main():
        result = goldtrace.tool(function, writes=True)("Warm")
        original = inspect.unwrap(function)
        if inspect.iscoroutinefunction(original):
            return await result
        if inspect.isasyncgenfunction(original):
            return [item async for item in result]
        return result and list(result)

    return asyncio.run(main())


@pytest.fixture(params=["traced", "untraced"], autouse=True)
def tracing(request):
    ran.clear()
    if request.param == "traced":
        capture_locally(lambda span: None)


def intercept(answer):
    _interception.interceptor = SimpleNamespace(answer=answer)


@pytest.mark.parametrize("function", KINDS)
def test_an_answer_takes_the_functions_place_with_its_type_restored(function):
    asked = []
    intercept(lambda *question: asked.append(question) or Answer("recording", [{"id": 1}]))
    assert call(function) == [Row(1)]
    assert not ran
    ((step, arguments),) = asked
    assert (step.name, step.writes, arguments) == (function.__name__, True, {"label": "Warm"})
    assert _interception.steps[step.name] is step


@pytest.mark.parametrize("function", KINDS)
def test_the_function_runs_only_when_the_interceptor_lets_it(function, monkeypatch):
    intercept(lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        call(function)
    intercept(lambda *_: Answer("recording", error=KeyError("recorded")))
    with pytest.raises(KeyError, match="recorded"):
        call(function)
    intercept(lambda *_: None)
    with monkeypatch.context() as patch:
        patch.setattr(_calls.Snapshot, "take", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            call(function)
    assert not ran
    call(function)
    assert ran == ["Warm"]


def test_a_thread_that_knows_no_trace_is_intercepted_too():
    asked = []
    intercept(lambda step, _: asked.append(step.name) or Answer("stub"))
    thread = threading.Thread(target=goldtrace.tool(plain, writes=True), args=("Warm",))
    thread.start()
    thread.join()
    assert (asked, ran) == (["plain"], [])


def test_a_wrong_call_fails_as_it_would_in_production():
    intercept(lambda *_: Answer("stub"))
    with pytest.raises(TypeError, match="label"):
        goldtrace.tool(plain, writes=True)()


def test_the_span_says_where_its_answer_came_from(spans):
    intercept(lambda *_: Answer("stub", [{"id": 1}]))
    goldtrace.workflow(lambda: goldtrace.tool(plain)("Warm"))()
    assert [span.attributes.get(names.ANSWERED_FROM) for span in spans] == ["stub", None]
