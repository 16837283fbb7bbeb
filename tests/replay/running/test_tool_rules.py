"""The ladder from freeze to verdict. No rung may turn a broken candidate into a PASS."""

import json
import sqlite3
from contextlib import closing

import pytest

from goldtrace_replay.gate.verdicts import exit_code
from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.suite import load_suite
from tests.replay.harness import call, listening
from tests.replay.project import Project, rule

FROZEN = {"baseline": "base.json", "repeats": 1}


def frozen(folder, app, cases, record=False, **suite):
    project = Project(folder, app, cases, **FROZEN | suite)
    freeze(load_suite(project.suite), record=record)
    return project


def recorded(given, expected, *calls, **more):
    return {"input": given, "expected": expected, "recorded": {"tool_calls": calls}} | more


def code(run):
    return exit_code(run.rules)


RETRIEVER = """
    import json, goldtrace
    TOP_K = 3
    DOCS = [f"Leave type {i} lasts {10 + i} days." for i in range(10)]

    @goldtrace.retriever
    def retrieve(q: str) -> list[str]:
        size = json.load(open("retrieval.json"))["chunk_chars"]
        return [d[:size] for d in DOCS if q in d][:TOP_K]

    def run(q):
        return (retrieve(q) or ["I don't know."])[0]
"""
LEAVE = {f"type {n}": f"Leave type {n} lasts {10 + n} days." for n in range(10)}


def test_a_change_to_a_local_retriever_is_tested_with_no_setting(tmp_path):
    (tmp_path / "retrieval.json").write_text('{"chunk_chars": 500}')
    cases = [{"input": query, "expected": text} for query, text in LEAVE.items()]
    project = frozen(tmp_path, RETRIEVER, cases, record=True)
    unchanged = project.replay()
    assert (unchanged.verdict, unchanged.rungs) == ("pass", {"local": 10})
    project.edit("retrieval.json", "500", "5")
    assert project.replay().verdict == "block"
    project.edit("retrieval.json", "5", "500")
    project.edit("app.py", "TOP_K = 3", "TOP_K = 0")
    assert project.replay().verdict == "block"


def test_with_no_baseline_code_the_candidates_tools_are_tried(tmp_path):
    (tmp_path / "retrieval.json").write_text('{"chunk_chars": 5}')
    cases = [recorded(q, text, call("retrieve", {"q": q}, [text])) for q, text in LEAVE.items()]
    project = Project(tmp_path, RETRIEVER, cases)
    run = project.replay()
    assert code(run) == 3
    assert '["Leave"] for {"q": "type 0"}' in rule(run, "changed results").explanation


TRIED = """
    import datetime, itertools, socket, uuid, goldtrace
    counter = itertools.count()

    @goldtrace.tool
    async def add(a: int, b: int = 1): return a + b
    @goldtrace.tool
    def year(): return datetime.date.today().year
    @goldtrace.tool
    def now(): return datetime.datetime.now().isoformat(timespec="minutes")
    @goldtrace.tool
    def random_id(): return uuid.uuid4().hex
    @goldtrace.tool
    def ticket(): return next(counter)
    @goldtrace.tool
    def logs(x): return print(x, file=open("tool.log", "a"))
    @goldtrace.tool(writes=True)
    def save(x): ...
    @goldtrace.tool
    def saves(x): return save(x)
    @goldtrace.tool
    def held_back(x): return x
    @goldtrace.tool
    def remote(x):
        try:
            socket.create_connection(("127.0.0.1", PORT)).sendall(b"GET /ran HTTP/1.0\\r\\n\\r\\n")
        except OSError:
            return "fallback"
    @goldtrace.tool
    def cached(x): return x if x == "warm" else remote.__wrapped__(x)

    class Index:
        def __init__(self, words): self.words = words
        @goldtrace.retriever
        def matching(self, prefix): yield from (w for w in self.words if w.startswith(prefix))
    index = Index(["ab", "ac"])

    def run(code):
        return eval(code)
"""


def test_only_a_tool_that_gives_its_recordings_offline_is_local(tmp_path):
    calls = [
        call("add", {"a": 1}, 2),
        call("year", {}, 2020),
        call("now", {}, "2020-06-15T11:11"),
        call("random_id", {}, "0" * 32),
        call("ticket", {}, 0),
        call("logs", {"x": 1}),
        call("saves", {"x": 1}),
        call("held_back", {"x": 1}, 1),
        call("remote", {"x": 1}, "fallback"),
        call("cached", {"x": "warm"}, "warm"),
        call("matching", {"prefix": "a"}, ["ab", "ac"]),
    ]
    codes = {
        "add(40, 2)": 42,
        "[ticket(), ticket()]": [0, 0],
        "[year(), *index.matching('ac')]": [2020, "ac"],
        "[now(), random_id(), logs(1), saves(1), held_back(1), remote(1)][3:]": [
            None,
            1,
            "fallback",
        ],
        "cached('cold')": "fallback",
    }
    recording = {"tool_calls": calls, "started_at": "2020-06-15T12:00:00Z"}
    cases = [{"id": c, "input": c, "expected": e, "recorded": recording} for c, e in codes.items()]
    with listening() as service:
        app = TRIED.replace("PORT", str(service.server_port))
        suite = {"allow_hosts": [service.address], "tools": {"held_back": "recorded"}, "repeats": 1}
        run = Project(tmp_path, app, cases, **suite).replay()
    assert not service.hits
    assert {each.id: each.status for each in run.cases} == dict.fromkeys(codes, "pass") | {
        "cached('cold')": "unscored"
    }
    assert run.not_exercised == [
        "held_back",
        "logs",
        "now",
        "random_id",
        "remote",
        "saves",
        "ticket",
    ]
    assert "changed results" not in [each.name for each in run.rules]


SHOP = """
    import goldtrace

    def database(*_):
        raise ConnectionError

    @goldtrace.retriever
    def search(query): return database(query)
    @goldtrace.tool
    def customer(id): return database("SELECT tier FROM customers WHERE id = ?", id)
    @goldtrace.tool(writes=True)
    def refund(id, amount): return database(id, amount)

    def answer(product, id, query="{} warranty"):
        return [search(query.format(product))[0], customer(id)]

    def run(product, id): return answer(product, id)
    def reworded(product, id): return answer(product, id, "warranty for the {}")
    def wrong_subject(product, id): return answer("blender", id)
    def another_cases_subject(product, id): return answer("kettle", id)
    def wrong_customer(product, id): return answer(product, (id + 1) % 8)
    def writing(product, id): return refund(id, 5) or answer(product, id)
    def writing_and_lost(product, id): return refund(id, 5) or answer(product, 99)
"""
PRODUCTS = ["kettle", "toaster", "lamp", "oven", "fan", "iron", "mixer", "radio"]


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    cases = [
        recorded(
            {"product": product, "id": id},
            [f"{product}: 2 years", f"tier {id}"],
            call("search", {"query": f"{product} warranty"}, [f"{product}: 2 years"]),
            call("customer", {"id": id}, f"tier {id}"),
            review={"verdict": "approved", "reviewer": "script"},
        )
        for id, product in enumerate(PRODUCTS)
    ]
    return frozen(tmp_path_factory.mktemp("shop"), SHOP, cases)


@pytest.mark.parametrize(
    ("candidate", "exit_with", "rung"),
    [
        ("run", 0, "recording"),
        ("wrong_subject", 3, "none"),
        ("another_cases_subject", 1, "shared"),
        ("wrong_customer", 1, "shared"),
        ("reworded", 3, "reworded"),
        ("writing", 1, "stub"),
        ("writing_and_lost", 1, "none"),
    ],
)
def test_no_rung_passes_a_broken_candidate(shop, candidate, exit_with, rung):
    run = shop.replay(candidate=f"app:{candidate}")
    assert (code(run), rung in run.rungs) == (exit_with, True)


def test_a_changed_sql_statement_is_undecided_until_that_version_is_accepted(shop):
    shop.write("changed.py", SHOP.replace("id = ?", "id > ?"))
    run = shop.replay(candidate="changed:run")
    assert code(run) == 3
    version = rule(run, "changed code").explanation.split('"')[1]
    accepted = {"customer": {"accept": version}}
    assert code(shop.replay(candidate="changed:run", tools=accepted)) == 0
    shop.write("changed.py", SHOP.replace("id = ?", "id < ?").replace("(id, amount)\n", "(id)\n"))
    again = shop.replay(candidate="changed:run", tools=accepted)
    assert "The source of customer" in rule(again, "changed code").explanation
    assert "refund" in rule(again, "changed code").explanation  # which no attempt even called


def test_a_live_baseline_decides_which_tools_are_local(tmp_path):
    app = (
        "import goldtrace\n@goldtrace.tool\ndef twice(n): return 2 * n\ndef run(n): return twice(n)"
    )
    cases = [recorded(n, 2 * n, call("twice", {"n": n}, 2 * n)) for n in range(1, 11)]
    project = Project(tmp_path, app.replace("2 *", "3 *"), cases, baseline="old:run", repeats=1)
    project.write("old.py", app)
    run = project.replay()
    assert (run.verdict, list(run.rungs)) == ("block", ["local"])


def test_freeze_keeps_what_it_learns_live(tmp_path):
    app = """
        import urllib.request, goldtrace
        @goldtrace.tool
        def fetch(path): return urllib.request.urlopen("URL" + path).read().decode()
        def run(path): return fetch(path)
    """
    cases = [recorded("/new", "fetched", call("fetch", {"path": "/old"}, "recorded"))]
    with listening(b"fetched") as service:
        live = {"allow_hosts": [service.address], "tools": {"fetch": {"on_miss": "live"}}}
        project = frozen(tmp_path, app.replace("URL", service.url), cases, **live)
    assert service.hits == ["/new"]
    freeze(load_suite(project.suite))
    run = project.replay()
    assert (run.verdict, list(run.rungs)) == ("pass", ["recording"])


RECORDED_BY_FREEZE = """
    import datetime, decimal, os, goldtrace

    @goldtrace.tool
    def orders(order_by, key): return [{"sorted_by": order_by}]
    @goldtrace.tool
    def stock(sku): return {1: (datetime.date(2026, 1, 5), decimal.Decimal("1.10"))}

    class Docs:
        @goldtrace.tool
        def search(self, q): return "from docs"
    class Tickets:
        @goldtrace.tool
        def search(self, q): return "from tickets"

    def run(q):
        [order] = orders(os.environ["SORT_KEY"], os.environ["SHOP_API_KEY"])
        Tickets().search(q)
        return [order["sorted_by"], repr(stock(q)[1]), Docs().search(q)]

    def wrong_source(q):
        return [*run(q)[:2], Tickets().search(q)]
"""


def test_secrets_types_and_namesakes_survive_a_frozen_recording(tmp_path, monkeypatch):
    monkeypatch.setenv("SORT_KEY", "created_at")
    monkeypatch.setenv("SHOP_API_KEY", "plain_words")
    expected = ["created_at", "(datetime.date(2026, 1, 5), Decimal('1.10'))", "from docs"]
    cases = [{"input": "x", "expected": expected}]
    project = frozen(tmp_path, RECORDED_BY_FREEZE, cases, record=True)
    text = (tmp_path / "base.json").read_text()
    assert "plain_words" not in text
    assert all(each["started_at"] for each in json.loads(text)["recordings"].values())
    never_run = dict.fromkeys(["orders", "stock", "search"], "recorded")
    run = project.replay(tools=never_run)
    assert (run.verdict, list(run.rungs)) == ("pass", ["recording"])
    assert project.replay(candidate="app:wrong_source", tools=never_run).verdict == "block"


def test_a_stored_case_that_was_not_captured_whole_is_unscored(tmp_path):
    traced = {"recorded": {"trace_id": "1" * 32, "output": True}, "expected": True}
    inputs = {"whole": "%PDF", "large": "<too large>", "object": {"file": "<BufferedReader>"}}
    cases = [{"id": id, "input": given} | traced for id, given in inputs.items()]
    run = Project(tmp_path, "def run(doc): return doc.startswith('%PDF')", cases).replay()
    statuses = {each.id: each.status for each in run.cases}
    assert statuses == {"whole": "pass", "large": "unscored", "object": "unscored"}
    assert code(run) == 3


SQLITE = """
    import sqlite3, goldtrace

    @goldtrace.tool
    def tier(id):
        with sqlite3.connect("shop.db") as db:
            return db.execute("SELECT tier FROM customers WHERE id = ?", [id]).fetchone()

    @goldtrace.tool
    def visit(id):
        with sqlite3.connect("shop.db") as db:
            db.execute("UPDATE customers SET visits = visits + 1 WHERE id = ?", [id])

    def run(id):
        visit(id)
        return tier(id)[0]
"""


def test_a_changed_statement_on_a_local_database_blocks(tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db, db:
        db.execute("CREATE TABLE customers (id, tier, visits)")
        db.executemany("INSERT INTO customers VALUES (?, ?, 0)", [(n, f"t{n}") for n in range(10)])
    before = (tmp_path / "shop.db").read_bytes()
    cases = [
        recorded(n, f"t{n}", call("visit", {"id": n}), call("tier", {"id": n}, [f"t{n}"]))
        for n in range(10)
    ]
    project = frozen(tmp_path, SQLITE, cases, allow_paths=[])
    project.edit("app.py", "FROM customers WHERE id = ?", "FROM customers WHERE id <= ?")
    run = project.replay()
    assert (run.verdict, run.rungs) == ("block", {"local": 10, "recording": 10})
    assert (tmp_path / "shop.db").read_bytes() == before
    assert "with the same code" not in " ".join(run.notes)

    project.edit("app.py", "id <= ?", "id = ?")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as db, db:
        db.execute("UPDATE customers SET tier = 'gold'")
    assert "add `tools: {tier: recorded}`" in " ".join(project.replay().notes)
