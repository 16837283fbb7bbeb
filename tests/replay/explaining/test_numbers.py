"""A fallen mean is traced like a failure. The judge is a scripted stand-in."""

import pytest

from tests.replay.explaining.repository import blocked, causes, commit, freeze
from tests.replay.project import Project
from tests.replay.running.test_numbers import CHECKS, LENGTH, pairwise, prefers_the_good
from tests.support.model_server import ModelServer

APP = """\
    WORD = "good"

    SEPARATOR = " "

    def run(number):
        return SEPARATOR.join([WORD if number < 8 else "good", str(number)])
"""


@pytest.mark.long
@pytest.mark.parametrize("is_pairwise", [False, True])
def test_the_edit_that_lowered_a_mean_is_named(folder, is_pairwise):
    with ModelServer(prefers_the_good) as judge:
        evaluators = pairwise(judge) if is_pairwise else LENGTH
        cases = [{"id": f"c{n}", "input": n} for n in range(9)]
        project = Project(folder, APP, cases, evaluators=evaluators, baseline="baseline.json")
        project.write("checks.py", CHECKS)
        commit()
        freeze()
        project.edit("app.py", 'WORD = "good"', 'WORD = "bad"')
        project.edit("app.py", "return SEPARATOR", "return str(SEPARATOR)")
        assert "goldtrace explain" in blocked()
        assert causes() == [("app.py", [1, 1], [f"c{n}" for n in range(8)])]
