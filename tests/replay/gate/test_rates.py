from collections import Counter

import pytest

from goldtrace_replay.gate.plan import make_plan
from goldtrace_replay.gate.procedure import decide
from goldtrace_replay.gate.settings import GateSettings
from goldtrace_schemas.errors import GoldtraceError
from tests.replay.gate.scripted import cases, failing, fine, gate

KINDS = ["none", "recorded", "frozen", "live"]
FLOOR = {"golden": {"min": "90%"}}
NO_DROP = {"golden": {"max_drop": "0%"}}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("count", "wrong"), [(20, 3), (7, 1), (1, 1), (1000, 101)])
def test_a_deterministic_candidate_below_the_floor_is_always_blocked(kind, count, wrong):
    assert gate(failing(range(wrong)), FLOOR, kind=kind, on=count).exit_code == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_right_candidate_passes_without_reruns(kind):
    result = gate(fine, kind=kind)
    assert (result.verdict, result.reruns) == ("pass", [])


def test_exactly_the_floor_meets_it():
    assert gate(failing({0, 1}), FLOOR).verdict == "pass"


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_broken_case_that_the_baseline_passed_warns_above_the_floor(kind):
    result = gate(failing({7}), FLOOR, kind=kind, on=200)
    assert result.verdict == "warn"
    assert "c7" in result.rule("golden").explanation
    worst = result.cases[0]
    assert (worst.id, worst.broken, worst.change, worst.failed) == ("c7", True, "worse", ["golden"])


def test_a_case_that_both_versions_fail_is_no_regression():
    result = gate(failing({7}), FLOOR, kind="live", baseline=failing({7}))
    assert (result.verdict, result.cases[0].change) == ("pass", "same")


def test_a_miss_that_reruns_do_not_repeat_warns_and_keeps_its_displayed_rate():
    result = gate(lambda n, i: {"golden": "fail"} if n < 3 and i < 5 else {}, FLOOR)
    assert (result.verdict, result.rule("golden").candidate) == ("warn", 0.85)
    assert [case.status for case in result.cases[:4]] == ["flaky"] * 3 + ["pass"]


def test_the_interval_counts_cases_and_not_repeats():
    assert gate(fine).rule("golden").candidate_rate.interval == pytest.approx((0.839, 1), abs=0.001)


def test_the_difference_interval_is_bonett_price():
    rule = gate(failing(range(10)), FLOOR, kind="frozen", on=100).rule("golden")
    worse, better = 11 / 102, 1 / 102
    spread = 1.96 * ((worse + better - (worse - better) ** 2) / 102) ** 0.5
    assert rule.difference_interval == pytest.approx((-10 / 102 - spread, -10 / 102 + spread))


def test_the_main_pass_has_a_hundred_interleaved_pairs():
    arms = [request.arm for request in gate(fine, kind="live", on=30).requests]
    assert Counter(arms) == {"candidate": 120, "baseline": 120}
    assert all(arms[i] != arms[i + 1] for i in range(0, 240, 2))
    assert arms[::2].count("candidate") == 60


def test_reruns_are_bounded_and_skipped_once_blocked():
    lenient = gate(failing(range(80)), {"golden": {"min": "10%"}}, on=200)
    assert len({request.case.id for request in lenient.reruns}) == 50
    assert gate(failing(range(80)), FLOOR, on=200).reruns == []


def test_many_rules_lower_alpha():
    assert gate(fine, {"golden": [{"max_drop": "0%"}] * 20}, kind="frozen").plan.alpha == 0.0025


def test_a_drop_within_the_margin_never_blocks():
    assert gate(failing(range(3)), {"golden": {"max_drop": "15%"}}, kind="live").verdict == "warn"
    assert gate(failing(range(4)), {"golden": {"max_drop": "15%"}}, kind="live").verdict == "block"


def test_against_recordings_no_drop_is_a_floor_under_the_recorded_rate():
    result = gate(failing({0, 1}), NO_DROP, kind="recorded")
    assert (result.verdict, result.rule("golden").limit) == ("block", "no drop: ≥ 95%")
    allowed = gate(failing({0, 1}), NO_DROP, kind="recorded", recorded_allowance="10%")
    assert allowed.verdict == "warn"


@pytest.mark.parametrize("kind", KINDS[1:])
def test_a_judges_verdict_on_identical_outputs_counts_once(kind):
    def version(wrong, wording):
        return lambda n, i: {"judge": "fail" if n in wrong else "pass", "judged": wording(n, i)}

    def verdict(wording):
        before = version((), lambda n, i: "old " + wording(n, i))
        rules = {"judge": {"max_drop": "0%"}}
        return gate(version({0, 1}, wording), rules, kind=kind, baseline=before, checks=["judge"])

    repeated = verdict(lambda n, i: f"{n}")
    assert repeated.verdict == "warn"
    assert len(repeated.reruns) <= 4
    assert verdict(lambda n, i: f"{n} {i}").verdict == "block"


def test_counting_identical_outputs_once_does_not_magnify_a_rare_failure():
    def script(number, index):
        status = "fail" if number < 8 and index == 0 else "pass"
        return {"judge": status, "judged": f"{number} {status}"}

    assert gate(script, {"judge": {"min": "95%"}}, checks=["judge"]).verdict == "warn"


def test_statistics_off_is_literal():
    once = gate(lambda n, i: {"golden": "fail"} if n < 3 else {}, FLOOR, statistics=False)
    assert (once.verdict, len(once.requests)) == ("block", 20)
    assert gate(failing({0}), NO_DROP, kind="recorded", statistics=False).verdict == "block"


@pytest.mark.parametrize("status", ["error", "timeout", "crash"])
def test_crashes_are_failures_and_never_averaged_away(status):
    result = gate(lambda n, i: {"status": status} if n % 2 else {}, FLOOR)
    rate = result.rule("golden").candidate_rate
    assert (result.verdict, rate.passed, rate.failed) == ("block", 50, 50)


def test_a_crash_counts_where_every_evaluator_is_skipped():
    def script(number, index):
        skipped = {"golden": "skipped"} if number < 10 else {}
        return skipped | ({"status": "crash"} if number == 0 else {})

    result = gate(script, FLOOR)
    assert result.rule("golden").verdict == "pass"
    assert (result.rule("completed").verdict, result.cases[0].status) == ("block", "fail")


@pytest.mark.parametrize("unknown", [{"golden": "unscored"}, {"status": "diverged"}, None])
@pytest.mark.parametrize(
    ("unknowns", "wrong", "verdict", "code"),
    [
        (2, 0, "pass", 0),
        (2, 1, "warn", 0),
        (3, 0, "warn", 3),
        (20, 0, "warn", 3),
        (10, 5, "block", 1),
    ],
)
def test_unknowns_count_against_a_pass_and_against_a_block(unknown, unknowns, wrong, verdict, code):
    def script(number, index):
        return unknown if number < unknowns else failing(range(20 - wrong, 20))(number, index)

    result = gate(script, FLOOR)
    assert (result.verdict, result.exit_code) == (verdict, code)
    assert result.rule("golden").candidate_rate.unscored == 5 * unknowns


def test_two_versions_that_both_crash_do_not_meet_a_comparison():
    def crash(number, index):
        return {"status": "error"}

    assert gate(crash, NO_DROP, kind="live", baseline=crash).rule("completed").verdict == "block"
    assert gate(fine, NO_DROP, kind="live", baseline=crash).verdict == "warn"


def test_one_fault_is_enough_to_warn():
    result = gate(lambda n, i: {"status": "fault"} if n == 4 else {}, FLOOR)
    assert (result.verdict, result.exit_code) == ("warn", 0)
    assert "c4" in result.rule("faults").explanation


def test_an_unscored_baseline_leaves_a_comparison_undecided_but_not_a_floor():
    def unscored(number, index):
        return {"golden": "unscored"}

    assert gate(fine, NO_DROP, kind="live", baseline=unscored).exit_code == 3
    assert gate(fine, NO_DROP, kind="recorded", baseline=unscored).exit_code == 3
    assert gate(fine, FLOOR, kind="live", baseline=unscored).verdict == "pass"


def test_a_block_elsewhere_outranks_undecided():
    def script(number, index):
        return {"judge": "unscored", "golden": "fail"}

    assert gate(script, checks=["golden", "judge"]).exit_code == 1


@pytest.mark.parametrize("blocking", [True, False])
def test_a_suite_whose_checks_apply_to_no_case_is_undecided(blocking):
    rules = {"golden": {"min": "90%", "blocking": blocking}}
    assert gate(lambda n, i: {"golden": "skipped"}, rules).exit_code == 3


def test_an_evaluator_without_a_rule_still_keeps_a_failing_run_from_passing():
    result = gate(failing(range(10), "score"), FLOOR, checks=["golden", "score"])
    assert (result.verdict, result.rule("score").blocking) == ("warn", False)


def test_rules_by_tag_and_warn_only():
    dataset = cases(20, tags={0: ["billing"], 1: ["billing"]})
    rules = {"golden": [{"min": "100%", "tag": "billing"}, {"min": "99%", "blocking": False}]}
    verdicts = [
        [r.verdict for r in gate(failing({n}), rules, on=dataset).decision.rules] for n in (0, 5)
    ]
    assert verdicts == [["block", "warn"], ["pass", "warn"]]


def test_default_rules_follow_the_evaluators():
    result = gate(fine, kind="live", checks=["schema", "golden", "judge"])
    assert {rule.name: rule.limit for rule in result.decision.rules} == {
        "schema": "≥ 99%",
        "golden": "≥ 90%",
        "judge": "no drop",
        "latency": "≤ +20%",
        "latency p95": "≤ +20%",
        "cost": "≤ +30%",
    }


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"goldn": {"min": "90%"}}, "no evaluator of that name. Did you mean golden?"),
        ({"golden": {"min": "90%", "tag": "biling"}}, "Did you mean billing?"),
        (NO_DROP, "goldtrace baseline freeze"),
        ({"cost": {"max_increase": "30%"}}, "goldtrace baseline freeze"),
    ],
)
def test_a_rule_that_could_never_be_evaluated_is_refused(rules, message):
    with pytest.raises(GoldtraceError, match=message):
        gate(fine, rules, on=cases(3, tags={0: ["billing"]}))


def test_a_suite_that_checks_nothing_is_refused():
    with pytest.raises(GoldtraceError, match="checks nothing"):
        make_plan(GateSettings(), {}, cases(3), "recorded")


def test_stored_attempts_alone_give_the_same_decision():
    first = gate(failing(range(3)), FLOOR, kind="live", on=cases(50, critical={0}))
    stored = {
        (attempt.case_id, attempt.arm, attempt.index): attempt
        for attempt in first.decision.attempts
    }
    again = decide(first.plan, lambda asked: [stored[r.case.id, r.arm, r.number] for r in asked])
    assert first.reruns
    assert again.rules == first.decision.rules
