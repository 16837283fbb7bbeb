"""The benchmark's targets at a glance: too few trials to measure, enough to catch a break."""

import runpy
from pathlib import Path

import pytest
from scipy import stats

SCRIPT = Path(__file__).parents[3] / "benchmarks" / "gate_simulation.py"


@pytest.mark.parametrize("baseline", ["frozen", "live"])
def test_the_gate_tells_noise_from_breakage(baseline):
    simulate = runpy.run_path(str(SCRIPT))["simulate"]
    shares = {
        name: simulate(name, baseline, 20, trials=25)[0]
        for name in ("unchanged", "rewording", "broken-10")
    }
    assert shares["unchanged"]["pass"] >= 75
    assert max(shares["unchanged"]["block"], shares["rewording"]["block"]) <= 4
    assert shares["broken-10"]["block"] >= 90


def test_the_simulated_rates_reproduce_the_real_counts():
    script = runpy.run_path(str(SCRIPT))
    counts = script["RERUNS"]
    fitted = stats.betabinom(5, *script["fitted_beta"](counts)).pmf(range(6))
    assert fitted == pytest.approx([count / sum(counts) for count in counts], abs=0.02)
