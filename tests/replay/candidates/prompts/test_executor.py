import json

import pytest

from goldtrace_replay.candidates.prompts.replies import output_of
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import LlmCall
from tests.replay.harness import call, case, listening, opened, output, run_all, write
from tests.support.model_server import ModelServer, completion


def model_call(system, user, **more):
    return {
        "model": "gpt-4o",
        "messages": [{"role": "system", "content": system}, {"role": "user", "content": user}],
        "output": [{"role": "assistant", "content": '{"label": "old"}'}],
        "usage": {"input_tokens": 1000, "output_tokens": 10},
        "cost_usd": 1.0,
        "latency_ms": 100_000,
        **more,
    }


def test_the_last_call_is_repeated_with_the_new_prompt_and_model(tmp_path):
    (tmp_path / "prompt.txt").write_bytes("\ufeffNew prompt.\r\nSecond line.\r\n".encode())
    calls = [model_call("Plan.", "first"), model_call("Old.", "second", settings={"seed": 4})]
    cases = [
        case("in", call("save"), llm_calls=calls, output={"label": "old"}, latency_ms=250_000),
        Case(input={"text": "by hand"}, expected={"label": "new"}),
        Case(input="one field", expected="new"),
    ]
    with ModelServer(lambda _: '```json\n{"label": "new"}\n```') as server:
        spec = {"prompt": "prompt.txt", "model": "gpt-4o-mini", "base_url": server.base_url}
        with opened(tmp_path, spec, cases, concurrency=1) as executor:
            outcomes = run_all(executor, cases)
    assert [output(each) for each in outcomes] == [{"label": "new"}] * 3
    system = {"role": "system", "content": "New prompt.\nSecond line."}
    messages = [system, {"role": "user", "content": "second"}]
    assert server.requests[0] == {"model": "gpt-4o-mini", "messages": messages, "seed": 4}
    assert server.requests[1]["messages"][1]["content"] == '{"text": "by hand"}'
    replayed = outcomes[0].recording
    assert [each.model for each in replayed.llm_calls] == ["gpt-4o", "gpt-4o-mini"]
    assert replayed.usage.input_tokens == 1100
    assert 1.0 < replayed.cost_usd < 1.01
    assert 150_000 < replayed.latency_ms < 200_000
    assert replayed.tool_calls[0].answered_from == "recording"
    (note,) = executor.description.notes
    assert "1 of 3 cases record several model calls. Only the last" in note


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"prompt": "absent.txt"}, "Cannot read the prompt file absent.txt"),
        ({"model": "m"}, "set OPENAI_API_KEY"),
        ({"model": "m", "base_url": "http://127.0.0.1", "api_key_env": "NO_KEY"}, "set NO_KEY"),
        ({"model": "m", "call": 2, "base_url": "http://127.0.0.1"}, "call 2, but case .* has 1"),
        ({"prompt": "p.txt", "base_url": "http://127.0.0.1"}, "records no model"),
    ],
)
def test_what_cannot_be_repeated_is_refused(tmp_path, spec, message):
    write(tmp_path, {"p.txt": "Prompt."})
    with pytest.raises(GoldtraceError, match=message), opened(tmp_path, spec, [case("in")]):
        pass


def test_a_key_goes_only_where_it_was_meant(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer for-a-gateway")
    monkeypatch.setenv("OWN_KEY", "own")
    with listening(json.dumps(completion("hi")).encode()) as server:
        for named in (None, "OWN_KEY"):
            spec = {"model": "m", "base_url": server.url, "api_key_env": named}
            with opened(tmp_path, spec) as executor:
                assert output(run_all(executor, ["in"])[0]) == "hi"
    assert server.authorizations == ["Bearer none", "Bearer own"]


def test_the_reply_takes_the_form_of_the_recorded_output():
    by_tool = LlmCall(
        output=[{"role": "assistant", "tool_calls": [{"name": "f", "arguments": {"a": 1}}]}]
    )
    new = [{"name": "f", "arguments": '{"a": 2}'}]
    assert output_of(None, new, by_tool, {"a": 1}) == {"a": 2}
    assert output_of(None, new, by_tool, "text")["tool_calls"][0]["arguments"] == {"a": 2}
    assert output_of("007", [], LlmCall(), "text") == "007"
    assert output_of("prose", [], LlmCall(), {"a": 1}) == "prose"
