"""The benchmark's targets at a glance: too few trials to measure, enough to catch a break."""

import runpy
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "benchmarks" / "gate_simulation.py"


@pytest.mark.parametrize("baseline", ["recorded", "frozen", "live"])
def test_the_gate_tells_noise_from_breakage(baseline):
    simulate = runpy.run_path(str(SCRIPT))["simulate"]
    shares = {
        name: simulate(name, baseline, 20, trials=25)[0]
        for name in ("unchanged", "rewording", "broken-10", "broken-20")
    }
    assert shares["unchanged"]["pass"] >= 75
    assert max(shares["unchanged"]["block"], shares["rewording"]["block"]) <= 4
    assert (shares["broken-10"]["pass"], shares["broken-20"]["block"]) == (0, 100)
