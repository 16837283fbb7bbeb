import random

import pytest

from goldtrace_replay.explaining.experiments import OutOfBudgetError
from goldtrace_replay.explaining.search import find_causes


def search(fails, cases="abc", edits=16):
    return find_causes(edits, list(cases), lambda subset, ids: [fails(subset, c) for c in ids])


def named(findings):
    return {tuple(sorted(cause.edits)): "".join(sorted(cause.cases)) for cause in findings.causes}


def test_independent_causes_get_their_own_cases_and_a_case_may_have_two():
    breaks = {3: "ab", 9: "bc", 15: "d"}
    found = search(lambda on, case: any(case in breaks.get(edit, "") for edit in on), "abcd")
    assert named(found) == {(3,): "ab", (9,): "bc", (15,): "d"}
    assert found.unexplained == {}


def test_two_edits_that_fail_only_together_are_one_cause():
    assert named(search(lambda on, case: {2, 13} <= on)) == {(2, 13): "abc"}


def test_an_edit_that_the_cause_only_needs_in_order_to_import_is_not_blamed():
    [cause] = search(lambda on, case: None if 9 in on and 1 not in on else 9 in on).causes
    assert (cause.edits, cause.needs) == ({9}, {1})


@pytest.mark.parametrize("guilty", [5, 0])
def test_the_halves_of_a_renaming_are_blamed_together_or_not_at_all(guilty):
    def fails(on, case):
        return None if (0 in on) != (15 in on) or (1 in on) != (14 in on) else guilty in on

    [cause] = search(fails).causes
    assert (cause.edits, cause.needs) == ({5} if guilty else {0, 15}, set())


@pytest.mark.parametrize(("guilty", "halves"), [(2, (9, 14)), (13, (0, 7)), (8, (1, 15))])
def test_two_edits_that_are_harmless_together_are_not_blamed(guilty, halves):
    found = search(lambda on, case: guilty in on or len(on.intersection(halves)) == 1)
    assert named(found) == {(guilty,): "abc"}


def test_each_case_that_no_edit_broke_gets_its_reason():
    rng = random.Random(1)
    results = {"d": lambda: True, "p": lambda: False, "c": lambda: None}
    results["n"] = lambda: rng.random() < 0.5
    found = search(lambda on, case: results[case](), "dpcn")
    assert found.causes == []
    assert found.unexplained == {"d": "drift", "p": "passes", "c": "cannot_run", "n": "noise"}


def test_coin_tosses_are_never_traced_to_an_edit():
    rng = random.Random(2)
    assert not any(search(lambda *_: rng.random() < 0.6, "abcdefgh").causes for _ in range(40))


def test_noisy_cases_do_not_hide_the_guilty_edit():
    rng = random.Random(3)
    for guilty in range(16):
        found = search(lambda on, case, guilty=guilty: guilty in on or rng.random() < 0.2)
        assert list(named(found)) == [(guilty,)]


@pytest.mark.parametrize(("calls", "causes"), [(20, {}), (50, {(3,): "a"})])
def test_the_end_of_the_budget_keeps_only_what_was_confirmed(calls, causes):
    left = iter(range(calls))

    def fails(on, case):
        if next(left, None) is None:
            raise OutOfBudgetError
        return {"a": 3, "b": 9}[case] in on

    found = search(fails, "ab")
    assert named(found) == causes
    assert found.unexplained == dict.fromkeys("b" if causes else "ab", "budget")


def test_a_thousand_edits_take_few_versions():
    versions = set()
    found = search(lambda on, case: versions.add(on) or 700 in on, edits=1000)
    assert named(found) == {(700,): "abc"}
    assert len(versions) <= 25
