import json
from contextlib import nullcontext
from datetime import UTC, datetime

import pytest

from goldtrace.models import Document, LlmCall, Message, Retrieval, Trace
from goldtrace_cli.next_steps import after_new_version
from goldtrace_cli.review_flow import ReviewFlow
from goldtrace_cli.review_screen import print_offer
from goldtrace_schemas.api.reviews import Offer
from tests.curation.spans import workflow_spans
from tests.support.cli import invoke, invoke_json
from tests.support.server import local
from tests.web.chats import assistant, called, turn_spans, user


@pytest.fixture
def trace_ids(home, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_REVIEWER", "first")
    traces = [
        workflow_spans("Reset [bold]my\x1b[2J password", error="KeyError: 'label'"),
        workflow_spans("I want a quote", {"label": "Cold", "score": 7, "zip": "1"}, feedback=0),
        workflow_spans("请问怎么开发票？", "Here is how"),
    ]
    with local(home) as collector:
        collector.add([span for spans in traces for span in spans])
        # Opening the home anew for each command is most of these tests' time.
        monkeypatch.setattr("goldtrace.client._open_home", lambda: nullcontext(collector.http))
        yield [spans[0].trace_id for spans in traces]


def test_from_review_to_export_and_back(trace_ids, tmp_path):
    failed, quote, invoice = trace_ids
    assert invoke("review", "approve", quote[:12], invoice, "--tag", "x").stdout == "2 approved\n"
    promoted = invoke("dataset", "promote", "leads")
    assert "leads@1: 2 cases" in promoted.stdout
    assert "Next: goldtrace init" in promoted.stderr
    shown = invoke("dataset", "show", "leads").stdout
    assert "approved by first" in shown
    assert "Reset [bold]my\ufffd[2J password" in shown.split("Kind it lacks")[1]

    invoke("review", "correct", failed, "--expected", '{"label": "Support"}', "--critical")
    disputed = invoke("review", "reject", quote, "--reviewer", "second", "--note", "Too cold")
    assert "second rejected; Too cold" in disputed.stderr
    assert "reviewers disagree" in invoke("dataset", "promote", "leads").stderr
    (added,) = invoke_json("dataset", "diff", "leads@1", "leads@2")["changes"]
    assert (added["after"]["expected"], added["after"]["critical"]) == ({"label": "Support"}, True)

    assert invoke("dataset", "export", "leads", "-o", tmp_path / "absent/leads").exit_code == 2
    invoke("dataset", "export", "leads", "-o", tmp_path / "leads.jsonl")
    assert not invoke_json("dataset", "import", "leads", tmp_path / "leads.jsonl")["created"]
    invoke("dataset", "edit", "leads", added["id"], "--not-critical")
    assert "critical after:  false" in invoke("dataset", "diff", "leads").stdout
    assert "(1 removed)" in invoke("dataset", "remove", "leads", added["id"]).stdout
    assert [each["version"] for each in invoke_json("dataset", "list", "leads")] == [4, 3, 2, 1]


@pytest.fixture
def turn_ids(home, monkeypatch):
    monkeypatch.setenv("GOLDTRACE_REVIEWER", "first")
    said = [user("Refund me"), *called("send_refund", {"amount": 4150}, "ok"), assistant("Done")]
    traces = turn_spans([*said, user("Thanks"), assistant("Bye")], "chat")
    with local(home) as collector:
        collector.add([span for spans in traces for span in spans])
        monkeypatch.setattr("goldtrace.client._open_home", lambda: nullcontext(collector.http))
        yield [spans[0].trace_id for spans in traces]


def test_a_conversation_is_corrected_approved_previewed_and_promoted(turn_ids):
    right = [{"name": "send_refund", "arguments": {"amount": 41.5}}]
    invoke("review", "correct", turn_ids[0], "--expected-actions", json.dumps(right), "--tag", "a")
    assert (
        invoke("review", "approve", "--conversation", "chat").stdout == "1 corrected, 1 approved\n"
    )
    [marked] = invoke_json("review", "mark", turn_ids[0], "--tag", "b", "--critical")
    assert (marked["status"], marked["tags"], marked["critical"]) == ("corrected", ["a", "b"], True)
    [marked] = invoke_json("review", "mark", turn_ids[0], "--untag", "a", "--not-critical")
    assert (marked["tags"], marked["critical"]) == (["b"], False)

    shown = invoke("dataset", "promote", "d", "--conversation", "chat", "--dry-run").stdout
    assert "2 to add, 0 to change" in shown and "Refund me" in shown
    assert invoke_json("dataset", "list") == []
    invoke("dataset", "promote", "d")
    cases = [item["case"] for item in invoke_json("dataset", "show", "d")["items"]]
    [case] = [each for each in cases if each["expected_actions"] == right]
    invoke("dataset", "edit", "d@1", case["id"], "--expected-actions", "[]")
    late = invoke("dataset", "edit", "d@1", case["id"], "--expected-actions", json.dumps(right))
    assert "has changed this case (expected_actions)" in late.stderr


def test_actions_are_corrected_key_by_key(turn_ids, monkeypatch):
    invoke("review", "approve", turn_ids[1])
    keys, answers = iter("wcq"), iter(["c", "41.5", "", ""])
    monkeypatch.setattr("click.getchar", lambda: next(keys))
    monkeypatch.setattr("click.prompt", lambda *_, **__: next(answers))
    ReviewFlow("first", workflow=None, repeats=True).run()
    [corrected] = invoke_json("review", "list", "--status", "corrected")
    [action] = corrected["reviews"][0]["expected_actions"]
    assert action == {"name": "send_refund", "arguments": {"amount": 41.5}}


def test_import_maps_columns_and_says_what_it_could_not_place(tmp_path):
    (tmp_path / "qa.jsonl").write_text('{"q": "Hi", "a": "Hello", "source": "mail"}')
    columns = ["--column", "input=q", "--column", "expected=a"]
    assert "source" in invoke("dataset", "import", "qa", tmp_path / "qa.jsonl", *columns).stderr
    assert json.loads(invoke("dataset", "export", "qa@1").stdout)["expected"] == "Hello"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["review", "correct", "abc", "--expected", "{label: x}"], "not valid JSON"),
        (["review", "correct", "abc", "--expected", '"label": "x"}'], "not valid JSON"),
        (["review", "correct", "abc", "--expected-actions", "refund"], "[] for no writes"),
        (["review", "mark", "abc"], "Give --tag"),
        (["dataset", "promote", "a/b"], "does not name a dataset"),
        (["dataset", "import", "a", "missing.jsonl"], "No such file"),
        (["dataset", "import", "a", "b.jsonl", "--column", "input"], "FIELD=HEADER"),
    ],
)
def test_bad_usage_is_explained(arguments, message):
    result = invoke(*arguments)
    assert (result.exit_code, message in result.stderr) == (2, True), result.output


def test_one_key_for_each_action(trace_ids, monkeypatch, capsys):
    failed, quote, invoice = trace_ids
    keys = iter("aur" + "t!c" + "sua" + "q")
    answers = iter(["sales, vi", "Warm", "", "007"])
    monkeypatch.setattr("click.getchar", lambda: next(keys))
    monkeypatch.setattr("click.prompt", lambda *_, **__: next(answers))
    ReviewFlow("first", workflow=None, repeats=False).run()
    screen = capsys.readouterr().out
    assert "It failed: KeyError" in screen
    assert "\x1b[2J" not in screen
    listed = {each["trace_id"]: each for each in invoke_json("review", "list")}
    assert [listed[each]["status"] for each in (failed, invoice)] == ["rejected", "approved"]
    (correction,) = listed[quote]["reviews"]
    assert correction["expected"] == {"label": "Warm", "score": 7, "zip": "007"}
    assert (correction["tags"], correction["critical"]) == (["sales", "vi"], True)
    assert invoke_json("review", "next") is None


def test_a_follow_up_is_shown_with_its_earlier_turns_and_what_was_retrieved(capsys):
    said = [("system", "Help."), ("user", "Shipping?"), ("assistant", "$15."), ("user", "Express?")]
    messages = [Message(role=role, content=content) for role, content in said]
    page = Document(content="Standard shipping takes four days. " * 5 + "Express costs $40.")
    trace = Trace(
        input="Express?",
        conversation="chat-2",
        llm_calls=[LlmCall(messages=messages)],
        retrievals=[Retrieval(name="search", documents=[page])],
    )
    print_offer(Offer(trace=trace, cause="new_kind", reason="New.", leased_until=datetime.now(UTC)))
    screen = capsys.readouterr().out
    assert "Earlier turns\n  user: Shipping?\n  assistant: $15.\nInput\n" in screen
    assert "$40." in screen.partition("Retrieved")[2]


@pytest.mark.parametrize(
    ("dataset", "advice"),
    [
        (None, "goldtrace init"),
        ("cases.jsonl", "export leads -o cases.jsonl`, then run `goldtrace baseline freeze`"),
        ("cases.csv", "export leads --format csv -o cases.csv`"),
        ("cases.yaml", None),
        ("leads@1", "Change that to leads@2"),
        ("leads", None),
        ("other@1", None),
    ],
)
def test_a_suite_that_would_miss_a_new_version_is_pointed_out(
    dataset, advice, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for suffix in ("jsonl", "csv", "yaml"):
        (tmp_path / f"cases.{suffix}").touch()
    if dataset:
        (tmp_path / "goldtrace.yaml").write_text(f"dataset: {dataset}\nbaseline: main.json")
    said = after_new_version("leads", 2)
    assert advice in said if advice else said is None
