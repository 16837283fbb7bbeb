from datetime import UTC, datetime

import pytest

from goldtrace_replay.gate.critical import sign_off_rule
from goldtrace_replay.gate.verdicts import exit_code
from goldtrace_schemas.sign_off import SignOff, case_fingerprint
from tests.replay.gate.scripted import cases, failing, gate

FLOOR = {"golden": {"min": "50%"}}
DATASET = cases(100, critical={0})


@pytest.mark.parametrize("kind", ["none", "recorded", "frozen", "live"])
@pytest.mark.parametrize(("failures", "verdict"), [(0, "pass"), (1, "warn"), (99, "block")])
def test_a_critical_case_holds_by_itself(kind, failures, verdict):
    def script(number, index):
        return {"golden": "fail"} if number == 0 and index < failures else {}

    assert gate(script, FLOOR, kind=kind, on=DATASET).rule("critical cases").verdict == verdict


@pytest.mark.parametrize(("failures", "verdict"), [(3, "warn"), (4, "block")])
def test_three_failures_in_five_reruns_block(failures, verdict):
    def script(number, index):
        return {"golden": "fail"} if number == 0 and index < failures else {}

    assert gate(script, FLOOR, on=DATASET).verdict == verdict


def test_a_critical_case_that_the_live_baseline_fails_too_warns():
    result = gate(failing({0}), FLOOR, kind="live", baseline=failing({0}), on=DATASET)
    assert result.verdict == "warn"


def test_an_unscored_critical_case_is_undecided():
    assert gate(lambda n, i: {} if n else {"status": "diverged"}, FLOOR, on=DATASET).exit_code == 3


def test_a_critical_case_that_nothing_checks_does_not_pass():
    assert (
        gate(lambda n, i: {} if n else {"golden": "skipped"}, FLOOR, on=DATASET).verdict == "warn"
    )


def test_a_warn_only_evaluator_does_not_block_through_a_critical_case():
    rules = FLOOR | {"judge": {"min": "50%", "blocking": False}}
    result = gate(failing({0}, "judge"), rules, on=DATASET, checks=["golden", "judge"])
    assert result.exit_code == 0


def signed(approved=True, reviewer="one", minute=0, fingerprint="abc", case=DATASET[0]):
    return SignOff(
        case_id=case.id,
        case_fingerprint=case_fingerprint(case),
        fingerprint=fingerprint,
        approved=approved,
        reviewer=reviewer,
        signed_at=datetime(2026, 1, 1, 0, minute, tzinfo=UTC),
    )


@pytest.mark.parametrize(
    ("sign_offs", "code"),
    [
        ([], 3),
        ([signed()], 0),
        ([signed(approved=False)], 1),
        ([signed(fingerprint="another candidate")], 3),
        ([signed(case=DATASET[0].model_copy(update={"expected": "edited"}))], 3),
        ([signed(case=DATASET[0].model_copy(update={"tags": ["relabelled"]}))], 0),
        ([signed(minute=1), signed(approved=False)], 0),
        ([signed(minute=1), signed(approved=False, reviewer="two")], 1),
    ],
)
def test_sign_off(sign_offs, code):
    assert exit_code([sign_off_rule(DATASET, "abc", sign_offs)]) == code


def test_a_critical_case_that_was_never_rerun_says_so():
    result = gate(failing(range(20)), on=cases(20, critical={0}))
    assert (result.exit_code, result.reruns) == (1, [])
    assert result.rule("critical cases").explanation == (
        "1 critical case failed, and was not rerun because the run was already blocked: c0."
    )


@pytest.mark.parametrize(("unscored", "code"), [(1, 0), (100, 3)])
def test_beside_a_frozen_baseline_an_unscored_critical_case_is_tried_again(unscored, code):
    def script(number, index):
        return {"status": "diverged"} if number == 0 and index < unscored else {}

    assert gate(script, FLOOR, kind="frozen", on=DATASET).exit_code == code
