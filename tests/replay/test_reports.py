from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from goldtrace_cli.verdict import print_run
from goldtrace_replay.reports import write_reports
from goldtrace_replay.reports.comparison import side_by_side
from goldtrace_replay.reports.html import render_html
from goldtrace_replay.reports.junit import render_junit
from goldtrace_replay.reports.markdown import render_markdown
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import Recording, Retrieval
from goldtrace_schemas.wording import amount
from tests.support.runs import make_run

HOSTILE = "wrong <script>x()</script> <img src=x> a|b \\| `c` [l](u) **d** \x1b[2J\x00 [red]你好"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def named(self, *names):
        return [attributes for tag, attributes in self.tags if tag in names]


@pytest.fixture
def blocked(tmp_path):
    return make_run(tmp_path, ["fine", HOSTILE, "good"])


def test_the_html_is_self_contained_plots_both_arms_and_puts_the_worst_case_first(blocked):
    page = Page(render_html(blocked))
    assert page.named("script", "img", "link", "a") == []
    assert "<script>x()</script>" in page.text
    assert "BLOCK" in page.text
    assert page.named("details")[0]["id"] == "case-c1"
    assert len(page.named("svg")) == 2
    curves = {path["class"] for path in page.named("path")}
    assert {"curve baseline", "curve candidate"} <= curves


def test_the_verdict_says_which_rule_blocked_and_how_cases_failed(blocked, tmp_path):
    heading = Page(render_html(blocked).partition("</section>")[0]).text
    assert f"golden: {blocked.rules[0].explanation}" in heading
    assert f"In 1 case, {blocked.cases[0].reason}" in heading
    assert 'class="causes"' not in render_html(make_run(tmp_path, ["fine"]))


def test_an_excerpt_does_not_pass_its_counts_off_as_the_whole_run_s(blocked):
    blocked.rungs = {"recorded": 3}
    assert "Verified 3 of 3" in render_html(blocked)
    blocked.dataset_cases = blocked.dataset_cases[:1]
    blocked.draws = [each for each in blocked.draws if each.case_id == "c0"]
    text = Page(render_html(blocked)).text
    assert "Verified" not in text
    assert "in 1 of the 3 cases" in text


def test_a_failing_turn_is_shown_with_what_it_takes_to_judge_it(blocked):
    said = [("user", "How long is shipping?"), ("assistant", "Four days."), ("user", "Express?")]
    messages = [{"role": role, "content": content} for role, content in said]
    case = blocked.dataset_cases[1]
    case.input = {"session_id": "chat-1", "question": "Express?"}
    case.recorded = Recording(llm_calls=[{"messages": messages}])
    for attempt in blocked.draws:
        attempt.recording.output = "Ten days."
        attempt.recording.retrievals = [
            Retrieval(name="search", documents=[{"content": "One day."}])
        ]
    assert "| ` chat-1 · Express? ` | ` Ten days. ` |" in render_markdown(blocked)
    text = Page(render_html(blocked)).text
    assert all(part in text for part in ("Earlier, assistantFour days.", "RetrievedOne day."))
    blocked.cases[0].change = "same"
    assert "fails, as in the baseline" in render_markdown(blocked)


def test_users_text_stays_text_in_markdown(blocked):
    page = Page(MarkdownIt().enable("table").render(render_markdown(blocked)))
    assert page.named("script", "img", "a", "strong") == []
    assert "<script>x()</script> <img src=x> a|b" in page.text
    assert len(page.named("td")) == 6 * len(blocked.rules) + 5


def test_users_text_cannot_drive_the_terminal(blocked, capsys):
    blocked.dataset_cases[1].input = "\x1b[2J[red]x"
    print_run(blocked)
    printed = capsys.readouterr().out
    assert "\x1b" not in printed
    assert "[red]x" in printed


def test_junit_fails_the_blocking_rule_and_its_case(blocked):
    blocked.cases[0].reason = HOSTILE
    root = ElementTree.fromstring(render_junit(blocked))
    failed = [test.get("name") for test in root.iterfind(".//testcase[failure]")]
    assert failed == ["golden ≥ 90%", "c1"]
    assert [suite.get("failures") for suite in root] == ["1", "1"]


def test_junit_stays_green_when_the_gate_tolerates_a_failure(tmp_path):
    run = make_run(tmp_path, ["wrong", "a", "b"], gate={"golden": {"min": "50%"}})
    root = ElementTree.fromstring(render_junit(run))
    assert root.findall(".//failure") == root.findall(".//error") == []
    assert "c0" in [test.get("name") for test in root.iterfind(".//testcase[skipped]")]


def test_a_run_that_awaits_a_sign_off_reads_undecided_everywhere(tmp_path):
    (tmp_path / "signed.json").write_text('{"format": 1}')
    run = make_run(tmp_path, ["fine"], critical=True, sign_off="signed.json")
    assert "Goldtrace: UNDECIDED" in render_markdown(run)
    assert "<h1>UNDECIDED" in render_html(run)
    assert len(ElementTree.fromstring(render_junit(run)).findall(".//error")) == 1


def test_an_unwritable_path_is_explained(blocked, tmp_path):
    with pytest.raises(GoldtraceError, match="Cannot write the report"):
        write_reports(blocked, html=tmp_path / "app.py" / "report.html")


def test_a_diff_marks_only_the_words_that_differ():
    same, changed = side_by_side("one\nthe old word", "one\nthe new word")
    assert not same.changed
    assert changed.left == [("the ", False), ("old", True), (" word", False)]
    assert changed.right == [("the ", False), ("new", True), (" word", False)]


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (0.85, "rate", "85%"),
        (0.9996, "rate", "99.9%"),
        (0.0000123456, "usd", "$0.0000123"),
        (0.9999, "usd", "$1.00"),
        (None, "usd", "–"),
        (2500, "ms", "2.50 s"),
    ],
)
def test_amounts(value, unit, text):
    assert amount(value, unit) == text
