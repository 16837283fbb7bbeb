import numpy as np
import pytest

from goldtrace_collector.canaries.statistics.assessment import assess
from goldtrace_collector.canaries.statistics.books import Books
from goldtrace_collector.canaries.statistics.forecast import still_needed
from goldtrace_collector.canaries.statistics.observations import ServedRequest, observe

NOW, TIMEOUT = 10_000.0, 300
FINE = ServedRequest(
    unit=None,
    at=0.0,
    on_candidate=False,
    share=0.25,
    finished=True,
    error=False,
    latency_ms=1000.0,
    cost_usd=0.001,
    tokens=100,
    feedback=None,
    failed_check=False,
)


def traffic(count, share=0.25, **on_candidate):
    """`on_candidate` says what becomes of three in ten of the candidate's requests."""
    rng = np.random.default_rng(7)
    requests = []
    for route, luck, size in zip(
        *rng.random((2, count)), rng.lognormal(0, 0.4, count), strict=True
    ):
        request = FINE._replace(
            on_candidate=route < share, share=share, latency_ms=1000 * size, cost_usd=size / 1000
        )
        struck = request.on_candidate and luck < 0.3
        requests.append(request._replace(**on_candidate) if struck else request)
    return requests


def judged(requests, share=0.25):
    return assess(observe(requests, NOW, TIMEOUT), share)


@pytest.mark.parametrize(
    ("fault", "metric"),
    [
        ({"error": True}, "errors"),
        ({"finished": False, "latency_ms": None}, "errors"),
        ({"latency_ms": 400_000.0}, "errors"),
        ({"feedback": 0.0}, "negative_feedback"),
        ({"failed_check": True}, "failed_checks"),
        ({"latency_ms": 9000.0}, "p95_latency"),
        ({"cost_usd": 0.02}, "cost"),
    ],
)
def test_each_kind_of_harm_rolls_back(fault, metric):
    found = judged(traffic(4000, **fault))
    assert (found.harmed, found.may_step_up) == (metric, False)


def test_an_equal_candidate_steps_up_on_evidence_from_the_present_share_alone():
    requests = traffic(8000)
    assert not judged(requests[:1000]).may_step_up
    assert judged(requests).may_step_up
    assert not judged(requests, share=0.5).may_step_up


@pytest.mark.parametrize("lost", [lambda r: r.error, lambda r: r.on_candidate])
def test_a_candidate_whose_requests_vanish_with_their_process_is_rolled_back(lost):
    found = judged([request for request in traffic(8000, error=True) if not lost(request)])
    assert (found.harmed, found.may_step_up) == ("missing", False)


def test_nothing_is_scored_during_the_warm_up():
    found = judged(traffic(250, error=True))
    assert (found.start, found.harmed, found.may_step_up) == (None, None, False)


def test_requests_that_may_yet_time_out_hold_a_step_up_but_not_a_rollback():
    hanging = FINE._replace(on_candidate=True, finished=False, at=NOW - 60)
    assert observe([hanging], NOW, TIMEOUT).waiting == 1
    assert not judged([hanging, *traffic(8000)]).may_step_up
    assert judged([hanging, *traffic(2000, error=True)]).harmed == "errors"


def test_a_request_is_not_read_until_its_late_spans_have_had_time():
    assert len(observe([FINE, FINE._replace(at=NOW - 1)], NOW, TIMEOUT)) == 1


def test_one_user_is_one_observation_however_often_they_fail():
    unlucky = [FINE._replace(unit="u", on_candidate=True, error=n > 0) for n in range(500)]
    observations = observe([*traffic(400), *unlucky], NOW, TIMEOUT)
    assert (len(observations), observations.errors.sum(), observations.sticky) == (401, 1, True)
    assert assess(observations, 0.25).harmed is None


def test_an_unpriced_model_is_compared_in_tokens():
    observations = observe(traffic(4000, cost_usd=None, tokens=2000), NOW, TIMEOUT)
    assert not observations.priced
    assert assess(observations, 0.25).harmed == "cost"


def without_usage(requests, arms, every=1):
    return [
        request._replace(cost_usd=None, tokens=0)
        if request.on_candidate in arms and number % every == 0
        else request
        for number, request in enumerate(requests)
    ]


@pytest.mark.parametrize("baseline_cost", [0.0, 0.001])
def test_a_candidate_of_unknown_cost_is_held_and_not_taken_for_free(baseline_cost):
    requests = [request._replace(cost_usd=baseline_cost) for request in traffic(8000)]
    found = judged(without_usage(requests, arms=[True]))
    assert (found.harmed, found.unproven, found.hides_cost) == (None, ("cost",), True)


@pytest.mark.parametrize("arms", [[False], [False, True]])
def test_a_baseline_of_unknown_cost_is_not_taken_for_free(arms):
    found = judged(without_usage(traffic(8000), arms))
    assert found.may_step_up
    assert "cost" not in found.harm | found.safety


def test_costs_that_are_known_for_half_of_each_arm_are_compared_on_that_half():
    dearer = [r._replace(cost_usd=r.cost_usd * (1 + 0.6 * r.on_candidate)) for r in traffic(8000)]
    assert judged(without_usage(dearer, [False, True], every=2)).harmed == "cost"
    assert judged(without_usage(traffic(8000), [False, True], every=2)).may_step_up


def test_a_free_and_instant_workflow_is_not_held_or_rolled_back_over_noise():
    requests = [
        request._replace(cost_usd=0.0, tokens=0, latency_ms=0.03 if request.on_candidate else 0.01)
        for request in traffic(8000)
    ]
    assert judged(requests).may_step_up


def test_the_forecast_is_near_what_an_equal_candidate_then_takes():
    requests = traffic(8000, share=0.5)
    taken = next(n for n in range(500, 8000, 100) if judged(requests[:n], 0.5).may_step_up)
    for seen in (0, 900):
        observations = observe(requests[:seen], NOW, TIMEOUT)
        needed = still_needed(observations, assess(observations, 0.5), 0.5)
        assert taken / 1.5 < seen + needed < taken * 1.5


def test_books_kept_between_looks_change_no_figure():
    requests, books = traffic(5000), Books()
    spoilt = [*requests[:3500], requests[3500]._replace(error=True), *requests[3501:]]
    for seen in (requests[:2500], requests, spoilt, spoilt[1:], requests[:1300]):
        observations = observe(seen, NOW, TIMEOUT)
        kept, fresh = assess(observations, 0.05, books), assess(observations, 0.05)
        for ours, theirs in ((kept.harm, fresh.harm), (kept.safety, fresh.safety)):
            assert all(ours[name] == pytest.approx(theirs[name]) for name in theirs)
