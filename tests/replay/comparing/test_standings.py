import random
import runpy
from pathlib import Path

import pytest

from goldtrace_replay.comparing.contrast import contrast
from goldtrace_replay.comparing.figures import Measure
from goldtrace_replay.comparing.html import render_standings
from goldtrace_replay.comparing.standings import Standings
from goldtrace_schemas.errors import GoldtraceError
from tests.replay.comparing.runs import stored

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"


def failing(count, cases=100):
    return "-" * count + "+" * (cases - count)


@pytest.mark.parametrize(
    ("prefer", "fail_on", "chosen"),
    [
        ("cheapest", "block", "cheap"),
        ("fastest", "block", "fast"),
        ("best", "block", "good"),
        ("cheapest", "warn", "fast"),
    ],
)
def test_only_a_candidate_that_would_exit_with_0_is_recommended(prefer, fail_on, chosen):
    runs = [
        stored("blocked", failing(0), verdict="block", cost=0.0001, latency=1),
        stored("undecided", failing(0), verdict="warn", checked=False, cost=0.0001, latency=1),
        stored("unpriced", failing(5), cost=None),
        stored("cheap", failing(8), verdict="warn", cost=0.001),
        stored("fast", failing(5), cost=0.005, latency=20),
        stored("good", failing(1)),
    ]
    standings = Standings(runs, prefer, fail_on)
    assert (standings.recommended.name, standings.exit_code) == (chosen, 0)
    assert "The reason of cheap." in render_standings(standings)
    assert Standings(runs[:1], prefer).exit_code == 1
    assert (Standings(runs[:2]).recommended, Standings(runs[:2]).exit_code) == (None, 3)


def test_a_lead_that_holds_against_one_rival_may_be_luck_among_five():
    leader, *rivals = stored("a", failing(0)), *(stored(name, failing(7)) for name in "bcde")
    assert Standings([leader, rivals[0]]).clear_winner.name == "a"
    among_five = Standings([leader, *rivals], "best")
    assert among_five.clear_winner is None
    assert "a and b cannot be told apart on quality; if the first's" in among_five.findings()[0]


def test_repeats_and_turns_of_one_conversation_are_one_observation():
    assert not Standings([stored("a", ["+" * 20] * 5), stored("b", ["-" * 20] * 5)]).clear_winner
    runs = [stored("a", failing(0)), stored("b", failing(30))]
    assert Standings(runs).clear_winner
    for case in (case for run in runs for case in run.dataset_cases[:30]):
        case.conversation = "one"
    assert not Standings(runs).clear_winner


def test_a_lead_is_the_gap_that_the_table_shows():
    runs = [stored("a", "+" * 7), stored("b", "--+++++"), stored("c", "-" * 7, verdict="block")]
    for case in (case for run in runs for case in run.dataset_cases[:3]):
        case.conversation = "one"
    findings = " ".join(Standings(runs).findings())
    assert "lead of 28.6 points is real" in findings
    assert "were equal" not in findings


def test_a_variable_is_recommended_only_if_it_made_a_difference():
    runs = [stored("TYPO=1", failing(30), cost=0.009), stored("app:run", failing(30))]
    runs.append(stored("THRESHOLD=1", failing(0), cost=0.0095))
    for run in runs:
        run.candidate.fingerprint = "same"
    assert Standings(runs[:2]).recommended.name == "app:run"
    assert Standings(runs).recommended.name == "THRESHOLD=1"


def test_leaving_the_hard_cases_unscored_gains_nothing():
    runs = [stored("shy", "?" * 9 + "+" * 91), stored("bold", failing(3))]
    assert Standings(runs, "best").recommended.name == "bold"


def test_the_cases_that_are_asked_for_would_mostly_show_the_gap():
    def measures(differences):
        return Measure(0, dict(enumerate(differences))), Measure(0, dict.fromkeys(range(9999), 0))

    seen, rng = [1] * 8 + [-1] * 3 + [0] * 89, random.Random(0)
    more = contrast(*measures(seen), 0.025).more_units
    larger = (rng.choices(seen, k=len(seen) + more) for _ in range(200))
    assert 0.7 < sum(contrast(*measures(each), 0.025).is_real for each in larger) / 200 < 0.9


def test_a_millisecond_is_not_called_faster():
    runs = [stored("a", failing(0), latency=100), stored("b", failing(0), latency=101)]
    assert "a and b cannot be told apart on latency." in Standings(runs, "fastest").findings()


def test_runs_on_other_cases_are_not_ranked():
    with pytest.raises(GoldtraceError, match="not made on the same cases"):
        Standings([stored("a", "++"), stored("b", "+++")])


def test_the_benchmark_at_a_glance(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)
    simulate = runpy.run_path(str(BENCHMARKS / "compare_simulation.py"))["simulate"]
    equal = simulate("equal", "frozen", 20, trials=4)
    assert (equal["winner"], equal["rest stopped"]) == (0, 0)
    broken = simulate("cheapest-broken", "live", 20, trials=4)
    assert (broken["picked first"], broken["blocked pick"]) == (0, 0)
    assert broken["stopped"] >= 75
