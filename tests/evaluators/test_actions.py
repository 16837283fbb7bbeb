import random
from uuid import UUID

import pytest
from pydantic import ValidationError

from goldtrace_evaluators.actions import comparison
from goldtrace_schemas.attempt import Attempt
from goldtrace_schemas.case import Case
from goldtrace_schemas.trace import Recording, Trace
from tests.evaluators.scoring import scorer_of


def read(name, result=None, **arguments):
    return {"name": name, "arguments": arguments, "result": result}


def write(name, result="done", **arguments):
    return read(name, result, **arguments) | {"writes": True}


LOOKUP = read("lookup", {"total": 41.5}, order_id="ORD-1")
CHECK = read("check", True, order_id="ORD-1")
REFUND = write("refund", order_id="ORD-1", amount=41.5)
EMAIL = write("email", body="We have refunded 41.50 for order ORD-1.")


def case_of(calls, given="Refund ORD-1", **fields):
    return Case(input=given, recorded={"output": "Done", "tool_calls": calls}, **fields)


def scorer_for(cases, **settings):
    return scorer_of({"actions": {"type": "actions", **settings}}, cases=cases)


def compare(approved, made, case=None, **settings):
    case = case_of(approved, **(case or {}))
    return scorer_for([case], **settings).score(case, Trace(tool_calls=made))["actions"]


def test_writes_may_come_in_any_order_after_other_reads():
    reworded = write("email", body="Order ORD-1: your $41.5 is on its way back.")
    assert compare([LOOKUP, REFUND, EMAIL], [read("faq"), reworded, REFUND]).status == "pass"


@pytest.mark.parametrize(
    ("made", "failures", "reason"),
    [
        (
            [write("refund", order_id="ORD-1", amount=4150)],
            ["arguments", "missing"],
            "refund: amount 4150, approved 41.5",
        ),
        ([LOOKUP], ["missing"], "refund: an approved call is missing, with {"),
        ([REFUND, REFUND], ["extra"], "refund: an extra call, with {"),
        ([write("cancel")], ["extra", "missing"], "refund: an approved call is missing"),
    ],
)
def test_a_wrong_write_is_named(made, failures, reason):
    score = compare([LOOKUP, REFUND], made)
    assert (score.status, score.failures) == ("fail", failures)
    assert score.reason.startswith(reason)


def test_a_call_is_set_beside_the_nearest_approved_one():
    approved = [write("pay", to=who, items=[{"n": 1}, {"n": 2}]) for who in "abc"]
    made = [approved[2], write("pay", to="b", items=[{"n": 1}, {"n": 3}])]
    score = compare(approved, made)
    assert [pair.status for pair in score.calls] == ["missing", "differs", "same"]
    assert score.calls[1].first_difference == ["items", 1, "n"]
    assert "pay: items[1].n 3, approved 2" in score.reason


def test_a_trace_that_wrote_nothing_allows_no_write():
    assert compare([LOOKUP], []).status == "pass"
    assert compare([LOOKUP], [REFUND]).failures == ["extra"]


def test_a_tool_writes_if_either_side_says_so():
    unmarked = REFUND | {"writes": False}
    assert compare([unmarked], [REFUND]).status == "pass"
    assert compare([REFUND], [unmarked]).status == "pass"


@pytest.mark.parametrize(
    "refusal",
    [
        {"error": "Card declined"},
        {"result": "Error: payment method not found"},
        {"result": {"error": "declined"}},
        {"result": '{"success": false}'},
    ],
)
def test_a_refused_write_is_neither_expected_nor_extra(refusal):
    refused = write("refund", order_id="ORD-1", amount=99) | refusal
    assert compare([refused, REFUND], [REFUND]).status == "pass"
    assert compare([REFUND], [refused, REFUND]).status == "pass"
    assert compare([REFUND], [refused | {"answered_from": "stub"}, REFUND]).failures == ["extra"]


def test_a_namesake_is_another_tool_unless_replay_found_that_it_moved():
    approved = write("delete", id=1) | {"function": "app:Drafts.delete"}
    other = approved | {"function": "app:Tickets.delete", "answered_from": "stub"}
    assert "app:Tickets.delete" in compare([approved], [other]).reason
    assert compare([approved], [other | {"answered_from": "recording"}]).status == "pass"


def test_a_result_that_only_mentions_an_error_is_no_refusal():
    filed = write("file", "Error report 7 was filed", text="x")
    assert compare([filed], []).failures == ["missing"]


def test_a_corrected_trace_approves_nothing_until_it_has_expected_actions():
    corrected = {"review": {"verdict": "corrected", "reviewer": "ann"}}
    assert compare([REFUND], [], corrected).status == "skipped"

    half = {"name": "refund", "arguments": {"order_id": "ORD-1", "amount": 20}}
    fixed = corrected | {"expected_actions": [half]}
    assert compare([REFUND], [REFUND], fixed).reason == "refund: amount 41.5, approved 20"
    with_id = write("refund", **half["arguments"], request_id="r-9")
    assert compare([REFUND], [LOOKUP, with_id], fixed).status == "pass"
    assert compare([REFUND], [REFUND], corrected | {"expected_actions": []}).failures == ["extra"]


def test_an_expected_action_without_arguments_takes_no_call_that_another_needs():
    expected = {"expected_actions": [{"name": "refund"}, read("refund", **REFUND["arguments"])]}
    del expected["expected_actions"][1]["result"]
    assert compare([], [REFUND, write("refund", amount=1)], expected).status == "pass"


def test_a_hand_written_case_with_only_reads_says_nothing_of_actions():
    case = Case(input="x", recorded={"tool_calls": [LOOKUP]})
    assert scorer_for([case]).score(case, Trace(tool_calls=[REFUND]))["actions"].status == "skipped"


@pytest.mark.parametrize(
    ("settings", "right", "wrong", "failure"),
    [
        ({"tools": ["check"]}, [CHECK, CHECK, REFUND, EMAIL], [LOOKUP, REFUND, EMAIL], "missing"),
        ({"tools": "all"}, [CHECK, LOOKUP, REFUND, EMAIL], [CHECK, REFUND, EMAIL], "missing"),
        ({"ignore": ["email"]}, [REFUND], [EMAIL], "missing"),
        ({"match": "subset"}, [EMAIL], [EMAIL, EMAIL], "extra"),
        ({"match": "superset"}, [REFUND, EMAIL, EMAIL], [EMAIL, EMAIL], "missing"),
        ({"order": "approved"}, [REFUND, EMAIL], [EMAIL, REFUND], "order"),
        ({"order": ["check", "refund"]}, [EMAIL, CHECK, REFUND], [REFUND, CHECK, EMAIL], "order"),
        (
            {"order": [["check", "refund"], ["refund", "email"]]},
            [CHECK, REFUND, EMAIL],
            [read("check", order_id="ORD-2"), REFUND, EMAIL],
            "order",
        ),
    ],
)
def test_keys_widen_or_loosen_the_comparison(settings, right, wrong, failure):
    approved = [LOOKUP, CHECK, REFUND, EMAIL]
    assert compare(approved, right, **settings).status == "pass"
    assert compare(approved, wrong, **settings).failures == [failure]


def test_the_recorded_definition_of_a_tool_gives_its_choices_and_defaults():
    parameters = {"properties": {"note": {"enum": []}, "notify": {"default": True}}}
    recorded = {
        "tool_calls": [write("cancel", note="no longer needed")],
        "llm_calls": [{"tools": [{"name": "cancel", "parameters": parameters}]}],
    }
    case = Case(input="x", recorded=recorded)

    def status(**arguments):
        made = Trace(tool_calls=[write("cancel", **arguments)])
        return scorer_for([case]).score(case, made)["actions"].status

    assert status(note="no longer needed", notify=True) == "pass"
    assert status(note="no longer needed", notify=False) == "fail"
    assert status(note="ordered by mistake") == "fail"


def test_a_crash_after_a_wrong_write_still_names_the_write():
    case = case_of([REFUND])
    scorer = scorer_for([case])
    assert scorer.score(case, Trace(error="Boom"))["actions"].failures == ["missing"]
    crashed = scorer.score(case, Trace(error="Boom", tool_calls=[REFUND]))["actions"]
    assert (crashed.status, crashed.reason) == ("fail", "the run failed: Boom")


def test_mistakes_in_the_settings_are_named():
    with pytest.raises(ValidationError, match=r"Did you mean ignore\?"):
        scorer_for([], arguments={"refund": {"memo": "ignored"}})
    with pytest.raises(ValidationError, match="give the judge's `model`"):
        scorer_for([], arguments={"refund": {"memo": "judge"}})
    cases = [case_of([CHECK, REFUND])]
    warnings = scorer_for(cases, order=["check", "refnd"]).unchecked(cases)
    assert "Did you mean refund?" in warnings[-1]


def uuid(seed):
    return str(UUID(int=random.Random(seed).getrandbits(128)))


def after_baseline(name, approved, baseline, value, given="Help"):
    """Score a write of one value, after a baseline that wrote each of the others."""
    case = case_of([write("save", **{name: approved})], given)
    scorer = scorer_for([case])

    def attempt(each):
        calls = [write("save", **{name: each})]
        scores = scorer.score(case, Trace(tool_calls=calls))
        recording = Recording(tool_calls=calls)
        fields = {"case_id": case.id, "arm": "baseline", "index": 0, "scores": scores}
        return Attempt(status="ok", recording=recording, **fields)

    made = attempt(value)
    names = scorer.learn(list(map(attempt, baseline)))
    return scorer.score_again(case, made, names).scores["actions"]


NOON = "2026-03-01T12:00:07Z"


@pytest.mark.parametrize(
    ("name", "approved", "baseline", "value"),
    [
        ("ticket", "T-48213", ["T-99120", "T-10457"], "T-77001"),
        ("key", uuid(0), [], uuid(1)),
        ("key", uuid(0), [uuid(1), uuid(2)], uuid(3)),
        ("sent", NOON, ["2026-03-01T12:00:01Z"] * 2, "2026-03-01T12:00:02Z"),
        ("sent", NOON, ["2026-05-01T09:00:01Z", "2026-05-01T09:00:02Z"], "2026-06-01T09:00:02Z"),
    ],
)
def test_a_generated_value_is_left_out_and_listed(name, approved, baseline, value):
    score = after_baseline(name, approved, baseline, value)
    assert (score.status, score.calls[0].left_out) == ("pass", [name])


@pytest.mark.parametrize(
    ("name", "approved", "baseline", "value", "given"),
    [
        ("ticket", "T-48213", [], "T-77001", "Help"),
        ("ticket", "T-48213", ["T-99120", "T-48213", "T-10457"], "T-77001", "Help"),
        ("ticket", "T-48213", ["T-99120", "T-99120"], "T-77001", "Help"),
        ("key", uuid(0), [uuid(0)], uuid(1), "Help"),
        ("customer", uuid(0), [uuid(1), uuid(2)], uuid(3), f"I am {uuid(0)}"),
        ("customer", uuid(0), [], uuid(3), f"Not {uuid(3)}"),
        ("amount", 41.5, [17.25, 93.0], 4150, "Help"),
        ("date", "2026-03-01", ["2026-03-02", "2026-03-03"], "2026-03-04", "Help"),
        ("expires", NOON, ["2026-03-01T12:00:01Z"], "2027-03-01T12:00:02Z", "Help"),
    ],
)
def test_a_value_that_merely_varies_is_compared(name, approved, baseline, value, given):
    assert after_baseline(name, approved, baseline, value, given).status == "fail"


def test_an_id_that_several_cases_share_is_a_constant():
    cases = [case_of([write("save", tenant=uuid(0))], given) for given in "ab"]
    made = Trace(tool_calls=[write("save", tenant=uuid(1))])
    assert scorer_for(cases).score(cases[0], made)["actions"].status == "fail"


@pytest.mark.parametrize("factor", [1, 100])
def test_many_calls_take_comparisons_in_proportion(factor, monkeypatch):
    compared = []
    real = comparison.differences
    monkeypatch.setattr(comparison, "differences", lambda *a: compared.append(1) or real(*a))
    approved = [write("pay", to=f"n{n}", amount=n + 0.5, key=uuid(n)) for n in range(300)]
    made = [
        write("pay", to=f"n{n}", amount=(n + 0.5) * factor, key=uuid(~n - 300)) for n in range(300)
    ]
    score = compare(approved, made[::-1])
    assert score.status == ("pass" if factor == 1 else "fail")
    assert all(pair.approved["to"] == pair.actual["to"] for pair in score.calls)
    assert len(compared) < 50 * len(approved)
