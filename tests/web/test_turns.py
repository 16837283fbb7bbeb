"""Traces read as a chat, whichever way an app recorded its conversation."""

import json

import pytest

from goldtrace_collector.web.images import images_in
from goldtrace_collector.web.messages import Call, is_chat
from goldtrace_collector.web.turns import TurnReader
from goldtrace_collector.web.values import gist
from goldtrace_schemas.trace import Trace
from goldtrace_traces.reading import read_trace
from tests.support.agent_load import agent_spans
from tests.web.chats import PIXEL, assistant, called, turn_spans, user

SAID = [
    {"role": "system", "content": "Be kind."},
    user("Book it"),
    *called("find", {"to": "SEA"}, {"price": 5}),
    assistant("Sure?"),
    user("yes"),
    *called("find", {"to": "SEA"}, {"price": 6}),
    assistant("Sure?"),
    user("yes"),
    *called("book_seat", {"to": "SEA"}, {"id": 7}),
    assistant("Booked"),
]
READ = [
    *["Be kind.", "Book it", {"price": 5}, "Sure?"],
    *["yes", {"price": 6}, "Sure?"],
    *["yes", {"id": 7}, "Booked"],
]
ASKED = [at for at, message in enumerate(SAID) if message["role"] == "user"]
ANSWERED = [at for at, message in enumerate(SAID) if message["role"] == "assistant"]
FINAL = [at for at in ANSWERED if SAID[at]["content"]]


def read(traces):
    reader = TurnReader()
    items = [item for trace in traces for item in reader.read(trace).items]
    return [item.call.result if isinstance(item, Call) else item.value for item in items]


RECORDINGS = {
    "an app that keeps its history": lambda: map(read_trace, turn_spans(SAID, "c")),
    "a log with the history on each line": lambda: (
        Trace(input=SAID[:at], output=SAID[at]["content"]) for at in FINAL
    ),
    "a log with a line for each model call": lambda: (
        Trace(input=SAID[:at], output=SAID[at]) for at in ANSWERED
    ),
    "a log with only new messages on each line": lambda: (
        Trace(input=SAID[start:end], output=SAID[end]["content"])
        for start, end in zip([0, *ASKED[1:]], FINAL, strict=True)
    ),
    "a graph that returns its whole state": lambda: (
        Trace(input={"messages": SAID[: start + 1]}, output={"messages": SAID[: end + 1]})
        for start, end in zip(ASKED, FINAL, strict=True)
    ),
    "one line for the whole conversation": lambda: [Trace(input=SAID[:-1], output="Booked")],
}


@pytest.mark.parametrize("recording", RECORDINGS)
def test_each_message_and_call_is_shown_once_and_in_order(recording):
    assert read(RECORDINGS[recording]()) == READ


def test_a_whole_conversation_in_one_trace_shows_what_the_user_said_along_the_way():
    shown = read([read_trace(agent_spans(SAID, 1))])
    assert shown == [READ[0], "Book it (ticket 1)", *READ[2:]]


def test_a_call_that_left_no_span_is_shown_with_its_result():
    traces = turn_spans(SAID, "c")
    without_tools = (
        [span for span in spans if span.name in ("airline", "chat")] for spans in traces
    )
    assert read(map(read_trace, without_tools)) == READ


def test_parts_names_and_unknown_fields_are_kept():
    parts = [
        {"type": "text", "text": "This one"},
        {"type": "image_url", "image_url": {"url": PIXEL}},
    ]
    given = [{"role": "user", "name": "mia", "content": parts, "channel": "web"}]
    [said] = TurnReader().read(Trace(input=given)).items
    assert (said.value, said.name, said.extra) == ("This one", "mia", {"channel": "web"})
    assert [image.address for image in said.images] == [PIXEL]


def test_an_image_that_only_the_prompt_holds_is_shown_with_the_question():
    parts = [{"type": "text", "text": "Look"}, {"type": "image_url", "image_url": {"url": PIXEL}}]
    [spans] = turn_spans([user("Look"), assistant("A dot")], "c")
    spans[1].attributes["gen_ai.input.messages"] = json.dumps([user(parts)])
    assert [image.address for image in TurnReader().read(read_trace(spans)).question.images] == [
        PIXEL
    ]


DATA = PIXEL.partition(",")[2]


@pytest.mark.parametrize(
    "part",
    [
        {"type": "input_image", "image_url": PIXEL},
        {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": DATA}},
        {"inlineData": {"mimeType": "image/png", "data": DATA}},
        {"type": "blob", "modality": "image", "mime_type": "image/png", "content": DATA},
        {"photo": PIXEL},
    ],
)
def test_images_are_found_in_each_provider_s_shape(part):
    assert [image.address for image in images_in([part])] == [PIXEL]


@pytest.mark.parametrize(
    "address",
    ["javascript:alert(1)", "data:image/svg+xml;base64,AAAA", "data:text/html;base64,AAAA"],
)
def test_what_could_run_is_no_image(address):
    assert not list(images_in({"type": "image_url", "image_url": {"url": address}}))


@pytest.mark.parametrize(
    ("preview", "shown"),
    [
        ('{"thread":"t1","n":2,"text":"Book it\\nnow"}', "Book it now · thread: t1 · n: 2"),
        ('{"thread":"t1","text":"It was cut sh…', "It was cut sh… · thread: t1"),
        ('{"label":"spam"}', "label: spam"),
        ('{"a":{"b":1}}', '{"a":{"b":1}}'),
        ("Plain words", "Plain words"),
    ],
)
def test_a_list_shows_the_words_of_an_input_first(preview, shown):
    assert gist(preview) == shown


def test_records_that_merely_have_a_role_or_a_type_are_no_chat():
    assert not is_chat([{"role": "admin", "name": "Mia"}, {"role": "user", "name": "Li"}])
    assert not is_chat([{"type": "faq", "content": "Bags are free."}])
