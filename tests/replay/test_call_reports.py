"""Every format shows the approved and the new calls, with the first difference marked."""

import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from goldtrace_cli.verdict import print_run
from goldtrace_replay.reports.calls import as_line, call_rows
from goldtrace_replay.reports.comparison import side_by_side
from goldtrace_replay.reports.html import render_html
from goldtrace_replay.reports.junit import render_junit
from goldtrace_replay.reports.markdown import render_markdown
from goldtrace_replay.reports.wording import facts
from goldtrace_replay.runs.run_store import run_to_json
from goldtrace_schemas.score import CallPair
from tests.replay.running.test_actions import approved, project_of
from tests.replay.test_reports import HOSTILE, Page


@pytest.fixture(scope="module")
def wrong_refund(tmp_path_factory):
    folder = tmp_path_factory.mktemp("refunds")
    cases = [approved(0, note=HOSTILE), approved(1)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GOLDTRACE_HOME", str(folder / "home"))
        return project_of(folder, cases, baseline="recorded", candidate="app:x100").replay()


def test_the_terminal(wrong_refund, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    print_run(wrong_refund)
    lines = capsys.readouterr().out.splitlines()
    assert any("»41.5«" in line and "»4150.0«" in line for line in lines)
    assert any(line.split() == "refund.amount 0% of 4 100% of 2".split() for line in lines)  # noqa: SIM905
    assert not any("\x1b" in line for line in lines)


def test_html_and_markdown(wrong_refund):
    html = render_html(wrong_refund)
    markdown = MarkdownIt("commonmark").enable("table").render(render_markdown(wrong_refund))
    assert "<mark>41.5</mark>" in html
    assert "<mark>4150.0</mark>" in html
    assert "<strong><code>4150.0</code></strong>" in markdown
    for page in map(Page, (html, markdown)):
        assert page.named("script", "img", "a") == []
        assert "refund.amount" in page.text


def test_junit_and_json(wrong_refund):
    root = ElementTree.fromstring(render_junit(wrong_refund))
    assert "»4150.0«" in root.find("testsuite[@name='goldtrace.cases']/testcase/failure").text
    assert (
        "refund.amount as approved: 0% of 4; baseline 100% of 2" in root[0].find("system-out").text
    )
    printed = json.loads(json.dumps(run_to_json(wrong_refund, full=False)))
    [call] = printed["cases"][0]["calls"]
    assert (call["approved"]["amount"], call["actual"]["amount"]) == (41.5, 4150)
    assert call["first_difference"] == ["amount"]


def test_the_share_that_was_verified_is_given_by_rung(wrong_refund):
    run = wrong_refund.model_copy(update={"rungs": {"shared": 1, "recording": 5}}, deep=True)
    ours = [attempt for attempt in run.draws if attempt.arm == "candidate" and not attempt.rerun]
    ours[0].status = "diverged"
    for call in (call for attempt in ours for call in attempt.recording.tool_calls):
        call.answered_from = "recording"
    ours[1].recording.tool_calls[0].answered_from = "shared"
    assert (
        "Verified 3 of 4 attempts (75%), by the lowest rung that each needed: 2 recorded, 1 shared."
    ) in facts(run)
    assert "Tool calls answered: 5 recorded, 1 shared." in facts(run)


def test_a_long_call_is_cut_around_its_difference():
    approved = {"a": "x" * 500, "b": [{"c": 1}], "d": "y" * 500}
    pair = CallPair(
        tool="t",
        status="differs",
        approved=approved,
        actual=approved | {"b": [{}]},
        first_difference=["b", 0, "c"],
    )
    [row] = call_rows([CallPair(tool="fine"), pair], 90, 1)
    assert '{"c": »1«}' in as_line(row.approved)
    assert "{»(no c)«}" in as_line(row.new)
    assert len(as_line(row.new)) < 100


@pytest.mark.parametrize(("length", "places"), [(250, [120]), (3_000, [9]), (900, [3, 450, 890])])
def test_only_the_words_that_differ_are_marked_in_a_long_paragraph(length, places):
    words = [f"word{n % 170}" if n % 5 else "the" for n in range(length)]
    changed = ["other" if n in places else word for n, word in enumerate(words)]
    [row] = side_by_side(" ".join(words), " ".join(changed))
    assert [text for text, marked in row.left if marked] == [words[n] for n in places]
    assert [text for text, marked in row.right if marked] == ["other"] * len(places)
