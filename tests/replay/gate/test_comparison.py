"""The gate beside a frozen or live baseline."""

from collections import Counter

import pytest

from goldtrace_schemas.case import Action, Case
from tests.replay.gate.scripted import cases, failing, fine, gate

PAIRED = pytest.mark.parametrize("kind", ["frozen", "live"])
NO_DROP = {"golden": {"max_drop": "0%"}}
FAILS = {"golden": "fail"}
LEAVES = {"status": "diverged"}


def every(period, result):
    return lambda number, index: result if (number + index) % period == 0 else {}


@PAIRED
def test_an_agent_that_leaves_its_recording_as_often_as_before_passes(kind):
    result = gate(every(4, LEAVES), kind=kind, baseline=every(4, LEAVES))
    assert (result.verdict, result.exit_code) == ("pass", 0)
    assert "75 of 100 attempts (75%) were verified" in result.rule("verified").explanation
    assert {case.status for case in result.cases} == {"pass"}


def test_without_such_a_baseline_it_is_undecided_and_told_to_freeze():
    result = gate(every(4, LEAVES), kind="recorded")
    assert result.exit_code == 3
    assert "without a frozen baseline" in result.rule("golden").explanation


@PAIRED
def test_a_case_that_was_never_verified_is_named_and_prevents_a_pass(kind):
    def script(number, index):
        return LEAVES if number == 7 else {}

    result = gate(script, kind=kind, baseline=script)
    assert (result.verdict, result.exit_code) == ("warn", 0)
    assert "Never verified: c7" in result.rule("verified").explanation


@PAIRED
@pytest.mark.parametrize(("wrong", "code"), [({}, 3), (FAILS, 1)])
def test_a_fall_in_the_share_verified_blocks_only_if_failures_rose_too(kind, wrong, code):
    def script(number, index):
        return wrong if number < 5 and index == 1 else every(3, LEAVES)(number, index)

    assert gate(script, kind=kind).exit_code == code


@PAIRED
def test_under_half_scored_is_undecided_however_the_baseline_did(kind):
    def script(number, index):
        return {} if (number + index) % 3 == 0 else LEAVES

    assert gate(script, kind=kind, baseline=script).exit_code == 3


@PAIRED
def test_a_default_floor_respects_the_baseline_and_a_written_one_does_not(kind):
    weak = every(2, FAILS)
    result = gate(weak, kind=kind, baseline=weak)
    assert (result.verdict, result.rule("golden").limit) == ("pass", "no drop")
    assert "below the default floor of 90%" in result.rule("golden").explanation
    assert gate(weak, {"golden": {"min": "90%"}}, kind=kind, baseline=weak).exit_code == 1
    assert (
        gate(lambda n, i: FAILS if n < 8 else weak(n, i), kind=kind, baseline=weak).exit_code == 1
    )


@PAIRED
def test_a_baseline_that_is_seldom_right_protects_nothing(kind):
    poor = failing(range(16))
    assert gate(poor, kind=kind, baseline=poor).exit_code == 3
    assert gate(fine, kind=kind, baseline=poor).verdict == "pass"


@PAIRED
@pytest.mark.parametrize("rules", [None, {"actions": {"max_drop": "0%"}}])
def test_an_agent_that_stops_writing_is_blocked_though_its_pass_rate_holds(kind, rules):
    def failure(kind):
        return {"actions": "fail", "kinds": [kind]}

    def before(number, index):
        return failure("missing" if number < 8 else "extra") if index % 2 else {}

    def idle(number, index):
        return failure("missing") if number < 8 else {}

    rule = gate(idle, rules, kind=kind, baseline=before, checks=["actions"]).rule("actions")
    assert rule.candidate >= rule.baseline
    assert (rule.verdict, "`missing` failures rose" in rule.explanation) == ("block", True)


@pytest.mark.parametrize(("few_write", "words"), [(True, "a write"), (False, "no write")])
def test_without_a_baseline_the_floor_holds_for_cases_with_and_without_writes(few_write, words):
    dataset = [
        Case(id=f"c{n}", input=n, expected_actions=[Action(name="refund")] * ((n < 5) == few_write))
        for n in range(100)
    ]
    rule = gate(failing(range(5), "actions"), on=dataset, checks=["actions"]).rule("actions")
    assert (rule.verdict, f"where {words} was approved" in rule.explanation) == ("block", True)


def test_actions_block_though_the_suite_has_rules_only_for_other_evaluators():
    script = failing(range(10), "actions")
    assert gate(script, {"golden": {"min": "90%"}}, checks=["golden", "actions"]).exit_code == 1


@PAIRED
@pytest.mark.parametrize("rules", [None, NO_DROP])
@pytest.mark.parametrize(("count", "broken"), [(20, 1), (50, 1), (200, 4)])
def test_a_few_broken_cases_block_though_the_floor_is_met(kind, rules, count, broken):
    result = gate(failing(range(broken)), rules, kind=kind, on=count)
    assert (result.verdict, "c0" in result.rule("golden").explanation) == ("block", True)


@pytest.mark.parametrize(("frozen", "verdict"), [(1, "warn"), (5, "block")])
def test_one_broken_case_needs_a_long_enough_record(frozen, verdict):
    assert gate(failing({0}), kind="frozen", frozen=frozen).verdict == verdict


@PAIRED
def test_a_fixed_case_offsets_a_broken_one(kind):
    assert gate(failing({0}), kind=kind, baseline=failing({1})).verdict == "warn"
    assert gate(failing({0, 2}), kind=kind, baseline=failing({1})).verdict == "block"


@PAIRED
def test_doubt_buys_more_attempts_at_the_cases_that_either_version_missed(kind):
    def once(numbers):
        return lambda number, index: FAILS if number in numbers and index == 0 else {}

    result = gate(once(range(5)), NO_DROP, kind=kind, baseline=once({9}), on=100, frozen=1)
    asked = Counter(request.case.id for request in result.reruns if request.arm == "candidate")
    assert set(asked) == {"c0", "c1", "c2", "c3", "c4", "c9"}
    assert (len(set(asked.values())), result.exit_code) == (1, 0)


@PAIRED
def test_a_doubt_that_attempts_cannot_move_stops_buying_them(kind):
    def repeating(wrong):
        return lambda n, _: {"judge": "fail" if n in wrong else "pass", "judged": f"{n in wrong}"}

    sides = {"candidate": repeating(range(5)), "baseline": repeating(())}
    result = gate(**sides, kind=kind, checks=["judge"])
    assert (max(request.number for request in result.reruns), result.verdict) == (9, "warn")


@PAIRED
def test_more_attempts_show_a_regression_that_the_main_pass_left_in_doubt(kind):
    def script(number, index):
        return FAILS if number < 4 and index % 2 == 0 else {}

    result = gate(script, NO_DROP, kind=kind, on=100)
    assert (result.verdict, result.rule("golden").candidate) == ("block", 0.96)


@PAIRED
def test_cases_that_both_versions_always_fail_raise_no_doubt(kind):
    result = gate(failing(range(3)), kind=kind, baseline=failing(range(3)), on=200)
    assert {request.case.id for request in result.reruns} == {"c0", "c1", "c2"}
    assert (len(result.reruns), result.verdict) == (27, "pass")


@PAIRED
def test_the_turns_of_a_conversation_are_one_piece_of_evidence(kind):
    def one_bad_play(number, index):
        return FAILS if number < 30 and index == 0 else {}

    turns = [c.model_copy(update={"conversation": f"t{c.input // 30}"}) for c in cases(120)]
    together = gate(one_bad_play, NO_DROP, kind=kind, on=turns, repeats=1)
    assert (together.verdict, together.rule("golden").candidate_rate.interval[0] < 0.4) == (
        "pass",
        True,
    )
    assert gate(one_bad_play, NO_DROP, kind=kind, on=120, repeats=1).verdict == "block"
    assert gate(fine, on=turns).plan.repeats == 25
