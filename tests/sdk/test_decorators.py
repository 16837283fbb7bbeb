import asyncio
import functools
import inspect
import json
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

import goldtrace
from goldtrace import _spans
from goldtrace_schemas import attributes as names
from goldtrace_traces.reading import read_trace


def recorded(span, side=names.OUTPUT):
    return json.loads(span.attributes[side])


@goldtrace.tool
def lookup(domain, depth=1):
    return {"domain": domain}


def test_a_workflow_reads_back_as_a_trace(spans):
    @goldtrace.retriever(name="search")
    def find(query):
        goldtrace.annotate(user=7, tags=["vi", "web"])
        return ["a page"]

    @goldtrace.tool(writes=True, ignore="db")
    def save(db, label):
        return "saved"

    @goldtrace.workflow(name="lead", version="v2")
    def qualify(message, prompt="the default"):
        goldtrace.annotate(conversation="c1", tags="web")
        return [lookup("acme.vn"), find(message), save(object(), label="Warm")]

    output = qualify("xin chào")
    trace = read_trace(spans)
    assert (trace.workflow, trace.version, trace.replayable) == ("lead", "v2", True)
    assert (trace.input, trace.output) == ({"message": "xin chào"}, output)
    assert (trace.user, trace.conversation, trace.tags) == ("7", "c1", ["web", "vi"])
    assert [(call.name, call.arguments, call.writes) for call in trace.tool_calls] == [
        ("lookup", {"domain": "acme.vn"}, False),
        ("save", {"label": "Warm"}, True),
    ]
    assert trace.tool_calls[0].source_hash
    assert trace.retrievals[0].name == "search"


def test_without_init_functions_run_as_they_are():
    @goldtrace.workflow
    def qualify(message: str) -> dict:
        """Qualifies."""
        goldtrace.annotate(user="ana")
        return lookup(message), goldtrace.current_trace_id()

    assert qualify("a") == ({"domain": "a"}, None)
    assert (qualify.__name__, qualify.__doc__) == ("qualify", "Qualifies.")
    assert str(inspect.signature(qualify)) == "(message: str) -> dict"
    assert goldtrace.flush()


def test_a_workflow_inside_a_workflow_is_a_step(spans):
    inner = goldtrace.workflow(lambda: goldtrace.current_trace_id(), name="inner")
    trace_id = goldtrace.workflow(lambda: inner(), name="outer")()
    child, root = spans
    assert (child.trace_id, child.parent_span_id) == (trace_id, root.span_id)


def test_methods_leave_out_their_receiver(spans):
    class Agent:
        @goldtrace.workflow
        def run(self, text):
            return self.build(text), self.helper(text)

        @goldtrace.tool
        @classmethod
        def build(cls, text):
            return cls.__name__

        @goldtrace.tool
        @staticmethod
        def helper(text):
            return text

    assert Agent().run("a") == ("Agent", "a")
    assert [recorded(span, names.INPUT) for span in spans] == [{"text": "a"}, {"text": "a"}, "a"]


def test_a_misspelt_ignore_is_refused_when_the_function_is_defined():
    with pytest.raises(TypeError, match="no parameter named pasword"):
        goldtrace.tool(lambda password: None, ignore=["pasword"])


def test_the_apps_own_error_passes_through_and_is_recorded(spans):
    error = KeyError("gone")

    @goldtrace.workflow
    def fail():
        raise error

    with pytest.raises(KeyError) as caught:
        fail()
    assert caught.value is error
    assert (spans[0].status, spans[0].status_message) == ("error", "'gone'")
    assert spans[0].attributes[names.ERROR_TYPE] == "KeyError"
    assert goldtrace.current_trace_id() is None


def test_arguments_are_copied_before_the_call_and_never_consumed(spans):
    @goldtrace.workflow
    def drain(items, rows):
        items.clear()
        return list(rows)

    assert drain([1], iter([2, 3])) == [2, 3]
    assert recorded(spans[0], names.INPUT) == {"items": [1], "rows": "<list_iterator>"}
    assert not read_trace(spans).replayable


@pytest.mark.parametrize("broken", ["start", "end"])
def test_a_fault_in_tracing_never_reaches_the_app(spans, monkeypatch, caplog, broken):
    monkeypatch.setattr(f"goldtrace._private_tracing.PrivateTracing.{broken}", lambda *_: 1 / 0)
    assert [lookup("a"), lookup("a")] == [{"domain": "a"}] * 2
    assert len(caplog.records) == 1


def test_an_integer_too_long_to_print_does_not_reach_the_app(spans):
    assert lookup(10**5000) == {"domain": 10**5000}
    assert spans[0].attributes[names.CAPTURE_PROBLEM].startswith("input: ")


def test_the_apps_random_numbers_are_left_alone(spans):
    for _ in range(2):
        random.seed(1)
        lookup("a")
        assert random.random() == random.Random(1).random()
    assert spans[0].trace_id != spans[1].trace_id


def test_concurrent_tasks_and_pool_threads_stay_in_their_own_traces(spans):
    @goldtrace.workflow
    async def qualify(domain):
        await asyncio.sleep(0)
        await asyncio.get_running_loop().run_in_executor(pool, lookup, domain)
        return goldtrace.current_trace_id()

    async def main():
        return await asyncio.gather(*map(qualify, "abc"))

    with ThreadPoolExecutor(1) as pool:
        domains = dict(zip(asyncio.run(main()), "abc", strict=True))
        assert pool.submit(goldtrace.current_trace_id).result() is None
    tools = [span for span in spans if span.name == "lookup"]
    assert {span.trace_id: recorded(span)["domain"] for span in tools} == domains


def test_a_task_that_outlives_its_workflow_starts_traces_of_its_own(spans):
    @goldtrace.workflow
    async def later():
        pass

    @goldtrace.workflow
    async def first():
        tasks.append(asyncio.create_task(later()))

    async def main():
        await first()
        await tasks[0]

    tasks = []
    asyncio.run(main())
    assert [span.parent_span_id for span in spans] == ["", ""]


def test_a_cancelled_workflow_is_recorded_as_failed(spans):
    @goldtrace.workflow
    async def wait():
        await asyncio.Event().wait()

    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(wait(), 0.001))
    assert spans[0].attributes[names.ERROR_TYPE] == "CancelledError"


def test_a_generator_keeps_its_protocol_and_its_span_to_itself(spans):
    @goldtrace.workflow
    def talk():
        try:
            yield (yield goldtrace.current_trace_id())
        except KeyError:
            yield lookup("thrown")
        return "returned"

    assert inspect.isgeneratorfunction(talk)
    talking = talk()
    trace_id = next(talking)
    assert goldtrace.current_trace_id() is None
    assert talking.send("sent") == "sent"
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(talking.throw, KeyError()).result() == {"domain": "thrown"}
    with pytest.raises(StopIteration, match="returned"):
        next(talking)
    assert [(span.trace_id, span.status) for span in spans] == [(trace_id, "unset")] * 2
    assert recorded(spans[1]) == [trace_id, "sent", {"domain": "thrown"}]


def test_a_generator_closed_early_cleans_up_inside_its_trace(spans):
    @goldtrace.workflow
    def count():
        try:
            yield from range(9)
        finally:
            lookup("cleanup")

    for _ in count():
        break
    cleanup, root = spans
    assert (cleanup.parent_span_id, root.status, recorded(root)) == (root.span_id, "unset", [0])
    assert "stopped" in root.attributes[names.CAPTURE_PROBLEM]


def test_a_generator_too_long_to_keep_still_yields_everything(spans):
    @goldtrace.workflow
    def pages():
        yield from ["x" * 3_000_000] * 5

    assert len(list(pages())) == 5
    assert len(recorded(spans[0])) == 2
    assert "larger than" in spans[0].attributes[names.CAPTURE_PROBLEM]


@goldtrace.workflow
async def talk_async():
    try:
        yield (yield goldtrace.current_trace_id())
    except KeyError:
        yield "thrown"
    finally:
        await asyncio.sleep(0)
        lookup("cleanup")


def test_an_async_generator_keeps_its_protocol_and_its_span_to_itself(spans):
    async def main():
        talking = talk_async()
        items = [await anext(talking), await talking.asend("sent")]
        assert goldtrace.current_trace_id() is None
        items.append(await talking.athrow(KeyError()))
        await talking.aclose()
        return items

    assert inspect.isasyncgenfunction(talk_async)
    items = asyncio.run(main())
    cleanup, root = spans
    assert (recorded(root), items) == ("".join(items), [root.trace_id, "sent", "thrown"])
    assert cleanup.parent_span_id == root.span_id


def test_an_async_generator_left_open_is_closed_quietly_with_the_loop(spans, caplog):
    kept = [talk_async() for _ in range(8)]

    async def main():
        for talking in kept:
            await anext(talking)

    asyncio.run(main())
    assert [span.status for span in spans] == ["unset"] * 16
    assert not caplog.records


def test_work_that_a_plain_function_hands_back_is_followed(spans):
    def hidden(function):
        return functools.wraps(function)(lambda: function())

    @goldtrace.workflow
    @hidden
    async def later():
        return lookup("a")

    @goldtrace.workflow
    def lazily():
        return (lookup(domain) for domain in "a")

    assert [asyncio.run(later())] == list(lazily()) == [{"domain": "a"}]
    assert [span.parent_span_id for span in spans] == [spans[1].span_id, "", spans[3].span_id, ""]
    assert [recorded(spans[1])] == recorded(spans[3]) == [{"domain": "a"}]


def test_nothing_is_recorded_in_an_untraced_block(spans):
    with _spans.untraced():
        lookup("a")
    lookup("b")
    assert [recorded(span) for span in spans] == [{"domain": "b"}]
