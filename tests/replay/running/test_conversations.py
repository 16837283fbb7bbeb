import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import UUID

import pytest

from goldtrace_replay.candidates.play import fresh_id, id_paths
from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.runs.erasure import with_erased
from goldtrace_replay.runs.run_store import read_run, run_path
from goldtrace_replay.suite import load_suite
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from tests.replay.project import Project

APP = """
    import itertools, os, time
    import goldtrace

    histories, calls = {}, itertools.count(1)

    @goldtrace.tool
    def balance(key):
        raise SystemExit("a tool ran")

    @goldtrace.workflow(name="chat")
    def run(thread_id, message):
        if message == "raise":
            raise ValueError("no")
        if message == "stray":
            balance("another")
        if message == "hang":
            time.sleep(60)
        time.sleep(0.2 * (message == "slow"))
        said = histories.setdefault(thread_id, [])
        said.append(message)
        return {"said": said, "balance": balance(f"chat:{thread_id}"), "in": f"<{thread_id}>"}

    def counted(thread_id, message):
        return run(thread_id, message) | {"call": next(calls)}

    def forgetful(thread_id, message):
        return run(thread_id, message) | {"said": [message]}
"""


def conversation(name, *messages, reviewed=None):
    """The cases of the reviewed turns, as promotion makes them. Each turn has its own balance."""
    turns, cases = [], []
    for at, message in enumerate(messages):
        output = {"said": list(messages[: at + 1]), "balance": at, "in": f"<{name}>"}
        call = {"name": "balance", "arguments": {"key": f"chat:{name}"}, "result": at}
        recorded = {"trace_id": f"{name}-{at}", "output": output, "tool_calls": [call]}
        turn = {"input": {"thread_id": name, "message": message}, "recorded": recorded}
        if reviewed is None or at in reviewed:
            marks = {"id": f"{name}-{at}", "expected": output, "conversation": str(name)}
            cases.append(turn | marks | {"earlier_turns": list(turns)})
        turns.append(turn)
    return cases


def attempts(run):
    return [each for each in run.draws if each.arm == "candidate" and not each.rerun]


def test_each_attempt_builds_its_own_history_and_each_turn_has_its_own_tools(tmp_path):
    cases = conversation("t1", "hi", "yes", "yes") + conversation(7, "a", "b", "c", reviewed=[2])
    project = Project(tmp_path, APP, cases)
    run = project.replay(repeats=3)
    assert (run.verdict, {case.status for case in run.cases}) == ("pass", {"pass"})
    stored = read_run(run_path(run.id))
    assert stored.dataset_cases == run.dataset_cases
    assert [case.id for case in with_erased(stored, {"7-0", "t1-1"}).dataset_cases] == ["t1-0"]

    forgetful = project.replay(repeats=3, candidate="app:forgetful")
    assert forgetful.verdict == "block"
    assert [case.id for case in forgetful.cases if case.status == "pass"] == ["t1-0"]


def test_a_conversation_is_played_once_for_all_its_cases(tmp_path):
    cases = conversation("t", *"abcdef", reviewed=[5, 0, 2])[::-1]
    evaluators = {"said": {"type": "equals", "path": "said"}}
    project = Project(tmp_path, APP, cases, candidate="app:counted", evaluators=evaluators)
    run = project.replay(repeats=2, concurrency=1)
    assert sorted(each.recording.output["call"] for each in attempts(run)) == [1, 3, 6, 7, 9, 12]


def test_a_turn_that_goes_wrong_ends_the_turns_after_it_in_the_same_way(tmp_path):
    cases = conversation("e", "raise", "b", reviewed=[1]) + conversation("d", "a", "stray", "c")
    run = Project(tmp_path, APP, cases).replay(repeats=1)
    found = {each.case_id: each for each in attempts(run)}
    statuses = {case_id: each.status for case_id, each in found.items()}
    assert statuses == {"e-1": "error", "d-0": "ok", "d-1": "diverged", "d-2": "diverged"}
    assert found["e-1"].recording.error.startswith("In turn 1 of the conversation: ValueError")


def test_a_conversation_keeps_its_history_when_another_hangs(tmp_path):
    cases = conversation("s", *["slow"] * 8) + conversation("h", "a", "hang")
    project = Project(tmp_path, APP, cases, timeout=1, statistics=False)
    failed = [case.id for case in project.replay(repeats=1).cases if case.status != "pass"]
    assert failed == ["h-1"]


def test_the_suite_may_name_the_id_of_cases_that_list_no_turns(tmp_path):
    cases = conversation("x", "a", "b") + conversation("y", "c")
    bare = [{key: case[key] for key in ("input", "expected", "recorded")} for case in cases]
    project = Project(tmp_path, APP, bare, conversation_argument="thread_id")
    assert project.replay(repeats=2).verdict == "pass"
    with pytest.raises(GoldtraceError, match="no case's input has `thread`"):
        project.replay(conversation_argument="thread")


def test_tool_results_are_frozen_for_each_hand_written_turn(tmp_path, monkeypatch):
    app = """
        import itertools, os, goldtrace

        numbers, totals = itertools.count(1), {}

        @goldtrace.tool
        def ticket():
            return int(os.environ["UNIT"]) * next(numbers)

        def run(thread_id, message):
            totals[thread_id] = totals.get(thread_id, 0) + ticket()
            return totals[thread_id]
    """
    turn = {"input": {"thread_id": "t", "message": "yes"}, "conversation": "t"}
    cases = [turn | {"id": f"c{total}", "expected": total} for total in (1, 3, 6)]
    project = Project(tmp_path, app, cases, baseline="base.json", repeats=2)
    monkeypatch.setenv("UNIT", "1")
    freeze(load_suite(project.suite), record=True)
    monkeypatch.delenv("UNIT")
    assert [case.status for case in project.replay().cases] == ["pass"] * 3


def test_a_run_says_when_it_could_not_play_the_earlier_turns(tmp_path):
    cases = [case | {"conversation": "user/x"} for case in conversation("x", "a", "b")]
    project = Project(tmp_path, APP, cases)
    assert "conversation_argument" in " ".join(project.replay(repeats=1).notes)
    assert project.replay(repeats=2, conversation_argument="thread_id").verdict == "pass"


@contextmanager
def chat_endpoint():
    histories = {}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            name = request["input"]["thread_id"]
            histories.setdefault(name, []).append(request["input"]["message"])
            balance = request["tool_calls"][0]["result"]
            output = {"said": histories[name], "balance": balance, "in": f"<{name}>"}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"output": output}).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", histories
        server.shutdown()


def test_an_endpoint_gets_the_turns_in_order_and_never_the_real_id(tmp_path):
    with chat_endpoint() as (url, histories):
        candidate = {"url": url, "handles_own_tools": True}
        project = Project(tmp_path, "", conversation("real", "a", "b", "c"), candidate=candidate)
        assert {case.status for case in project.replay(repeats=2).cases} == {"pass"}
    assert list(histories.values()) == [["a", "b", "c"]] * 2
    assert "real" not in histories


@pytest.mark.parametrize(
    ("given", "paths"),
    [
        (
            {"config": {"configurable": {"thread_id": "7"}}},
            [("config", "configurable", "thread_id")],
        ),
        ({"session": 7, "message": "7"}, [("session",)]),
        ({"ticket": 7, "message": "hi"}, [("ticket",)]),
        ("7", []),
    ],
)
def test_the_id_is_found_by_its_value(given, paths):
    assert id_paths(Case(input=given, conversation="7"), None) == paths
    assert id_paths(Case(input=given, conversation="7"), False) == []


def test_a_fresh_id_has_the_form_of_the_recorded_one():
    recorded = "3f2b8c1e-5d4a-4e6f-9a7b-1c2d3e4f5a6b"
    assert UUID(fresh_id(recorded)) != UUID(recorded)
    assert 10**9 <= fresh_id(7) < 2**31
    assert fresh_id("7").isdecimal()
    assert fresh_id("acme:chat").startswith("acme:chat")
