"""The rungs below local, a tool's identity, and the recorded clock, in one worker."""

import pytest

from goldtrace_schemas.case import Case
from tests.replay.harness import call, case, opened, output, run_all, run_one, write

APP = """
    import asyncio, contextvars, datetime, threading, time, uuid
    from concurrent.futures import ThreadPoolExecutor
    from datetime import date
    from time import time as imported_early
    from typing import Literal
    import goldtrace, httpx2

    customer = contextvars.ContextVar("customer")

    @goldtrace.tool
    def price(sku): ...
    @goldtrace.tool
    def balance(account): ...
    @goldtrace.tool
    def my_orders(limit=10): ...
    @goldtrace.tool(ignore="user")
    def invoices(user, year): ...
    @goldtrace.tool
    def tickets(status): return customer.get()
    @goldtrace.tool
    def search(query, limit=3): ...
    @goldtrace.tool
    def person(name): ...
    @goldtrace.tool
    def by_topic(topic: Literal["return", "returns"]): ...
    @goldtrace.tool
    def fetch(url, token): ...
    @goldtrace.tool(writes=True)
    def refund(order, amount, memo=None, request_id=None): ...
    @goldtrace.tool
    def live_year(): return date.today().year

    class Docs:
        @goldtrace.tool
        def find(self, q): return "docs"
    class Tickets:
        @goldtrace.tool
        def find(self, q): return "tickets"
    @goldtrace.tool(name="weather")
    def renamed(city): ...

    def signed():
        def sign(request):
            signed.year = date.today().year
            return request
        transport = httpx2.MockTransport(lambda _: httpx2.Response(200))
        httpx2.Client(auth=sign, transport=transport).get("http://signed.invalid")
        return signed.year

    async def in_a_task():
        await asyncio.sleep(0.01)
        return await asyncio.to_thread(lambda: date.today().year)

    def tick():
        while True:
            time.sleep(0.005)
            time.time()
    threading.Thread(target=tick, daemon=True).start()

    def run(code):
        return eval(code)
"""
MEMO = "Refund of 41.50 for the broken kettle."
DATASET = [
    case(
        "1",
        call("price", {"sku": "a"}, 5),
        call("balance", {"account": "main"}, 100),
        call("balance", {"account": "savings"}, 7),
        call("my_orders", {}, ["ann's"]),
        call("invoices", {"year": 2025}, ["ann's"]),
        call("tickets", {"status": "open"}, ["ann's"]),
        call("search", {"query": "toaster warranty"}, "toaster"),
        started_at="2020-06-15T12:00:00Z",
    ),
    case(
        "2",
        call("balance", {"account": "main"}, 200),
        call("search", {"query": "kettle warranty"}, "kettle"),
    ),
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write(
        tmp_path_factory.mktemp("ladder"),
        {"app.py": APP, "not_imported.py": "def weather(city): ..."},
    )


@pytest.fixture(scope="module")
def executor(folder):
    with opened(folder, cases=DATASET, tools={"live_year": "live"}) as executor:
        yield executor


def rungs(outcome):
    return [each.answered_from for each in outcome.recording.tool_calls]


def test_the_first_rung_that_applies_answers(executor):
    code = "[price('b'), price('a'), search('warranty of kettles'), search('toaster warranty')]"
    calls = [call("price", {"sku": "b"}, 9), call("search", {"query": "kettle warranty"}, "own")]
    outcome = run_one(executor, code, *calls)
    assert output(outcome) == [9, 5, "own", "toaster"]
    assert rungs(outcome) == ["recording", "shared", "reworded", "shared"]


@pytest.mark.parametrize(
    "code",
    [
        "balance('savings')",
        "my_orders()",
        "my_orders(10)",
        "invoices('bob', 2025)",
        "tickets('open')",
    ],
)
def test_one_customers_data_never_answers_for_another(executor, code):
    outcome = run_one(executor, code)
    assert (outcome.status, rungs(outcome)) == ("diverged", ["none"])


@pytest.mark.parametrize(
    ("code", "recorded"),
    [
        ("search('blender warranty')", call("search", {"query": "kettle warranty"})),
        ("search('warranty of kettles', 5)", call("search", {"query": "kettle warranty"})),
        ("person('Ann Lee Jones')", call("person", {"name": "Ann Lee"})),
        ("by_topic('returns')", call("by_topic", {"topic": "return"})),
    ],
)
def test_only_a_querys_wording_may_differ(executor, code, recorded):
    assert run_one(executor, code, recorded).status == "diverged"


def test_a_miss_names_the_nearest_recording_and_what_differed(executor):
    calls = [call("search", {"query": query, "limit": 5}) for query in ("red mugs", "desk lamps")]
    error = run_one(executor, "search('desk lamps')", *calls).recording.error
    assert "The nearest recorded call has limit 5, not 3." in error


@pytest.mark.parametrize(
    ("arguments", "result"),
    [
        ("'o1', 41.5, 'The kettle was broken, so 41.50 goes back.', str(uuid.uuid4())", "done"),
        (f"'o1', 4150, {MEMO!r}, str(uuid.uuid4())", None),
        (f"'o2', 41.5, {MEMO!r}, str(uuid.uuid4())", None),
        ("'o1', 41.5, 'Refund of 4,150 for the broken kettle.', str(uuid.uuid4())", None),
    ],
)
def test_a_write_gets_a_recorded_result_only_if_it_is_that_write(executor, arguments, result):
    request_id = "0b9f6c1e-54a7-4d0c-9d55-3f1c2a7e8b90"
    recorded = {"order": "o1", "amount": 41.5, "memo": MEMO, "request_id": request_id}
    outcome = run_one(executor, f"refund({arguments})", call("refund", recorded, "done"))
    assert output(outcome) == result


@pytest.mark.parametrize(
    ("url", "token", "code", "status"),
    [
        ("/a?key=[secret]&n=1", "REDACTEDABCDEFGHIJKL", "fetch('/a?key=k3y&n=1', 't0ken')", "ok"),
        ("/a?key=[secret]&n=1", "t", "fetch('/a?key=k3y&n=2', 't')", "diverged"),
        ("/a", "REDACTEDABCDEFGHIJKL", "fetch('/a', 'REDACTEDZZZZZZZZZZZZ')", "diverged"),
        ("/a", "9999123412341234", "fetch('/a', '4111111111111111')", "ok"),
        ("/a", "9999123412341234", "fetch('/a', '4111' + '2' * 12)", "diverged"),
    ],
)
def test_a_scrubbed_secret_matches_and_the_rest_must_be_equal(executor, url, token, code, status):
    assert run_one(executor, code, call("fetch", {"url": url, "token": token}, 1)).status == status


def test_a_result_that_was_not_recorded_whole_is_never_given(executor):
    for result in ("<too large>", {"rows": "<DataFrame>"}):
        recorded = call("price", {"sku": "z"}, result, source_hash="from 0.1")
        assert "not recorded whole" in run_one(executor, "price('z')", recorded).recording.error


def test_tools_of_one_name_keep_their_own_recordings(executor):
    both = "[Tickets().find('q'), Docs().find('q')]"
    docs = call("find", {"q": "q"}, "D", function="app:Docs.find")
    tickets = call("find", {"q": "q"}, "T", function="src.app:Tickets.find")
    assert output(run_one(executor, both, docs, tickets)) == ["T", "D"]
    assert run_one(executor, "Tickets().find('q')", docs).status == "diverged"
    gone = call("find", {"q": "q"}, "G", function="app:Gone.find")
    assert run_one(executor, "Tickets().find('q')", gone).status == "diverged"


def test_recordings_of_the_first_release_are_told_apart_by_their_source(executor):
    made = run_one(executor, "[Docs().find(1), Tickets().find(1)]", call("find"))
    docs, tickets = (
        call("find", {"q": "q"}, each.function, source_hash=each.source_hash)
        for each in made.recording.tool_calls
    )
    assert output(run_one(executor, "Tickets().find('q')", docs, tickets)) == "app:Tickets.find"
    assert run_one(executor, "Tickets().find('q')", docs).status == "diverged"


@pytest.mark.parametrize(
    ("path", "status"),
    [("moved:renamed", "ok"), ("app:Old.weather", "ok"), ("not_imported:weather", "diverged")],
)
def test_an_edited_tool_keeps_the_recordings_of_a_function_that_is_gone(executor, path, status):
    recorded = call("weather", {"city": "Huế"}, "rain", function=path, source_hash="old")
    assert run_one(executor, "renamed('Huế')", recorded).status == status


def at(year, code):
    return Case(input=code, recorded={"started_at": f"{year}-06-15T12:00:00Z"})


def test_each_attempt_sees_its_own_recorded_time(executor):
    code = """[
        time.sleep(0.02) or date.today().year, datetime.datetime.now().year, time.gmtime().tm_year,
        int(time.strftime("%Y")), time.gmtime(imported_early()).tm_year, asyncio.run(in_a_task()),
        ThreadPoolExecutor().submit(date.today).result().year,
    ]"""
    years = range(2001, 2017)
    outcomes = run_all(executor, [at(year, code) for year in years])
    assert [set(output(each)) for each in outcomes] == [{year} for year in years]
    assert not executor.description.notes  # the app's idle thread did not send the cases apart
    assert all(20 < each.recording.latency_ms < 60_000 for each in outcomes)


def test_signing_live_tools_and_cases_without_a_time_keep_the_real_time(executor, folder):
    [live] = run_all(executor, [at(2001, "[live_year(), signed()]")])
    assert min(output(live)) > 2020
    assert live.recording.tool_calls[0].latency_ms < 60_000
    assert output(run_one(executor, "date.today().year")) > 2020
    with opened(folder, cases=DATASET, clock="real") as real:
        assert output(run_all(real, [at(2001, "date.today().year")])[0]) > 2020
