import pytest

from goldtrace_replay.reports.wording import case_label
from tests.replay.gate.scripted import fine, gate

LATENCY = {"latency": {"max_increase": "20%"}}
COST = {"cost": {"max_increase": "30%"}}


def always(**measures):
    return lambda number, index: measures


@pytest.mark.parametrize(
    ("kind", "verdict"), [("live", "block"), ("frozen", "warn"), ("recorded", "warn")]
)
def test_latency_blocks_only_where_it_was_measured_side_by_side(kind, verdict):
    assert gate(always(ms=1300), LATENCY, kind=kind).rule("latency").verdict == verdict
    insisted = {"latency": {"max_increase": "20%", "blocking": True}}
    assert gate(always(ms=1300), insisted, kind=kind).verdict == "block"
    assert gate(always(ms=1190), insisted, kind=kind).verdict == "pass"


def test_against_recordings_each_case_votes_once_on_latency():
    insisted = {"latency": {"max_increase": "20%", "blocking": True}}
    assert gate(always(ms=2000), insisted, kind="recorded", on=7).verdict == "warn"
    assert gate(always(ms=2000), insisted, kind="recorded", on=8).verdict == "block"


def test_a_rise_of_microseconds_does_not_count():
    tiny = {"kind": "live", "baseline": always(ms=0.01)}
    assert gate(always(ms=0.5), LATENCY, **tiny).verdict == "pass"
    assert gate(always(ms=0.5), LATENCY, latency_slack_ms=0, **tiny).verdict == "block"


def test_a_slow_tail_is_caught_behind_a_good_median():
    result = gate(lambda n, i: {"ms": 5000 + n} if n < 30 else {}, LATENCY, kind="live", on=200)
    assert (result.rule("latency").verdict, result.rule("latency p95").verdict) == ("pass", "block")


def test_timeouts_keep_their_latency():
    result = gate(always(status="timeout", ms=9000), LATENCY, kind="live")
    assert result.rule("latency").candidate == 9000


@pytest.mark.parametrize("kind", ["recorded", "frozen", "live"])
@pytest.mark.parametrize(("usd", "verdict"), [(0.013, "pass"), (0.0145, "block")])
def test_cost(kind, usd, verdict):
    assert gate(always(usd=usd), COST, kind=kind).verdict == verdict


def test_one_costly_case_warns():
    assert gate(lambda n, i: {"usd": 1} if n == 0 else {}, COST, kind="live").verdict == "warn"


def test_an_unpriced_model_is_compared_by_tokens():
    rule = gate(always(usd=None, tokens=200), COST, kind="recorded").rule("cost")
    assert (rule.verdict, rule.unit, rule.candidate, rule.baseline) == ("block", "tokens", 200, 100)
    assert "no price, so tokens are compared" in rule.explanation


def test_cost_that_was_never_seen_is_not_passed():
    unseen = always(usd=None, tokens=0)
    assert gate(unseen, COST, kind="recorded").exit_code == 3
    by_default = gate(unseen, kind="recorded")
    assert (by_default.verdict, by_default.exit_code) == ("warn", 0)
    assert gate(unseen, kind="recorded", baseline=unseen).verdict == "pass"


def test_a_candidate_known_to_call_no_model_meets_the_cost_rule():
    free = always(usd=0, tokens=0)
    assert gate(free, COST, kind="recorded", baseline=always(usd=None, tokens=0)).verdict == "pass"
    assert gate(fine, COST, kind="live", baseline=free).verdict == "block"
    assert gate(fine, COST, kind="recorded", baseline=free).exit_code == 3


@pytest.mark.parametrize("rules", [LATENCY, COST])
@pytest.mark.parametrize(
    ("status", "count", "checked"),
    [("fault", 3, False), ("diverged", 5, True), ("diverged", 11, False)],
)
def test_too_many_unmeasured_runs_leave_a_measure_undecided(rules, status, count, checked):
    def script(number, index):
        return {"status": status} if number < count else {}

    result = gate(script, rules, kind="live", baseline=script)
    assert result.rule(*rules).checked == checked


def test_recordings_without_latency_cannot_meet_a_written_rule():
    rule = gate(fine, LATENCY, kind="recorded", baseline=always(ms=None)).rule("latency")
    assert (rule.verdict, rule.checked) == ("warn", False)


def test_the_cases_that_slowed_most_are_named_and_listed_first():
    result = gate(lambda n, i: {"ms": 80 + n}, LATENCY, kind="live", baseline=always(ms=30))
    assert "Slowed most: c19 (99 ms against 30 ms), c18" in result.rule("latency").explanation
    first = result.cases[0]
    assert (first.id, case_label(first)) == ("c19", "pass, slower: 99 ms against 30 ms")
    assert [bool(case.slowed) for case in result.cases] == [True] * 10 + [False] * 10
