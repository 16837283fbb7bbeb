import subprocess
import sys
from dataclasses import asdict, replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldtrace_schemas.trace import Document, Feedback, RolloutMark, Trace
from goldtrace_traces.reading import preview, read_trace, summarize
from tests.traces.captures import assert_agree
from tests.traces.spans import chain, chat, marked, says, span, user


def feedback(number, score):
    attributes = {"goldtrace.feedback.score": score, "goldtrace.feedback.comment": "why"}
    return span(
        number, None, attributes, at=(number, number), kind="log", name="goldtrace.feedback"
    )


def test_goldtraces_own_spans():
    labels = {
        "goldtrace.version": "v2",
        "user.id": "u1",
        "gen_ai.conversation.id": "c1",
        "goldtrace.rollout.name": "lead",
        "goldtrace.rollout.arm": "candidate",
        "goldtrace.rollout.share": 0.05,
    }
    root = span(1, None, marked("workflow", {"n": 2**70}, "42") | labels, name="qualify")
    root.attributes["goldtrace.tags"] = ("vip", "eu")
    write = {"goldtrace.writes": True, "goldtrace.answered_from": "stub"}
    failure = marked("tool", {}, None) | {"error.type": "KeyError"}
    spans = [
        root,
        span(2, 1, marked("tool", {"label": "hot"}, "[1]") | write, name="update"),
        span(3, 1, failure, status="error", status_message="'x'"),
        feedback(9, 0.0),
        feedback(8, 1),
    ]
    trace, summary = read_trace(spans), summarize(spans)
    assert (trace.workflow, trace.input, trace.output) == ("qualify", {"n": 2**70}, "42")
    assert (trace.version, trace.user, trace.conversation) == ("v2", "u1", "c1")
    assert (trace.error, trace.latency_ms, trace.cost_usd, trace.replayable) == (
        None,
        1000,
        0,
        True,
    )
    assert trace.tags == ["vip", "eu"]
    assert trace.rollout == RolloutMark(name="lead", arm="candidate", share=0.05, finished=True)
    assert trace.feedback == [Feedback(score=1, comment="why"), Feedback(score=0, comment="why")]
    update, failed = trace.tool_calls
    assert (update.arguments, update.result) == ({"label": "hot"}, "[1]")
    assert (update.writes, update.answered_from, update.latency_ms) == (True, "stub", 5)
    assert (failed.error, failed.error_type) == ("'x'", "KeyError")
    assert (summary.feedback_score, summary.rollout_arm) == (0, "candidate")
    assert_agree(asdict(summary), trace.model_dump(mode="json"))


def test_a_workflow_that_returns_none_is_not_given_its_models_answer():
    spans = [span(1, None, marked("workflow", None, None)), span(2, 1, chat(reply=says("hi")))]
    trace = read_trace(spans)
    assert (trace.input, trace.output, trace.replayable) == (None, None, True)


@pytest.mark.parametrize(
    ("result", "document"),
    [
        (["text"], Document(content="text")),
        ("text", Document(content="text")),
        ([{"id": 7, "text": "text", "score": 1}], Document(id="7", content="text", score=1)),
        (
            [[{"id": None, "page_content": "text", "metadata": {"id": "a"}}, 0.5]],
            Document(id="a", content="text", score=0.5),
        ),
        ({"documents": [{"title": "T"}]}, Document(content='{"title":"T"}')),
    ],
)
def test_documents_from_what_a_retriever_returned(result, document):
    (retrieval,) = read_trace([span(1, None, marked("retriever", {}, result))]).retrievals
    assert (retrieval.result, retrieval.documents) == (result, [document])


@pytest.mark.parametrize(
    ("number", "problem", "replayable"),
    [(1, "input: a Socket", False), (1, "output: a Socket", True), (2, "output: a Socket", False)],
)
def test_only_what_replay_feeds_on_must_be_whole(number, problem, replayable):
    spans = [span(1, None, marked("workflow", 1, 2)), span(2, 1, marked("tool", {}, 3))]
    spans[number - 1].attributes["goldtrace.capture_problem"] = problem
    trace = read_trace(spans)
    assert trace.replayable == replayable
    assert replayable or problem in trace.not_replayable_reason


def test_a_workflow_inside_the_apps_own_spans_is_the_root():
    inner = span(2, 1, marked("workflow", "in", "out"), name="qualify")
    trace = read_trace([span(1, name="POST /leads", kind="server"), inner])
    assert (trace.workflow, trace.input, trace.latency_ms) == ("qualify", "in", 5)
    assert len(trace.spans) == 2


def test_a_silent_root_takes_the_first_input_and_the_last_output():
    spans = [
        span(1, name="POST /leads"),
        span(2, 1, chat(messages=[{"role": "system", "content": "Be brief"}, user("first")])),
        span(3, 1, {"openinference.span.kind": "TOOL", "input.value": "x"}, at=(30, 999)),
        span(4, 3, chat(reply=says("said inside a tool")), at=(31, 998)),
        span(5, 1, chat(messages=[user("second")], reply=says("last"))),
    ]
    trace = read_trace(spans)
    assert (trace.input, trace.output) == ("first", "last")


def test_a_silent_root_fails_with_its_last_call_but_not_with_one_it_recovered_from():
    failed = span(3, 1, chat(None), status="error", status_message="500")
    assert read_trace([span(1), span(2, 1, chat(reply=says("early"))), failed]).error == "500"
    recovered = read_trace([span(1), failed, span(4, 1, chat(reply=says("late")))])
    assert (recovered.error, recovered.output) == (None, "late")


def test_a_lone_model_call_with_a_conversation():
    history = [user("a"), says("b"), user("c")]
    spans = [span(1, None, chat(messages=history, reply=says("d")))]
    assert (read_trace(spans).input, read_trace(spans).output) == (history, "d")
    assert summarize(spans).input_preview == preview({"messages": history}) == "c"
    assert preview({"messages": [["system", "a"], ["human", "c"]]}) == "c"


def test_orphans_are_kept_and_marked():
    trace = read_trace([span(2, 1, chat(messages=[user("hi")])), span(3, 1, chat())])
    assert (trace.complete, trace.replayable, len(trace.spans)) == (False, False, 2)
    assert (trace.input, trace.latency_ms, trace.usage.input_tokens) == ("hi", 15, 200)
    assert "not arrived" in trace.not_replayable_reason
    assert not read_trace([span(1, None, chain()), span(3, 2)]).complete


def test_a_run_whose_caller_reports_elsewhere_can_be_replayed():
    trace = read_trace([span(2, 1, chain()), span(3, 2, chat())])
    assert (trace.complete, trace.replayable, trace.input) == (False, True, "question")


def test_feedback_that_comes_before_its_trace():
    summary = summarize([feedback(1, 1)])
    assert (summary.span_count, summary.complete, summary.feedback_score) == (0, False, 1)
    assert not read_trace([feedback(1, 1)]).replayable


def test_two_versions_of_a_span_give_one_answer():
    one, other = span(1, None, chain("a")), span(1, None, chain("b"))
    assert read_trace([one, other]) == read_trace([other, one])


def test_an_error_without_a_message_is_found_in_its_event():
    raised = {"exception.type": "KeyError", "exception.message": "no key"}
    failed = span(1, status="error")
    assert read_trace([failed]).error
    failed.events = [{"name": "exception", "time_ns": 0, "attributes": raised}]
    assert read_trace([failed]).error == "no key"


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ('{"a": NaN, "b": "\\ud83d"}', {"a": "NaN", "b": "\ufffd"}),
        ("[" * 150 + "]" * 150,) * 2,
        ("[" * 100_000,) * 2,
    ],
    ids=["nan", "deep", "very deep"],
)
def test_awkward_json_text_gives_a_trace_that_can_be_written(text, value):
    written = read_trace([span(1, None, chain(text))]).model_dump_json()
    assert Trace.model_validate_json(written).input == value


def test_json_cut_short_by_the_sdks_limit_is_not_replayable():
    cut = chain('{"lead": "We need fif') | {"input.mime_type": "application/json"}
    reason = read_trace([span(1, None, cut)]).not_replayable_reason
    assert "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT" in reason


KINDS = [{}, chain(), chat(), chat(None), {"gen_ai.tool.name": "t"}, marked("workflow", 1, 2)]


@given(
    st.lists(
        st.tuples(st.integers(0, 8), st.sampled_from(KINDS), st.integers(0, 3), st.text("ab")),
        min_size=1,
        max_size=8,
    ),
    st.randoms(),
)
def test_any_tree_or_cycle_reads_the_same_in_any_order(shapes, chance):
    spans = [
        span(number, parent, attributes, at=(start, 2), scope=scope)
        for number, (parent, attributes, start, scope) in enumerate(shapes, 1)
    ]
    trace = read_trace(spans)
    again = [replace(each) for each in spans * 2]
    chance.shuffle(again)
    assert read_trace(again) == trace
    assert len(trace.spans) == len(spans)
    assert_agree(asdict(summarize(again)), trace.model_dump(mode="json"))


@pytest.mark.parametrize("top", [None, 50_000], ids=["chain", "cycle"])
def test_fifty_thousand_spans_deep(top):
    spans = [span(1, top), *(span(number, number - 1) for number in range(2, 50_000))]
    trace = read_trace([*spans, span(50_000, 49_999, chat(messages=[user("hi")]))])
    assert (trace.input, trace.usage.input_tokens, trace.complete) == ("hi", 100, top is None)


def test_reading_loads_neither_protobuf_nor_prices_until_a_model_is_called():
    program = (
        "import sys; from goldtrace_traces.reading import read_trace;"
        "from goldtrace_schemas.span import Span; read_trace([Span('a' * 32, 'b' * 16)]);"
        "print([name for name in ('google.protobuf', 'genai_prices') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


def test_a_trace_from_a_newer_sdk_is_read_but_not_replayed():
    attributes = {"goldtrace.kind": "workflow", "goldtrace.input": "1", "goldtrace.format": 2}
    trace = read_trace([span(1, None, attributes)])
    assert (trace.input, trace.replayable) == (1, False)
    assert "Upgrade Goldtrace" in trace.not_replayable_reason
