"""Calls recorded through the real clients, then sent to stand-ins that refuse as vendors do."""

import base64
import json

import openai
import pytest

from goldtrace_replay.candidates.prompts.dialogue import UnfaithfulError
from goldtrace_schemas.case import Case
from tests.replay.candidates.prompts.sending import (
    CLIENTS,
    PROMPT,
    agent,
    as_release_one,
    looks_up_then_answers,
    resent,
)
from tests.support.providers import Says, Tokens, clients
from tests.support.providers.google import SIGNATURE

TARGETS = {
    "gpt-4.1": ("chat_completions", "responses"),
    "gpt-5-mini": ("chat_completions", "responses"),
    "gpt-5.4": ("chat_completions", "responses"),
    "claude-sonnet-4-5": ("messages",),
    "gemini-3-pro-preview": ("generate_content",),
    "us.amazon.nova-pro-v1:0": ("converse",),
}
PIXELS = base64.b64encode(b"\xff\xfe\xfd pixels").decode()
FUNCTION = {"name": "lookup", "parameters": clients.SCHEMA, "strict": True}


def chat(content="Hello", **request):
    request = {"model": "gpt-4o", "messages": [{"role": "user", "content": content}]} | request
    return lambda _: openai.OpenAI().chat.completions.create(**request).choices[0].message.content


def responses(**request):
    request = {"model": "gpt-4o", "instructions": "Old.", "input": "Hello"} | request
    return lambda _: openai.OpenAI().responses.create(**request).output_text


@pytest.mark.parametrize("client", CLIENTS)
def test_only_the_prompt_differs(provider, record, client):
    provider.script = looks_up_then_answers
    case = record(agent(client))
    was = provider.asked[-1]
    asked, changes = resent(provider, case)
    was.body.pop("stream", None)
    assert (asked.api, asked.model) == (was.api, was.model)
    assert asked.body == json.loads(json.dumps(was.body).replace(clients.SYSTEM, PROMPT))
    assert changes == []


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("stored", [lambda case: case, as_release_one], ids=["whole", "messages"])
def test_an_exchange_with_parallel_calls_moves_to_every_vendor(provider, record, client, stored):
    provider.script = looks_up_then_answers
    case = stored(record(agent(client)))
    for model, apis in {None: (clients.CLIENTS[client].api,), **TARGETS}.items():
        asked, _ = resent(provider, case, model=model)
        assert asked.api in apis
        assert (asked.system, asked.tools) == (PROMPT, ["lookup"])
        assert [role for role, _ in asked.turns] == ["user", "assistant", "tool", "tool"]
        assert "7 shipped" in asked.turns[2][1]
        assert "8 shipped" in asked.turns[3][1]
        assert asked.cap >= 200


@pytest.mark.parametrize("model", ["gpt-5-mini", "o3", "gemini-2.5-pro"])
def test_a_reasoning_model_gets_room_to_think(provider, record, model):
    case = record(chat(max_tokens=50, temperature=0))
    provider.script = lambda _: Says("Hello", tokens=Tokens(thinking=1200))
    asked, changes = resent(provider, case, model=model)
    assert asked.cap > 10_000
    assert "the output's cap was raised to leave room for thinking" in changes
    assert ("`temperature` was left out" in changes) == (model != "gemini-2.5-pro")


def test_settings_are_translated_and_what_is_lost_is_named(provider, record):
    form = {"type": "json_schema", "json_schema": {"name": "n", "schema": clients.SCHEMA}}
    tools = {"tools": [{"type": "function", "function": FUNCTION}], "parallel_tool_calls": False}
    tools["tool_choice"] = {"type": "function", "function": {"name": "lookup"}}
    sampling = {"temperature": 1.5, "top_p": 0.5, "seed": 1, "stop": "END", "n": 1}
    case = record(chat(response_format=form, **tools, **sampling))
    asked, changes = resent(provider, case, model="claude-haiku-4-5")
    forced = {"type": "tool", "name": "lookup", "disable_parallel_tool_use": True}
    assert asked.body["tool_choice"] == forced
    assert asked.body["tools"][0]["strict"] is True
    assert asked.body["output_config"]["format"]["schema"] == clients.SCHEMA
    assert (asked.body["temperature"], asked.body["stop_sequences"]) == (1, ["END"])
    assert {f"`{name}` was left out" for name in ("seed", "top_p", "n")} <= set(changes)
    asked, changes = resent(provider, case, model="gemini-2.0-flash")
    assert asked.body["generationConfig"]["responseJsonSchema"] == clients.SCHEMA
    assert asked.body["toolConfig"]["functionCallingConfig"]["allowedFunctionNames"] == ["lookup"]
    assert "`strict` on tools was left out" in changes


def test_an_effort_follows_the_call_or_is_dropped(provider, record):
    case = record(responses(model="gpt-5", reasoning={"effort": "high"}, max_output_tokens=900))
    asked, _ = resent(provider, case, model="claude-haiku-4-5")
    assert asked.body["thinking"] == {"type": "enabled", "budget_tokens": 16384}
    asked, _ = resent(provider, case, model="gemini-3-pro-preview")
    assert asked.body["generationConfig"]["thinkingConfig"] == {"thinkingLevel": "high"}
    assert resent(provider, case, model="gpt-4.1")[1] == ["`reasoning_effort` was left out"]


def test_tools_and_reasoning_together_go_to_the_responses_api(provider, record):
    case = record(chat(tools=[{"type": "function", "function": FUNCTION}]))
    asked, _ = resent(provider, case, model="gpt-5.4", settings={"reasoning_effort": "low"})
    assert (asked.api, asked.body["reasoning"]) == ("responses", {"effort": "low"})


def test_the_suites_settings_replace_or_remove_the_recorded(provider, record):
    case = record(chat(temperature=1, seed=3))
    asked, changes = resent(provider, case, settings={"temperature": 0, "seed": None})
    assert (asked.body["temperature"], "seed" in asked.body, changes) == (0, False, [])


def test_strict_and_built_in_tools_are_sent_as_recorded(provider, record):
    tools = [{"type": "web_search"}, {"type": "function"} | FUNCTION]
    case = record(responses(tools=tools))
    assert resent(provider, case)[0].body["tools"] == tools
    assert resent(provider, as_release_one(case))[0].body["tools"][0] == tools[0]
    with pytest.raises(UnfaithfulError, match="`web_search`, which only its own API has"):
        resent(provider, case, model="claude-haiku-4-5")
    tools = [{"type": "function", "function": FUNCTION}]
    assert resent(provider, record(chat(tools=tools)))[0].body["tools"] == tools


def test_a_signature_in_the_chat_api_goes_back_to_gemini_alone(provider, record):
    signed = {"google": {"thought_signature": SIGNATURE}}
    function = {"name": "lookup", "arguments": "{}"}
    call = {"id": "1", "type": "function", "function": function, "extra_content": signed}
    messages = [
        {"role": "user", "content": "Hello"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": "found"},
    ]
    case = record(chat(model="gemini-3-flash-preview", messages=messages))
    assert resent(provider, case)[0].body["messages"][1:] == messages
    assert SIGNATURE not in json.dumps(resent(provider, case, model="gpt-4o")[0].body)


def test_images_and_files_travel_with_the_call(provider, record):
    content = [
        {"type": "text", "text": "What is this?"},
        {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PIXELS}"}},
        {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{PIXELS}"}},
    ]
    case = record(chat(content))
    for model in (None, *TARGETS):
        assert json.dumps(resent(provider, case, model=model)[0].body).count(PIXELS) == 2
    with pytest.raises(UnfaithfulError, match="part was not recorded"):
        resent(provider, as_release_one(case))
    uploaded = record(chat([{"type": "file", "file": {"file_id": "file-1"}}]))
    with pytest.raises(UnfaithfulError, match="`file_id`"):
        resent(provider, uploaded, model="claude-haiku-4-5")


def chained(link):
    def workflow(question):
        create = openai.OpenAI().responses.create
        shared = {"model": "gpt-4o", "instructions": "Old."}
        first = create(**shared, input=question, **link(None))
        results = [
            {"type": "function_call_output", "call_id": item.call_id, "output": "shipped"}
            for item in first.output
            if item.type == "function_call"
        ]
        return create(**shared, input=results, **link(first.id)).output_text

    return workflow


@pytest.mark.parametrize(
    "link",
    [lambda id_: {"previous_response_id": id_} if id_ else {}, lambda _: {"conversation": "own"}],
    ids=["previous_response_id", "conversation"],
)
def test_a_stored_history_is_rebuilt(provider, record, link):
    provider.script = looks_up_then_answers
    case = record(chained(link))
    was = provider.asked[-1]
    provider.stored.clear()
    for stored in (case, as_release_one(case)):
        for model in (None, "claude-haiku-4-5"):
            asked, _ = resent(provider, stored, model=model)
            assert (asked.system, asked.turns) == (PROMPT, was.turns)
            assert asked.body.keys().isdisjoint(["conversation", "previous_response_id"])


def test_a_history_from_an_earlier_turn_is_rebuilt_or_left_with_the_provider(provider, record):
    first = record(responses(input="I am Ada."))
    second = record(responses(previous_response_id=first.recorded.llm_calls[0].response_id))
    turns = provider.asked[-1].turns
    assert resent(provider, second)[0].turns == turns
    with pytest.raises(UnfaithfulError, match="previous_response_id"):
        resent(provider, second, model="claude-haiku-4-5")
    provider.stored.clear()
    second = Case.model_validate(dict(second) | {"earlier_turns": [{"recorded": first.recorded}]})
    assert resent(provider, second, others=[first])[0].turns == turns


def test_a_conversation_that_began_before_the_trace_is_never_sent(provider, record):
    provider.script = looks_up_then_answers
    case = record(chained(lambda _: {"conversation": "conv_1"}), "conv_1")
    with pytest.raises(UnfaithfulError, match="must not add to"):
        resent(provider, case)
