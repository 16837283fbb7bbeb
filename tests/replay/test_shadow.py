"""A real server, which the tests share: each follows a workflow of its own."""

import json
import os
import sqlite3
import subprocess
import sys
import uuid
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import pytest
import yaml

from goldtrace._encoding import encode_spans
from goldtrace_schemas import attributes
from goldtrace_schemas.span import Span
from tests.curation.spans import workflow_spans
from tests.evaluators.scoring import verdict
from tests.support.cli import invoke
from tests.support.model_server import ModelServer, RawReply
from tests.support.server import Server, wait_until

APP = """
import goldtrace

@goldtrace.tool
def look_up():
    raise SystemExit("a tool ran")

@goldtrace.workflow(version="v2")
def run(text):
    if "crash" in text:
        raise ValueError(text)
    if "look" in text:
        look_up()
    return {"label": "b" if "differ" in text else "a", "score": 500 if "big" in text else 5}
"""
PAYING_APP = """
import httpx2

def run(text):
    httpx2.post("{url}/chat/completions", json=dict(model="m"), trust_env=False)
    return dict(label="a", score=5)
"""
CONNECTING_APP = """
import socket

def run(text):
    socket.create_connection(("127.0.0.1", {port})).close()
"""
WRITING_APP = """
import os, sqlite3

def run(text):
    with sqlite3.connect("orders.db") as db:
        db.execute("delete from orders")
    os.remove("notes.txt")
    open("new.txt", "w").close()
    return dict(label="a", score=5)
"""
# The stand-in reports 100 input tokens, which makes a call cost a dollar.
PRICES = json.dumps({"m": {"input": 10_000, "output": 0}})
USUAL = {"label": "a", "score": 1}
EVALUATORS = {
    "score": {"type": "range", "path": "score", "max": 100},
    "golden": {"type": "equals", "path": "label"},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It lists a trace at once, not after the two seconds that it allows for other clocks."""
    startup = tmp_path_factory.mktemp("startup")
    (startup / "sitecustomize.py").write_text(
        "from goldtrace_collector import feed\nfeed._CLOCK_SKEW_NS = 0\n"
    )
    with Server(tmp_path_factory.mktemp("served"), env={"PYTHONPATH": str(startup)}) as running:
        yield running


class Site:
    def __init__(self, folder, server):
        self.folder, self.server, self.workflow = folder, server, uuid.uuid4().hex
        self.log = folder / "shadow.log"
        (folder / "app.py").write_text(APP)
        self.configure(candidate="app:run", evaluators=EVALUATORS)

    def configure(self, **keys):
        (self.folder / "goldtrace.yaml").write_text(yaml.safe_dump(keys))

    def spans(self, given, output=USUAL, **details):
        return workflow_spans(given, output, workflow=self.workflow, **details)

    def send(self, *traces):
        body = encode_spans([span for spans in traces for span in spans])
        headers = {"Content-Type": "application/x-protobuf"}
        self.server.http.post("/v1/traces", content=body, headers=headers).raise_for_status()

    def arguments(self, *more):
        return ["shadow", "--workflow", self.workflow, "--since", "1h", "--json", *map(str, more)]

    def shadow(self, *more):
        result = invoke(*self.arguments("--once", *more))
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    @contextmanager
    def following(self, *more, env=None):
        command = [sys.executable, "-P", "-m", "goldtrace_cli", *self.arguments(*more)]
        with (
            self.log.open("w") as log,
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=os.environ | (env or {})
            ) as process,
        ):
            try:
                yield process
            finally:
                process.kill()

    def says(self, words):
        wait_until(lambda: words in self.log.read_text(), words)

    def flag_on(self, spans):
        request = {"reviewer": "r", "workflow": self.workflow}
        while offer := self.server.api.post("/queue/next", request)["offer"]:
            trace_id = offer["trace"]["trace_id"]
            if trace_id == spans[0].trace_id:
                return offer["reason"]
            self.server.api.post("/queue/skip", {"reviewer": "r", "trace_id": trace_id})
        raise AssertionError("The queue never offered it")


@pytest.fixture
def site(tmp_path, server, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GOLDTRACE_URL", server.url)
    monkeypatch.setattr("goldtrace_replay.shadow.follower.POLL_SECONDS", 0.05)
    return Site(tmp_path, server)


def skips(summary):
    return {each["reason"]: each["count"] for each in summary["skipped"]}


def check(summary, name):
    return next(each for each in summary["checks"] if each["name"] == name)


def test_it_compares_flags_and_counts_each_trace_once(site, home):
    differing, usual = site.spans("differ secret"), site.spans("usual secret")
    looking, late = site.spans("look secret", looked_up=1), site.spans("look late", looked_up=1)
    in_canary = {
        attributes.VERSION: "v2",
        attributes.ROLLOUT: "r",
        attributes.ROLLOUT_ARM: "candidate",
        attributes.ROLLOUT_SHARE: 0.05,
    }
    rootless = site.spans("look rootless", looked_up=1)
    site.send(
        *(differing, usual, looking, late[:1], rootless[1:]),
        site.spans("big secret"),
        site.spans("crash secret"),
        site.spans("mended", {"label": "a", "score": 900}),
        site.spans("own", extra=in_canary),
        workflow_spans("differ", USUAL, workflow="another"),
    )
    first = site.shadow()
    assert (first["traces"], first["flagged"], first["stopped"]) == (6, 5, "caught_up")
    assert skips(first) == {"diverged": 1, "own_traffic": 1}
    assert (first["agreement"]["golden"]["passed"], first["agreement"]["golden"]["failed"]) == (
        4,
        2,
    )
    assert (check(first, "score")["worse"], check(first, "score")["better"]) == (2, 1)
    assert check(first, "completed")["candidate"]["failed"] == 1
    assert first["measures"][0]["production"] == 100
    assert 'golden differs in shadow: label is "b"' in site.flag_on(differing)
    for file in (home / "shadows").rglob("*.sqlite*"):
        assert b"secret" not in file.read_bytes()

    extra = Span(usual[0].trace_id, "9" * 16, "1" * 16, "afterthought", start_ns=1, end_ns=2)
    site.send(usual, differing, [extra], late[1:], rootless[:1])
    second = site.shadow()
    assert (second["traces"], skips(second)) == (8, {"own_traffic": 1})

    (site.folder / "app.py").write_text(APP.replace('"b" if', '"a" if'))
    assert site.shadow()["traces"] == 0
    assert site.shadow("--restart")["agreement"]["golden"]["failed"] == 1
    assert "golden agrees" in invoke("shadow", "--once").stdout


def from_rollout(site, text, arm="candidate", canary="c1", version=None):
    marks = {
        attributes.ROLLOUT: "r",
        attributes.ROLLOUT_ARM: arm,
        attributes.ROLLOUT_SHARE: 0.05 if canary else 1.0,
        attributes.ROLLOUT_CANARY: canary,
        attributes.VERSION: version,
    }
    spans = site.spans(text, extra=marks)
    spans[0].attributes = {key: it for key, it in spans[0].attributes.items() if it is not None}
    return spans


def test_a_candidate_with_no_version_is_not_compared_with_its_own_canary(site):
    (site.folder / "app.py").write_text(APP.replace('(version="v2")', ""))
    own = from_rollout(site, "own")
    site.send(
        own,
        from_rollout(site, "the other arm", arm="baseline"),
        from_rollout(site, "promoted long ago", canary=None),
        from_rollout(site, "another canary's", version="v9"),
    )
    summary = site.shadow()
    assert (summary["traces"], skips(summary)) == (3, {"own_traffic": 1})
    assert summary["skipped"][0]["example"] == own[0].trace_id


def test_an_endpoint_that_tells_its_version_skips_its_own_traffic_and_keeps_its_results(
    site, monkeypatch
):
    monkeypatch.setattr("goldtrace_replay.shadow.follower.TRACES_AT_ONCE", 1)
    site.send(from_rollout(site, "own", version="v2"))
    site.send(site.spans("one"), site.spans("two"))
    with ModelServer(lambda _: RawReply(200, {"output": USUAL, "version": "v2"})) as endpoint:
        site.configure(candidate={"url": endpoint.base_url}, evaluators=EVALUATORS)
        summary = site.shadow()
    assert (summary["traces"], skips(summary)) == (2, {"own_traffic": 1})


def test_a_limit_counts_replays_that_diverged_and_progress_shows_within_a_batch(site, monkeypatch):
    monkeypatch.setattr("goldtrace_replay.shadow.follower._SECONDS_BETWEEN_LINES", 0)
    site.send(*(site.spans(f"look {n}") for n in range(5)))
    result = invoke(*site.arguments("--once", "--limit", 3, "--concurrency", 1))
    summary = json.loads(result.stdout)
    assert (summary["stopped"], skips(summary)) == ("limit", {"diverged": 3})
    assert all(f"; {n} skipped" in result.stderr for n in (1, 2, 3))


def test_a_prompt_is_not_credited_with_production_s_tool_calls_unsaid(site):
    site.send(site.spans("look", looked_up=1))
    (site.folder / "prompt.txt").write_text("Be brief.")
    with ModelServer(lambda _: "ok") as model:
        site.configure(
            candidate={"prompt": "prompt.txt", "model": "m", "base_url": model.base_url},
            evaluators={"looks": {"type": "tool_called", "name": "look_up"}},
        )
        summary = site.shadow()
    assert (summary["traces"], len(model.requests)) == (1, 1)
    assert any("looks saw production's calls" in note for note in summary["notes"])


def test_a_tool_that_nothing_intercepts_stops_it_before_anything_runs(site):
    (site.folder / "app.py").write_text("def run(text):\n    open('ran', 'w')\n")
    site.send(site.spans("look", looked_up=1))
    result = invoke(*site.arguments("--once"))
    assert (result.exit_code, "nothing intercepts" in result.stderr) == (2, True)
    assert not (site.folder / "ran").exists()


def test_with_no_candidate_it_scores_a_sample_and_tells_the_canary(site):
    site.configure(evaluators=EVALUATORS)
    canary = site.server.api.post(f"/canaries/{site.workflow}/start", {"force": True})
    marks = {
        attributes.ROLLOUT: site.workflow,
        attributes.ROLLOUT_ARM: "baseline",
        attributes.ROLLOUT_SHARE: 0.05,
        attributes.ROLLOUT_CANARY: canary["id"],
    }
    bad = site.spans("bad", {"score": 900}, extra=marks)
    uncaptured = site.spans("uncaptured")
    uncaptured[0].attributes = {attributes.KIND: "workflow"}
    site.send(bad, uncaptured, *(site.spans(f"fine {n}") for n in range(199)))
    assert site.shadow("--limit", 7)["traces"] == 7
    summary = site.shadow()
    assert (summary["traces"], summary["candidate"], summary["agreement"]) == (200, None, {})
    assert (summary["failed_in_production"], skips(summary)) == (1, {"not_recorded": 1})
    assert "score fails in production" in site.flag_on(bad)

    def baseline():
        return site.server.api.get(f"/canaries/{site.workflow}")["evidence"]["baseline"]

    wait_until(lambda: baseline()["failed_checks"], "the canary to count it")
    sampled = site.shadow("--restart", "--sample-rate", "25%")["traces"]
    assert 15 < sampled < 90
    assert site.shadow("--restart", "--sample-rate", 0.25)["traces"] == sampled


def test_a_canary_learns_that_it_is_checked_though_nothing_fails(site):
    site.configure(evaluators=EVALUATORS)
    canary = site.server.api.post(f"/canaries/{site.workflow}/start", {"force": True})
    marks = {
        attributes.ROLLOUT: site.workflow,
        attributes.ROLLOUT_ARM: "baseline",
        attributes.ROLLOUT_CANARY: canary["id"],
    }
    site.send(site.spans("fine", extra=marks))
    assert not canary["evidence"]["checked"]
    assert site.shadow()["failed_in_production"] == 0
    wait_until(lambda: site.server.api.get(f"/canaries/{site.workflow}")["evidence"]["checked"])


def test_the_budget_holds_across_a_kill(site):
    site.send(*(site.spans(f"text {n}") for n in range(12)))
    options, env = ("--max-cost", 6, "--concurrency", 1), {"GOLDTRACE_PRICES": PRICES}

    def kills_on_the_third_call(_):
        if len(model.requests) == 3:
            process.kill()
            process.wait()
        return "ok"

    with ModelServer(kills_on_the_third_call) as model:
        (site.folder / "app.py").write_text(PAYING_APP.format(url=model.base_url))
        env["OPENAI_BASE_URL"] = model.base_url
        with site.following(*options, env=env) as process:
            assert process.wait(90) == -9
        with site.following(*options, env=env) as process:
            summary = json.loads(process.communicate(timeout=90)[0])
    assert (summary["stopped"], summary["traces"]) == ("max_cost", 5)
    assert summary["spent_usd"] == pytest.approx(6) == len(model.requests)


def test_a_trace_that_could_not_be_run_is_tried_again_at_the_next_start(site):
    site.send(site.spans("text"))
    with ModelServer(lambda _: "ok") as service:
        port = urlsplit(service.base_url).port
        (site.folder / "app.py").write_text(CONNECTING_APP.format(port=port))
        assert skips(site.shadow()) == {"fault": 1}
        site.configure(
            candidate="app:run", evaluators=EVALUATORS, allow_hosts=[f"127.0.0.1:{port}"]
        )
        summary = site.shadow()
    assert (summary["traces"], skips(summary)) == (1, {})


def test_the_candidate_changes_only_copies_of_files(site):
    def files():
        with closing(sqlite3.connect(site.folder / "orders.db")) as db:
            orders = db.execute("select * from orders").fetchall()
        return orders, [path.name for path in site.folder.glob("*.txt")]

    with closing(sqlite3.connect(site.folder / "orders.db")) as db:
        db.executescript("create table orders(id); insert into orders values(7)")
    (site.folder / "notes.txt").touch()
    (site.folder / "app.py").write_text(WRITING_APP)
    site.send(site.spans("one"), site.spans("two"))
    summary = site.shadow()
    assert (summary["agreement"]["golden"]["passed"], skips(summary)) == (2, {})
    assert files() == ([(7,)], ["notes.txt"])

    subprocess.run([sys.executable, "-c", "import app; app.run('')"], cwd=site.folder, check=True)
    assert files() == ([], ["new.txt"]), "Outside the sandbox, the same code does the harm."


def test_a_budget_that_cannot_be_counted_stops_an_endless_shadow(site):
    site.send(site.spans("text"))
    with ModelServer(lambda _: verdict("pass")) as model:
        judge = {
            "type": "judge",
            "rubric": "Kind",
            "model": "priceless",
            "base_url": model.base_url,
        }
        site.configure(evaluators={"kind": judge})
        result = invoke(*site.arguments("--max-cost", 1))
        assert (result.exit_code, model.requests) == (2, [])
        assert "GOLDTRACE_PRICES" in result.stdout
        model.script = lambda _: RawReply(400)
        summary = site.shadow("--max-cost", 1)
    assert (check(summary, "kind")["production"]["unscored"], summary["flagged"]) == (1, 0)
    assert "uncalibrated" in check(summary, "kind")["calibration"]


def test_it_rides_out_an_outage_and_ends_on_sigterm(site, home):
    site.configure(evaluators=EVALUATORS)
    site.send(site.spans("before"))
    with site.following() as process:
        site.says("Following")
        assert "Another `goldtrace shadow` is running" in invoke(*site.arguments("--once")).stderr
        site.server.kill()
        site.says("Waiting for the collector")
        site.server.start()
        last = site.spans("last")
        last[0].attributes = {attributes.KIND: "workflow"}
        site.send(site.spans("after", {"score": 900}))
        site.server.settle()
        site.send(last)
        site.says(f"Skipped {last[0].trace_id}")
        process.terminate()
        summary = json.loads(process.communicate(timeout=90)[0])
    assert (process.returncode, summary["stopped"]) == (0, "interrupted")
    assert (site.shadow()["traces"], site.shadow()["flagged"]) == (2, 1)

    [path] = (home / "shadows").rglob("*.sqlite")
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    assert "Upgrade Goldtrace" in invoke(*site.arguments("--once")).stderr
    path.write_text("damaged " * 100)
    assert "delete it" in invoke(*site.arguments("--once")).stderr


def test_without_since_it_leaves_earlier_traffic_alone(site):
    site.configure(evaluators=EVALUATORS)
    old, command = site.spans("old"), ("shadow", "--workflow", site.workflow, "--once")
    site.send(old)
    assert "Scored 0 traces" in invoke(*command).stdout
    late = Span(old[0].trace_id, "9" * 16, "1" * 16, "late", start_ns=1, end_ns=2)
    site.send([late], site.spans("new"))
    assert "Scored 1 trace " in invoke(*command).stdout
    assert site.shadow()["traces"] == 2


@pytest.mark.parametrize("rate", ["0", "150%", "5", "nan", "half"])
def test_a_bad_sample_rate_is_refused(rate):
    result = invoke("shadow", "--sample-rate", rate)
    assert (result.exit_code, "--sample-rate" in result.stderr) == (2, True)


def test_a_turn_is_shadowed_after_its_earlier_turns_and_under_a_fresh_id(site):
    (site.folder / "app.py").write_text(
        "said = {}\n"
        "def run(thread, text):\n"
        "    assert thread != 'real'\n"
        "    said.setdefault(thread, []).append(text)\n"
        "    return {'label': ''.join(said[thread]), 'score': 1}\n"
    )
    extra = {attributes.CONVERSATION: "real"}
    site.send(
        *(
            site.spans(
                {"thread": "real", "text": so_far[-1]}, USUAL | {"label": so_far}, extra=extra
            )
            for so_far in ("a", "ab", "abc")
        )
    )
    agreement = site.shadow()["agreement"]["golden"]
    assert (agreement["passed"], agreement["failed"]) == (3, 0)


def test_writes_are_compared_with_production_s_even_when_the_answers_agree(site):
    (site.folder / "app.py").write_text(
        APP + "@goldtrace.tool(writes=True)\n"
        "def refund(amount): raise SystemExit('a write ran')\n"
        "def pay(text):\n"
        "    if text not in ('drops', 'idle'):\n"
        "        refund(5 if text == 'same' else 500)\n"
        "    if text == 'strays':\n"
        "        look_up()\n"
        "    return {'label': 'a', 'score': 1}\n"
    )
    site.configure(candidate="app:pay", evaluators=EVALUATORS)

    def refunded(text):
        [root, call] = site.spans(text, looked_up="done")
        call.name = "refund"
        call.attributes |= {attributes.WRITES: True, attributes.INPUT: '{"amount": 5}'}
        return [root, call]

    site.send(site.spans("idle"))
    assert "actions" not in site.shadow()["agreement"]
    wrong = refunded("more")
    site.send(wrong, *map(refunded, ("same", "drops", "strays")), site.spans("unasked"))
    summary = site.shadow()
    counts = {name: (each["passed"], each["failed"]) for name, each in summary["agreement"].items()}
    assert counts == {"golden": (5, 0), "actions": (1, 4)}
    assert "actions differs in shadow: refund: amount 500, approved 5" in site.flag_on(wrong)
