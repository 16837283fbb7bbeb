import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.replay.harness import (
    call,
    case,
    opened,
    output,
    run_all,
    run_one,
    statuses,
    write,
)

APP = """
    import asyncio, json, multiprocessing, queue, subprocess, sys, threading, time
    from concurrent.futures import ThreadPoolExecutor
    from contextlib import suppress
    from pathlib import Path
    import goldtrace
    from pydantic import BaseModel

    class Company(BaseModel):
        name: str

    class Unavailable(Exception):
        def __init__(self, service, *, code):
            super().__init__(f"{service} is down ({code})")

    def ran(name):
        Path(f"{name}.ran").touch()
        return f"live {name}"

    @goldtrace.tool
    def lookup(domain, limit=3):
        return ran("lookup")

    @goldtrace.tool
    def company(domain) -> Company:
        return ran("company")

    @goldtrace.tool(writes=True)
    def save(reason):
        return ran("save")

    @goldtrace.retriever
    def search(query):
        return [ran("search")]

    for name in ("narrowed", "in_order", "fallback", "stubbed", "live"):
        globals()[name] = goldtrace.tool(lambda query, at=0, name=name: f"live {name}", name=name)

    pool = ThreadPoolExecutor(2)
    errands = queue.Queue()

    def run_errands():
        while True:
            done = errands.get()
            with suppress(Exception):
                save("from a queue")
            done.set()

    threading.Thread(target=run_errands, daemon=True).start()

    def through_queue():
        errands.put(done := threading.Event())
        return done.wait(60)

    def caught(action):
        try:
            return action()
        except Exception as error:
            return [each.__name__ for each in type(error).__mro__[:-3]], str(error)

    def in_child(method):
        child = multiprocessing.get_context(method).Process(target=save_quietly)
        child.start()
        child.join()

    def save_quietly():
        caught(lambda: save("from a child"))

    async def unawaited():
        async def later():
            await asyncio.sleep(0.01)
            save("late")
        asyncio.create_task(later())

    def run(code):
        return eval(code)
"""
TOOLS = {
    "narrowed": {"match_on": ["query"]},
    "in_order": {"on_miss": "next"},
    "fallback": {"on_miss": "live"},
    "stubbed": {"policy": "stub", "stub": {"fixed": 1}},
    "live": "live",
    "save": {"stub": "stub id"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(tmp_path_factory.mktemp("tools"), {"app.py": APP})


@pytest.fixture(scope="module")
def shared_executor(folder):
    with opened(folder, tools=TOOLS) as executor:
        yield executor


@pytest.fixture
def executor(shared_executor, folder):
    yield shared_executor
    assert not list(folder.glob("*.ran"))


def test_calls_match_by_arguments_and_occurrence_not_by_position(executor):
    calls = [
        call("lookup", {"domain": domain}, result) for domain, result in ["aA", "aB", "xX", "aC"]
    ]
    outcome = run_one(executor, "[lookup(domain) for domain in 'xaaa']", *calls)
    assert output(outcome) == ["X", "A", "B", "C"]
    assert {each.answered_from for each in outcome.recording.tool_calls} == {"recording"}


def test_a_default_equals_its_value_and_a_whole_float_its_integer(executor):
    calls = [call("lookup", {"domain": "a", "limit": 3.0}, 1), call("lookup", {"domain": "b"}, 2)]
    assert output(run_one(executor, "[lookup('a'), lookup('b', limit=3)]", *calls)) == [1, 2]


def test_a_miss_diverges_even_when_caught_and_shows_both_arguments(executor):
    outcome = run_one(executor, "caught(lambda: lookup('new'))", call("lookup", {"domain": "old"}))
    assert outcome.status == "diverged"
    assert 'nearest recorded call has domain "old", not "new"' in outcome.recording.error


def test_a_repeated_read_gets_its_last_result_again(executor):
    calls = [call("lookup", {"domain": "a"}, result) for result in "AB"]
    assert output(run_one(executor, "[lookup('a') for _ in range(3)]", *calls)) == ["A", "B", "B"]


def test_a_case_without_a_recording_says_how_to_get_one(executor):
    assert "baseline freeze --record" in run_one(executor, "search('q')").recording.error


def test_each_policy(executor):
    recorded = {"query": "old", "at": 1}
    calls = [call(name, recorded, "recorded") for name in TOOLS]
    code = (
        "[narrowed('old', 2), in_order('new'), fallback('new'), stubbed('old', 1), live('old', 1)]"
    )
    assert output(run_one(executor, code, *calls)) == [
        "recorded",
        "recorded",
        "live fallback",
        {"fixed": 1},
        "live live",
    ]
    steps = executor.description.steps
    assert [steps[name].policy for name in ("lookup", "stubbed", "live")] == [
        "recorded",
        "stub",
        "live",
    ]
    assert steps["save"].writes and steps["search"].kind == "retriever"
    assert steps["search"].source_hashes not in ([], steps["lookup"].source_hashes)


def test_a_write_never_runs_and_gets_only_its_own_result_once(executor):
    outcome = run_one(
        executor, "[save('new'), save('old'), save('old')]", call("save", {"reason": "old"}, "id")
    )
    assert output(outcome) == ["stub id", "id", "stub id"]
    kept = [
        (c.arguments["reason"], c.writes, c.answered_from) for c in outcome.recording.tool_calls
    ]
    assert kept == [("new", True, "stub"), ("old", True, "recording"), ("old", True, "stub")]


def test_a_hand_written_result_needs_no_arguments(executor):
    outcome = run_one(executor, "[search('a'), search('b')]", call("search", result=["text"]))
    assert output(outcome) == [["text"], ["text"]]
    assert outcome.recording.retrievals[0].documents[0].content == "text"


def test_the_return_type_is_restored_or_the_case_diverges(executor):
    assert (
        output(run_one(executor, "company('a').name", call("company", result={"name": "A"}))) == "A"
    )
    unfit = run_one(executor, "caught(lambda: company('a'))", call("company", result={"id": 1}))
    assert unfit.status == "diverged"


@pytest.mark.parametrize(
    ("kind", "message", "found"),
    [
        ("KeyError", "'a'", "LookupError"),
        ("TimeoutError", "slow", "OSError"),
        ("json.decoder.JSONDecodeError", "bad", "ValueError"),
        ("Unavailable", "crm is down (503)", "Unavailable"),
        ("LongGone", "whatever", "LongGone"),
    ],
)
def test_a_recorded_error_is_raised_again(executor, kind, message, found):
    failed = call("lookup", {"domain": "a"}, error=message, error_type=kind)
    classes, text = output(run_one(executor, "caught(lambda: lookup('a'))", failed))
    assert classes[0] == kind.rpartition(".")[2]
    assert found in classes
    assert text == message


def test_recorded_time_is_latency_but_parallel_tools_are_not_summed(executor):
    calls = [call("lookup", {"domain": domain}, latency_ms=100_000) for domain in "ab"]
    code = "[lookup('a'), lookup('b')]"
    assert (
        200_000 < run_one(executor, code, *calls, latency_ms=250_000).recording.latency_ms < 220_000
    )
    assert (
        110_000 < run_one(executor, code, *calls, latency_ms=110_000).recording.latency_ms < 130_000
    )


def test_a_shared_thread_pool_finds_each_case(executor):
    code = "list(pool.map(save, 'ab')) + [asyncio.run(asyncio.to_thread(lookup, 'a'))]"
    cases = [
        case(code, *[call(name, result=number) for name in ("save", "save", "lookup")])
        for number in range(24)
    ]
    assert [output(each) for each in run_all(executor, cases)] == [[n] * 3 for n in range(24)]


@pytest.mark.parametrize("code", ["threading.Timer(0.01, save, ['late']).start()", "unawaited()"])
def test_a_write_that_nobody_waits_for_is_still_seen(executor, code):
    (saved,) = run_one(executor, code).recording.tool_calls
    assert saved.arguments == {"reason": "late"}


@pytest.mark.parametrize(
    "code",
    [
        "in_child('fork')",
        "in_child('spawn')",
        "subprocess.call([sys.executable, '-c', 'import app; app.save_quietly()'], env={})",
    ],
)
def test_a_tool_that_cannot_find_its_case_refuses_and_that_counts(executor, code):
    outcome = run_one(executor, code)
    assert outcome.status == "fault"
    assert "`save` was not run" in outcome.recording.error


def test_recording_runs_reads_but_never_writes(tmp_path):
    with opened(write(tmp_path, {"app.py": APP}), record=True, concurrency=1) as executor:
        outcome = run_one(executor, "[lookup('a'), search('q'), save('r'), through_queue()]")
    assert output(outcome) == ["live lookup", ["live search"], None, True]
    assert outcome.recording.tool_calls[0].result == "live lookup"
    assert sorted(path.stem for path in tmp_path.glob("*.ran")) == ["lookup", "search"]


SMALL_APP = """
    import goldtrace

    @goldtrace.tool(writes=True)
    def save(reason):
        open("save.ran", "w")

    def send(to):
        open("send.ran", "w")

    def run(x):
        from late import found
        return found(x)
"""
LATE = "from goldtrace import tool\n@tool(name='lookup')\ndef found(x): ..."


@pytest.mark.parametrize(
    ("extra", "recorded", "tools", "message"),
    [
        ("", "send", {}, 'nothing intercepts.*\n.*\n +send: {function: "app:send"}'),
        ("", "save", {"send": "stub"}, "The suite lists `send`, which nothing intercepts"),
        ("", "save", {"save": "live"}, "tools.save cannot be live"),
        ("", "save", {"save": {"match_on": ["why"]}}, "names why, but its parameters are: reason"),
        ("", "save", {"send": {"function": "app:sned"}}, "tools.send.function: app has no `sned`"),
        ("try: save(1)\nexcept BaseException: pass", "save", {}, "imported: The tool `save`"),
        ("send(1)", "send", {"send": {"function": "app:send"}}, "imported: The tool `send`"),
    ],
)
def test_what_would_run_for_real_stops_the_run(tmp_path, extra, recorded, tools, message):
    write(tmp_path, {"app.py": SMALL_APP})
    with (tmp_path / "app.py").open("a") as source:
        source.write(extra)
    cases = [case(1, call(recorded))]
    with pytest.raises(GoldtraceError, match=message), opened(tmp_path, cases=cases, tools=tools):
        pass
    assert not list(tmp_path.glob("*.ran"))


def test_a_tool_imported_late_is_intercepted_and_a_later_case_is_checked_too(tmp_path):
    cases = [case(1, call("lookup", {"x": 1}, "recorded"))]
    with opened(write(tmp_path, {"app.py": SMALL_APP, "late.py": LATE}), cases=cases) as executor:
        outcomes = run_all(executor, [*cases, case(2, call("send"))])
        assert executor.description.steps["lookup"].policy == "recorded"
    assert statuses(outcomes) == ["ok", "fault"]
