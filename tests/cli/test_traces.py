from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from goldtrace_cli.time_option import TimeOption
from tests.support.cli import invoke, invoke_json
from tests.support.server import local
from tests.support.spans import trace_id, trace_spans

MARKUP = "[bold]x[/bold] \x1b[2J"


@pytest.fixture(scope="module")
def filled_home(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    root, chat, tool = trace_spans(3)
    with local(home) as collector:
        collector.add(trace_spans(1, text=MARKUP, workflow=MARKUP) + trace_spans(2, error="boom"))
        collector.add([replace(root, parent_span_id=chat.span_id), chat, tool])
    return home


@pytest.fixture
def filled(filled_home, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_HOME", str(filled_home))


def ids(*options):
    return [trace["trace_id"] for trace in invoke_json("traces", "list", *options)]


def test_listing_stops_at_its_limit_and_says_so(filled):
    first = invoke("traces", "list", "--limit", 2)
    assert [line[:8] for line in first.stdout.splitlines()[1:]] == ["00000003", "00000002"]
    assert "There are more" in first.stderr
    assert " \n" not in first.stdout


def test_filters_reach_the_store(filled):
    assert ids("--errors", "--since", "2026/02/27 09:00", "--search", "Boom") == [trace_id(2)]


def test_show_prints_a_tree_and_users_text_stays_text(filled):
    shown = invoke("traces", "show", "00000001").stdout
    assert "├─ chat  480 ms  gpt-4o-mini, 100 → 20 tokens" in shown
    assert "└─ lookup" in shown
    assert "[bold]x[/bold]" in shown
    assert "\x1b" not in shown


def test_show_prints_spans_that_name_each_other_as_parents(filled):
    shown = invoke("traces", "show", trace_id(3)).stdout
    assert (shown.count("chat "), shown.count("lookup ")) == (1, 1)


def test_an_empty_home_says_what_to_do_and_an_unknown_id_is_an_error():
    assert "goldtrace serve" in invoke("traces", "list").stderr
    unknown = invoke("traces", "show", "abc")
    assert (unknown.exit_code, "No trace has the id abc" in unknown.stderr) == (2, True)


@pytest.mark.parametrize("text", ["2h", "120m", "2 Hours", " 120 min ago "])
def test_ages(text):
    moment = TimeOption().convert(text, None, None)
    age = datetime.now(UTC) - moment
    assert timedelta(hours=2) <= age < timedelta(hours=2, minutes=1)


@pytest.mark.parametrize("text", ["03/04/2026", "2 months", "9" * 30 + "d"])
def test_an_unclear_time_is_refused(text):
    result = invoke("traces", "list", "--since", text)
    assert (result.exit_code, "year first" in result.stderr) == (2, True)
