import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from textwrap import dedent

import pytest

from goldtrace_schemas.errors import GoldtraceError
from tests.evaluators.scoring import run, scorer_of


@pytest.fixture
def load(tmp_path):
    """Each call writes a `my_checks` module in a new folder, as separate suites would."""
    numbers = count()

    def load(source, **settings):
        folder = tmp_path / str(next(numbers))
        folder.mkdir()
        (folder / "my_checks.py").write_text(dedent(source))
        settings = {"type": "python", "function": "my_checks:check"} | settings
        return scorer_of({"it": settings, "after": {"type": "equals"}}, folder)

    return load


@pytest.mark.parametrize(
    ("body", "status", "reason"),
    [
        ("return True", "pass", None),
        ("return False, 'too rude'", "fail", "too rude"),
        ("return 0.5", "pass", "0.5"),
        ("return 0.4, 'thin'", "fail", "thin"),
        ("return None", "skipped", "None"),
        ("assert output == 'y', 'not y'", "fail", "not y"),
        ("assert output == 'y'", "fail", "assert output == 'y'"),
        ("return 1 / 0", "unscored", "ZeroDivisionError"),
        ("raise SystemExit(1)", "unscored", "raised"),
        ("return 'yes'", "unscored", "must return"),
        ("return float('nan')", "unscored", "must return"),
        ("import numpy; return numpy.float32(1) > 0", "pass", None),
    ],
)
@pytest.mark.parametrize("keyword", ["def", "async def"])
def test_what_a_function_may_do(load, keyword, body, status, reason):
    result = run(load(f"{keyword} check(output):\n    {body}\n", threshold=0.5), "x")["it"]
    assert result.status == status
    assert result.reason == reason or reason in result.reason


def test_a_number_with_no_threshold_is_kept(load):
    result = run(load("def check(): return -2.5, 'why'"), "x")["it"]
    assert (result.value, result.reason) == (-2.5, "why")


CLASS = """
    class check:
        def __init__(self, most):
            self.most = most

        def __call__(self, output):
            return len(output) <= self.most
"""


def test_a_class_is_built_from_its_options(load):
    short, long = load(CLASS, options={"most": 1}), load(CLASS, options={"most": 2})
    assert [run(each, "xy")["it"].status for each in (short, long)] == ["fail", "pass"]
    assert short.info["it"].version != long.info["it"].version


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (CLASS, {"mots": 1}, "could not be built from its `options`.*mots"),
        ("class check: pass", {}, "needs a method such as `def __call__"),
        ("def check(output): pass", {"most": 1}, "is no class"),
    ],
)
def test_a_class_that_cannot_be_used_stops_the_suite(load, source, options, message):
    with pytest.raises(GoldtraceError, match=message):
        load(source, options=options)


def test_arguments_are_given_by_name_as_copies(load):
    scorer = load("""
        def check(trace, expected, *, case, output, input, other=1):
            output.clear()
            return (input, expected, case.tags, trace.latency_ms) == ("q", [1], ["t"], 5)
    """)
    scores = run(scorer, [1], {"latency_ms": 5}, input="q", expected=[1], tags=["t"])
    assert [score.status for score in scores.values()] == ["pass", "pass"]
    assert scorer.info["it"].needs_expected
    assert run(scorer, [1])["it"].status == "skipped"


def test_async_functions_share_one_loop_and_run_together(load):
    scorer = load("""
        import asyncio
        barrier = asyncio.Barrier(4)
        async def check():
            await asyncio.wait_for(barrier.wait(), 60)
            return True
    """)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: run(scorer, "x")["it"].status, range(4))) == {"pass"}


def test_a_stuck_function_is_unscored(load):
    scorer = load("import threading\ndef check(): threading.Event().wait()", timeout=0.05)
    assert "did not return" in run(scorer, "x")["it"].reason


def test_the_version_follows_what_the_function_uses_and_nothing_else(load):
    def version(prompt="a", limit=1, helper="len", declared="", **settings):
        source = f"""
            PROMPT = {prompt!r}
            LIMIT = {limit}
            def size(text): return {helper}(text)
            def check(output): return size(output) < LIMIT
            {declared}
        """
        return load(source, **settings).info["it"].version

    assert version() == version(prompt="b")
    assert len({version(), version(limit=2), version(helper="hash"), version(threshold=1)}) == 4
    assert version(version=1) == version(version=1, limit=2) != version(version=2)
    assert version(version=3) == version(declared="check.version = 3", limit=2)


def test_the_version_follows_imports_within_the_project(tmp_path):
    versions = set()
    for limit in (1, 2):
        package = tmp_path / str(limit) / "my_package"
        package.mkdir(parents=True)
        (package / "__init__.py").write_text("from .rules import check")
        (package / "limits.py").write_text(f"MOST = {limit}")
        (package / "rules.py").write_text(
            "from . import limits\ndef check(output): return output < limits.MOST"
        )
        scorer = scorer_of("it: {type: python, function: 'my_package:check'}", package.parent)
        assert run(scorer, 1)["it"].status == ("pass" if limit == 2 else "fail")
        versions.add(scorer.info["it"].version)
    assert len(versions) == 2


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def check(answer): ...", "takes `answer`.*input, output, expected, case, trace"),
        ("def other(): ...", "defines no check"),
        ("check = 3", "must be a function"),
        ("def check(:", "SyntaxError"),
        ("import not_installed_anywhere", "cannot import my_checks"),
    ],
)
def test_a_function_that_cannot_be_used_stops_the_suite(load, source, message):
    with pytest.raises(GoldtraceError, match=f"evaluator `it`: .*{message}"):
        load(source)


def test_an_evaluator_that_imports_the_app_adds_nothing_to_its_traces(tmp_path):
    (tmp_path / "traced_app.py").write_text(
        "import goldtrace\n"
        "@goldtrace.workflow\ndef app(text): return True\n"
        "def check(output): return app(output)\n"
        "async def later(output): return app(output)\n"
    )
    code = f"""
        from goldtrace._capture import capture_locally
        from tests.evaluators.scoring import *
        spans = []
        capture_locally(spans.append)
        names = "check", "later"
        settings = {{n: {{"type": "python", "function": "traced_app:" + n}} for n in names}}
        scores = run(scorer_of(settings, Path({str(tmp_path)!r})), "x")
        import traced_app
        traced_app.app("x")
        print(len(spans), *(score.status for score in scores.values()))
    """
    command = [sys.executable, "-c", dedent(code)]
    said = subprocess.check_output(command, cwd=Path(__file__).parents[2], text=True)
    assert said == "1 pass pass\n"
