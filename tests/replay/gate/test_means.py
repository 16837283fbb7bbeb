"""Rules on the mean of a number."""

import random
from collections import Counter

import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.replay.gate.scripted import cases, gate

BASELINES = ["frozen", "live", "recorded"]


def steady(value, **exceptions):
    """Give every case the value, apart from those whose id is a keyword."""
    return lambda number, index: exceptions.get(f"c{number}", {"value": value})


def lowered(count, given):
    return steady(1, **{f"c{n}": given for n in range(count)})


def numbers(candidate, rule=None, baseline=None, **keys):
    rules = rule and {"number": rule}
    return gate(candidate, rules, baseline=baseline or steady(1), checks=["number"], **keys)


@pytest.mark.parametrize("kind", BASELINES)
def test_the_same_numbers_pass_and_lower_ones_block(kind):
    assert numbers(steady(1), kind=kind).verdict == "pass"
    assert numbers(steady(2), kind=kind).verdict == "pass"
    rule = numbers(steady(0.8), kind=kind).rule("number")
    assert (rule.verdict, rule.kind, rule.baseline) == ("block", "mean", 1)
    assert rule.candidate == pytest.approx(0.8)


@pytest.mark.parametrize("kind", BASELINES)
def test_a_large_steady_fall_in_a_few_cases_blocks_and_names_them(kind):
    gated = numbers(lowered(3, {"value": 0}), kind=kind)
    assert gated.verdict == "block"
    named = [(case.id, case.change, case.reason) for case in gated.cases if case.low]
    assert named == [(f"c{n}", "worse", "number: 0, against 1 for the baseline") for n in range(3)]


def test_a_slight_steady_fall_in_one_case_only_warns():
    assert numbers(lowered(1, {"value": 0.9}), kind="frozen").verdict == "warn"


def test_a_written_margin_is_allowed():
    assert numbers(steady(0.8), {"max_mean_drop": 0.25}, kind="frozen").verdict == "pass"
    assert numbers(steady(0.7), {"max_mean_drop": 0.25}, kind="frozen").verdict == "block"


def test_a_floor_needs_no_baseline_and_a_default_does():
    assert numbers(steady(4), {"min_mean": 4}).verdict == "pass"
    assert numbers(steady(3.9), {"min_mean": 4}).verdict == "block"
    assert numbers(steady(0.7), {"min_mean": "80%"}).rule("number").limit == "mean ≥ 0.8"
    assert numbers(steady(4)).exit_code == 3


def test_without_statistics_any_fall_blocks():
    assert numbers(lowered(1, {"value": 0.99}), kind="frozen", statistics=False).verdict == "block"


@pytest.mark.parametrize("kind", BASELINES)
@pytest.mark.parametrize("value", [1, 0, -3])
def test_crashes_cannot_hide_behind_the_numbers_of_the_rest(kind, value):
    crashing = steady(value, **{f"c{n}": {"status": "error"} for n in range(5)})
    assert numbers(crashing, baseline=steady(value), kind=kind).verdict == "block"


@pytest.mark.parametrize("kind", BASELINES)
@pytest.mark.parametrize("status", ["unscored", "skipped"])
def test_cases_with_no_number_prevent_a_pass(kind, status):
    assert numbers(lowered(4, {"number": status}), kind=kind).verdict == "warn"
    assert numbers(lowered(15, {"number": status}), kind=kind).exit_code == 3


def test_a_floor_must_hold_if_the_unscored_attempts_went_badly():
    one_unscored = lowered(1, {"number": "unscored"})
    assert numbers(one_unscored, {"min_mean": 0.9}).verdict == "pass"
    assert numbers(one_unscored, {"min_mean": 0.99}).verdict == "warn"


def test_a_critical_case_is_not_said_to_pass_on_a_number():
    gated = numbers(steady(0), baseline=steady(0), kind="frozen", on=cases(20, critical=[0]))
    assert gated.rule("critical cases").verdict == "warn"


def test_a_judges_repeated_verdict_is_one_observation():
    def judged(value_of, version):
        return lambda n, _: {"value": value_of(n), "judged": f"{version}{n}"}

    ours, theirs = judged(lambda n: 1 if n < 2 else 5, "new"), judged(lambda n: 5, "old")
    assert numbers(ours, baseline=theirs, kind="frozen").exit_code == 0


def test_the_turns_of_a_conversation_are_one_unit():
    def verdict(dataset):
        return numbers(steady(0.5), kind="live", on=dataset, repeats=1).verdict

    turns = [each.model_copy(update={"conversation": f"{each.input % 2}"}) for each in cases(20)]
    assert (verdict(cases(20)), verdict(turns)) == ("block", "pass")


def test_a_limit_of_the_wrong_kind_is_refused_before_anything_runs():
    with pytest.raises(GoldtraceError, match="Limit its mean with `min_mean`"):
        numbers(steady(0), {"min": "80%"})
    with pytest.raises(GoldtraceError, match="it has no mean"):
        gate(steady(0), {"golden": {"min_mean": 0.5}})


def test_noise_rarely_blocks_and_a_real_fall_nearly_always_does():
    chance = random.Random(1)

    def noisy(shift):
        return lambda number, index: {"value": number % 5 + shift + chance.gauss(0, 0.5)}

    def verdicts(shift, trials):
        runs = (numbers(noisy(shift), baseline=noisy(0), kind="live") for _ in range(trials))
        return Counter(each.verdict for each in runs)

    unchanged = verdicts(0, 100)
    assert unchanged["block"] <= 2
    assert unchanged["pass"] >= 85
    assert verdicts(-0.35, 20)["block"] >= 18
