import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from goldtrace_schemas.span import Span
from goldtrace_traces.redaction import RedactionRules, Redactor
from goldtrace_traces.repeats import Base, Delta, find_repeats
from tests.support.agent_load import agent_spans, invented_conversation

PROSE = "it is a fine day " * 200
SECRET = "sk-proj-" + "Zq8vT3mK" * 6

# Few names and values, so that the spans often agree, in one order or another.
long_texts = st.builds(
    lambda length, end: PROSE[:length] + end,
    st.sampled_from([600, 2500, 3400]),
    st.sampled_from(["", "]}", " \\u00e9 đẹp", SECRET, ' "password": "hunter22"']),
)
values = long_texts | st.sampled_from(["", "user", 1, 1.0, True, None, [1], [True], {"a": PROSE}])
histories = st.lists(st.dictionaries(st.sampled_from("abcdef"), values), max_size=6)


def calls(history):
    return [Span("1" * 32, f"{n:016x}", attributes=dict(each)) for n, each in enumerate(history)]


@given(histories)
def test_a_span_is_restored_exactly_and_in_order(history):
    for position, delta in find_repeats(calls(history)).items():
        again = delta.attributes(delta.repeated_weight())
        assert json.dumps(again) == json.dumps(history[position])


@given(histories)
def test_spans_are_redacted_together_as_they_would_be_alone(history):
    redactor, together, alone = Redactor(RedactionRules(), b"k" * 32), *map(calls, [history] * 2)
    repeats = redactor.redact_spans(together) or {}
    for span in alone:
        redactor.redact_spans([span])
    assert together == alone
    for position, delta in repeats.items():
        assert delta.attributes(delta.repeated_weight()) == alone[position].attributes


def test_a_secret_is_found_in_a_text_without_spaces_however_far_it_reaches_back():
    start = "x" * 3000 + " postgres://ann:" + "p" * 2000
    spans = calls([{"a": start + "@db"}, {"a": start + " and more"}])
    assert len(find_repeats(spans)) == 2
    Redactor(RedactionRules(), b"k" * 32).redact_spans(spans)
    assert "pppp" not in spans[0].attributes["a"]


def test_an_agents_calls_share_the_latest_in_whatever_order_they_arrive():
    spans = agent_spans(invented_conversation(0), 0)[::-1]
    repeats = find_repeats(spans)
    chats = [position for position, span in enumerate(spans) if span.name == "ChatCompletion"]
    assert sorted(repeats) == chats
    assert {delta.base.source for delta in repeats.values()} == {chats[0]}
    whole = sum(len(json.dumps(spans[position].attributes)) for position in chats)
    assert sum(len(json.dumps(delta.own)) for delta in repeats.values()) < whole / 8


def test_nothing_is_shared_between_traces_so_that_each_can_be_deleted():
    [one] = calls([{"a": PROSE}])
    assert find_repeats([one, replace(one, trace_id="2" * 32)]) == {}


def test_a_small_span_is_not_tied_to_a_large_base():
    spans = calls([{"a": PROSE}, {"a": PROSE}, {"a": PROSE, "image": "x" * 100_000}])
    assert {position: delta.base.source for position, delta in find_repeats(spans).items()} == {
        0: 1,
        1: 1,
    }


@pytest.mark.parametrize("runs", [[[0, 0, 2]] * 2, [[0, 0, 2], [0, 0, 2], [0, 2, -2]]])
def test_a_delta_cannot_take_more_than_its_declared_weight(runs):
    base = Base({"a": "1", "b": "2"})
    declared = Delta(base, {}, runs[:1], {}).repeated_weight()
    with pytest.raises(ValueError, match="more of its base"):
        Delta(base, {}, runs, {}).attributes(declared)
