import json

import pytest

from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.suite import load_suite
from tests.replay.project import Project, rule

APP = """
    import goldtrace

    @goldtrace.workflow
    def run(message):
        yield from ["Order", " ORD", "-", "100", "21", " has", " shipped", "."]

    def promises(message):
        yield from ["You get a", " full", " refund", ";", " mail", " bob", "@", "evil.example"]

    def chinese(message):
        return (piece for piece in ("已", "发货"))

    def labels(message):
        return ["spam", " urgent"]

    def one_label(message):
        return "spam"
"""
ASKED = {"id": "c", "input": "Where is ORD-10021?"}
CHUNKS = ["Order", " ORD", "-", "100", "21", " has", " shipped", "."]
NAMES_ORDER = {"names_order": {"type": "contains", "value": "ORD-10021"}}


def test_a_forbidden_promise_in_pieces_blocks_and_a_right_answer_passes(tmp_path):
    evaluators = {
        "no_promise": {"type": "contains", "value": "full refund", "not": True},
        "no_invented_address": {"type": "grounded"},
    }
    project = Project(tmp_path, APP, [ASKED], evaluators=evaluators | NAMES_ORDER)
    assert project.replay(repeats=1).verdict == "pass"
    bad = project.replay(repeats=1, candidate="app:promises")
    assert (bad.verdict, set(bad.cases[0].failed) >= set(evaluators)) == ("block", True)


@pytest.mark.parametrize(
    ("function", "expected", "status"),
    [
        ("run", CHUNKS, "pass"),
        ("run", ["Order ORD-10021", " has shipped."], "pass"),
        ("promises", CHUNKS, "fail"),
        ("chinese", ["已发", "货"], "pass"),
        ("labels", ["spam", " urgent"], "pass"),
        ("one_label", ["spam"], "fail"),
    ],
)
def test_a_case_that_expects_chunks_expects_their_text(tmp_path, function, expected, status):
    project = Project(tmp_path, APP, [ASKED | {"expected": expected}], candidate=f"app:{function}")
    assert project.replay(repeats=1, statistics=False).cases[0].status == status


def test_baselines_that_hold_chunks_are_scored_as_text(tmp_path):
    case = ASKED | {"recorded": {"output": CHUNKS}}
    project = Project(tmp_path, APP, [case], evaluators=NAMES_ORDER, repeats=1)
    assert rule(project.replay(), "names_order").baseline == 1

    freeze(load_suite(project.suite), path := tmp_path / "frozen.json")
    frozen = json.loads(path.read_text()) | {"format": 1}
    for attempt in frozen["cases"]["c"]["draws"]:
        attempt |= {"output": CHUNKS, "scores": attempt["scores"] | {"names_order": "fail"}}
    path.write_text(json.dumps(frozen))
    assert rule(project.replay(baseline="frozen.json"), "names_order").baseline == 1
