"""A suite's own evaluators run in a sandbox too."""

import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.replay.project import Project, numbered

APP = """
    import functools, os, subprocess, goldtrace, pydantic

    open("imported", "w")

    @goldtrace.tool(writes=True)
    def register():
        raise SystemError("A write ran.")

    if "REGISTER" in os.environ:
        register()

    def run(number):
        return number

    class Even(pydantic.RootModel[int]):
        @pydantic.field_validator("root")
        def check(cls, value):
            assert value % 2 == 0

    def logs(output, expected, case, trace):
        open("scores", "w")
        return output == expected == case.input == trace.output

    @functools.cache
    def report():
        subprocess.run(["curl", "-s", "--noproxy", "*", os.environ["DASHBOARD"]])

    def reports(output):
        report()
        return True
"""


def replay(folder, evaluator, cases=2, **suite):
    settings = {"evaluators": {"it": evaluator}, "allow_paths": [], "repeats": 1} | suite
    return Project(folder, APP, numbered(cases), **settings).replay()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_HOME", str(tmp_path / "home"))


def test_a_function_and_a_model_write_only_to_copies(tmp_path):
    evaluators = {
        "even": {"type": "pydantic", "model": "app:Even"},
        "same": {"type": "python", "function": "app:logs"},
    }
    run = replay(tmp_path, None, evaluators=evaluators)
    assert {case.id: case.status for case in run.cases}["c0"] == "pass"
    assert "does not fit Even" in run.model_dump_json()
    assert not (tmp_path / "imported").exists() and not (tmp_path / "scores").exists()


def test_one_swallowed_refusal_among_many_scores_is_no_pass(tmp_path, web):
    evaluator = {"type": "python", "function": "app:reports"}
    run = replay(tmp_path, evaluator, 30, env={"DASHBOARD": web.names["url"]}, concurrency=1)
    assert web.state() == 0
    assert run.verdict != "pass"
    assert any(web.names["address"] in rule.explanation for rule in run.rules)


def test_a_write_on_import_stops_the_run(tmp_path):
    with pytest.raises(GoldtraceError, match=r"evaluator `it`.*`register` was not run"):
        replay(tmp_path, {"type": "python", "function": "app:logs"}, env={"REGISTER": 1})
