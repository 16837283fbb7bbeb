"""An agent's writes decide the verdict, with no setting that asks for it."""

import json

import pytest

from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.runs.erasure import with_erased
from goldtrace_replay.suite import load_suite
from tests.replay.project import GOLDEN, Project, rule

APP = """
    import functools, random, uuid
    import goldtrace

    @goldtrace.tool
    def lookup_order(order_id): raise ConnectionError

    @goldtrace.tool
    def check_eligibility(order_id): raise ConnectionError

    @goldtrace.tool(writes=True)
    def refund(order_id, amount, **more): raise ConnectionError

    def run(order_id, factor=1, times=1, checks=True, more=dict):
        total = lookup_order(order_id)["total"]
        if checks:
            check_eligibility(order_id)
        for _ in range(times):
            refund(order_id, total * factor, **more())
        return "Done."

    def made_up():
        return {"request": str(uuid.uuid4()), "ticket": f"T-{random.randrange(10**8):08}"}

    def told(order_id): return refund(order_id, 41.504)
    def x100(order_id): return run(order_id, factor=100)
    def never(order_id): return run(order_id, times=0)
    def twice(order_id): return run(order_id, times=2)
    def unchecked(order_id): return run(order_id, checks=False)
    def with_ids(order_id): return run(order_id, more=made_up)
    def reworded(order_id):
        texts = {"note": "We are sorry that it came broken.", "why": "It came to them in pieces."}
        return run(order_id, more=lambda: texts)
    def with_ids_x100(order_id): return run(order_id, factor=100, more=made_up)
"""
FROZEN = "baselines/main.json"


def approved(number, writes=True, **more):
    order = {"order_id": f"ORD-{10020 + number}"}
    calls = [
        {"name": "lookup_order", "arguments": order, "result": {"total": 41.5}},
        {"name": "check_eligibility", "arguments": order, "result": True},
        {"name": "refund", "arguments": order | {"amount": 41.5} | more, "writes": True},
    ]
    recorded = {"trace_id": f"{number:032}", "output": "Done.", "tool_calls": calls[: 2 + writes]}
    return {"input": order["order_id"], "expected": "Done.", "recorded": recorded}


def project_of(folder, cases=None, **suite):
    cases = cases or [approved(number) for number in range(10)]
    project = Project(folder, APP, cases, **{"baseline": FROZEN, "repeats": 2} | suite)
    if suite.get("baseline", FROZEN) == FROZEN:
        freeze(load_suite(project.suite))
    return project


def test_a_wrong_missing_or_doubled_refund_is_blocked_and_named(tmp_path):
    project = project_of(tmp_path, gate={"golden": {"min": "90%"}})
    assert project.replay().verdict == "pass"
    reasons = {
        "never": "actions: refund: an approved call is missing",
        "twice": "actions: refund: an extra call",
        "x100": "actions: refund: amount 4150.0, approved 41.5",
    }
    for candidate, reason in reasons.items():
        run = project.replay(candidate=f"app:{candidate}")
        assert run.verdict == "block"
        assert run.cases[0].reason.startswith(reason)

    shares = {row.argument: (row.candidate.agreed, row.baseline.agreed) for row in run.agreement}
    assert shares == {None: (0, 20), "order_id": (20, 20), "amount": (0, 20)}
    assert "41.5" not in (tmp_path / FROZEN).read_text().replace('"latency_ms": 41.5', "")
    assert run.cases[0].calls[0].actual["amount"] == 4150
    erased = with_erased(run, {f"{number:032}" for number in range(10)})
    assert "4150.0" not in erased.model_dump_json()


def test_skipping_a_check_blocks_once_the_suite_asks_for_that_order(tmp_path):
    project = project_of(tmp_path, baseline="recorded")
    assert project.replay(candidate="app:unchecked").verdict == "pass"
    ordered = GOLDEN | {"did": {"type": "actions", "order": ["check_eligibility", "refund"]}}
    run = project_of(tmp_path, baseline="recorded", evaluators=ordered).replay(
        candidate="app:unchecked"
    )
    assert (run.verdict, list(run.evaluators)) == ("block", ["did", "golden"])
    assert run.cases[0].reason == "did: refund: called without an earlier check_eligibility"


def test_a_first_write_is_blocked_even_beside_a_baseline_that_never_scored_actions(tmp_path):
    cases = [approved(number, writes=False) for number in range(10)]
    project = project_of(tmp_path, cases, candidate="app:never")
    frozen = json.loads((tmp_path / FROZEN).read_text())
    del frozen["evaluators"]["actions"]
    for case in frozen["cases"].values():
        for attempt in case["draws"]:
            del attempt["scores"]["actions"]
    (tmp_path / FROZEN).write_text(json.dumps(frozen))

    quiet = project.replay()
    assert (quiet.verdict, quiet.changed) == ("pass", [])
    assert "actions" not in [each.name for each in quiet.rules]
    assert rule(project.replay(candidate="app:run"), "actions").verdict == "block"


@pytest.mark.parametrize("baseline", [FROZEN, "app:with_ids"])
def test_values_that_the_baseline_never_repeats_are_left_out_and_listed(tmp_path, baseline):
    ids = [
        {"request": f"{n:08}-0000-4000-8000-00000000000a", "ticket": f"T-{n:08}"} for n in range(10)
    ]
    cases = [approved(number, **each) for number, each in enumerate(ids)]
    project = project_of(tmp_path, cases, candidate="app:with_ids", baseline=baseline)
    run = project.replay()
    assert (rule(run, "actions").candidate, rule(run, "actions").baseline) == (1, 1)
    assert [row.argument for row in run.agreement if row.left_out] == ["request", "ticket"]
    assert project.replay(candidate="app:with_ids_x100").verdict == "block"


def test_a_write_that_a_rule_lets_pass_gets_its_recorded_result(tmp_path):
    case = approved(0)
    case["recorded"]["tool_calls"][-1]["result"] = "Done."
    rules = {"refund": {"amount": {"tolerance": 0.01}}}
    evaluators = GOLDEN | {"actions": {"type": "actions", "arguments": rules}}
    project = project_of(tmp_path, [case], baseline="none", evaluators=evaluators)
    assert project.replay(candidate="app:told").cases[0].status == "pass"


def test_a_rewording_that_either_of_two_evaluators_allows_gets_no_note(tmp_path):
    texts = {"note": "Sorry that your parcel came broken.", "why": "The parcel came in pieces."}

    def notes(*allowed):
        evaluators = {
            name: {"type": "actions", "arguments": {"refund": {name: "prose"}}} for name in allowed
        }
        project = project_of(
            tmp_path,
            [approved(0, **texts)],
            baseline="recorded",
            evaluators=evaluators,
            gate=None,
        )
        return [note for note in project.replay(candidate="app:reworded").notes if "words" in note]

    assert notes("note")[0].startswith("refund.why passed in other words")
    assert notes("note", "why") == []


def test_writes_that_nobody_approved_are_named(tmp_path):
    corrected = {"id": "fixed", "review": {"verdict": "corrected", "reviewer": "ann"}}
    run = project_of(tmp_path, [approved(0), approved(1) | corrected], baseline="none").replay()
    assert any("1 corrected or hand-written case (fixed)" in note for note in run.notes)
