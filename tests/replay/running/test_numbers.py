"""Numbers and pairwise judges through a whole replay. The judge is a scripted stand-in."""

import json

import pytest

from goldtrace_replay.comparing.run_diff import RunDiff
from goldtrace_replay.progress import Progress
from goldtrace_replay.reports.html import render_html
from goldtrace_replay.reports.junit import render_junit
from goldtrace_replay.reports.markdown import render_markdown
from goldtrace_replay.running.freeze import freeze
from goldtrace_replay.running.rescore import rescore
from goldtrace_replay.runs.run_store import load_run
from goldtrace_replay.suite import load_suite
from goldtrace_schemas.errors import GoldtraceError
from tests.evaluators.scoring import verdict
from tests.replay.project import Project, rule
from tests.support.cli import invoke
from tests.support.model_server import ModelServer

APP = """
    def good(number):
        return f"good {number}"

    def bad(number):
        return f"bad {number}"
"""
CASES = [{"id": f"c{n}", "input": n, "recorded": {"output": f"good {n}"}} for n in range(10)]
CHECKS = """
    class Length:
        def __init__(self, unit):
            self.unit = unit

        def __call__(self, output):
            return len(output) / self.unit
"""
LENGTH = {"length": {"type": "python", "function": "checks:Length", "options": {"unit": 8}}}


def shown(request):
    return json.loads(request["messages"][1]["content"])


def prefers_the_good(request):
    return verdict("A" if "good" in shown(request)["output_a"] else "B")


def project_of(folder, evaluators, **suite):
    keys = {"candidate": "app:bad", "repeats": 1} | suite
    project = Project(folder, APP, CASES, evaluators=evaluators, **keys)
    project.write("checks.py", CHECKS)
    return project


def pairwise(judge):
    return {"better": {"type": "pairwise", "model": "judge", "base_url": judge.base_url}}


def freeze_the_good(project):
    return freeze(load_suite(project.suite, {"candidate": "app:good"}), project.folder / "b.json")


def test_a_number_is_frozen_stored_gated_and_reported(tmp_path):
    project = project_of(tmp_path, LENGTH, baseline="b.json")
    assert freeze_the_good(project).means == {"length": 0.75}
    run = load_run(project.replay().id)
    found = rule(run, "length")
    assert (found.verdict, found.candidate, found.baseline) == ("block", 0.625, 0.75)
    for report in (render_html(run), render_markdown(run), render_junit(run)):
        assert "is 0.625, against 0.75 for the baseline" in report
        assert "length: 0.625, against 0.75" in report

    def under(limit):
        suite = load_suite(project.suite, {"gate": {"length": limit}})
        return rule(rescore(run, suite, Progress()).after, "length")

    assert under({"max_mean_drop": 0.2}).verdict == "pass"
    assert not under({"min": "50%"}).checked  # Every attempt "passes", which shows nothing.


def test_a_judge_on_a_scale_gives_a_number(tmp_path):
    with ModelServer(lambda r: verdict(5 if "good" in shown(r)["output"] else "2")) as judge:
        keys = {"type": "judge", "rubric": "Is good", "model": "m", "base_url": judge.base_url}
        evaluators = {"mean": keys | {"scale": 5}, "each": keys | {"scale": 5, "threshold": 3}}
        run = project_of(tmp_path, evaluators).replay()
    found = [rule(run, name) for name in evaluators]
    assert [(r.verdict, r.candidate, r.baseline) for r in found] == [
        ("block", 2, 5),
        ("block", 0, 1),
    ]
    schema = judge.requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["verdict"]["enum"] == list("12345")


@pytest.mark.parametrize("baseline", ["recorded", "b.json", "app:good"])
def test_a_pairwise_judge_blocks_the_worse_version_without_knowing_which_it_is(tmp_path, baseline):
    with ModelServer(prefers_the_good) as judge:
        project = project_of(tmp_path, pairwise(judge), baseline=baseline)
        if baseline == "b.json":
            freeze_the_good(project)
        run = project.replay()
    found = rule(run, "better")
    assert (found.verdict, found.candidate, found.baseline) == ("block", 0, 0.5)
    orders = [(each["output_a"], each["output_b"]) for each in map(shown, judge.requests)]
    pairs = [(f"good {n}", f"bad {n}") for n in range(10)]
    assert sorted(orders) == sorted(pairs + [pair[::-1] for pair in pairs])
    sent = json.dumps(judge.requests).lower()
    assert "candidate" not in sent
    assert "baseline" not in sent


@pytest.mark.parametrize("always", ["a", "b"])
def test_a_judge_that_always_prefers_one_place_gives_a_tie(tmp_path, always):
    with ModelServer(lambda _: verdict(always)) as judge:
        run = project_of(tmp_path, pairwise(judge)).replay()
    assert len(judge.requests) == 20
    assert {attempt.scores["better"].value for attempt in run.draws} == {0.5}
    assert rule(run, "better").verdict == "pass"


def test_equal_outputs_tie_with_no_call(tmp_path):
    with ModelServer(prefers_the_good) as judge:
        run = project_of(tmp_path, pairwise(judge), candidate="app:good").replay()
    assert (rule(run, "better").candidate, judge.requests) == (0.5, [])


def test_a_verdict_in_one_order_only_is_no_score(tmp_path):
    def script(request):
        return verdict("a") if request["messages"][1]["content"].count('_a": "bad') else "Hm."

    with ModelServer(script) as judge:
        run = project_of(tmp_path, pairwise(judge)).replay()
    assert run.undecided


def test_a_pairwise_judge_can_be_added_to_a_frozen_baseline_and_to_a_stored_run(tmp_path):
    project = project_of(tmp_path, LENGTH, baseline="b.json")
    freeze_the_good(project)
    before = project.replay()
    with ModelServer(prefers_the_good) as judge:
        evaluators = LENGTH | pairwise(judge)
        after = rescore(before, load_suite(project.suite, {"evaluators": evaluators}), Progress())
        run = project.replay(evaluators=evaluators)
    assert rule(after.after, "better").candidate == rule(run, "better").candidate == 0
    assert "baseline" not in [each.name for each in run.rules]


def test_a_pairwise_judge_needs_a_baseline(tmp_path):
    project = project_of(tmp_path, {"it": {"type": "pairwise", "model": "m"}}, baseline="none")
    with pytest.raises(GoldtraceError, match=r"evaluators\.it compares with a baseline"):
        project.replay()


def test_a_diff_of_two_runs_lists_the_numbers_that_moved(tmp_path):
    project = project_of(tmp_path, LENGTH)
    diff = RunDiff(project.replay(candidate="app:good"), project.replay())
    assert [move.summary for move in diff.groups["lower"]] == ["length 0.75 → 0.625"] * 10
    assert ("Mean length", "0.75", "0.625") in diff.measures()
    assert len(RunDiff(diff.after, diff.before).groups["higher"]) == 10


def test_compare_takes_the_higher_mean_as_the_best(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ModelServer(prefers_the_good) as judge:
        project_of(tmp_path, pairwise(judge), baseline="app:bad")
        names = ["--candidate", "app:bad", "--candidate", "app:good"]
        said = " ".join(invoke("compare", *names, "--prefer", "best").stdout.split())
    assert "app:good has a higher mean `better` than app:bad, by 0.5." in said
    assert "Recommended: app:good" in said
