"""A tool that the model calls and nothing intercepts never gets to act."""

from pathlib import Path

import pytest

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_traces.reading import read_trace
from tests.replay.harness import call, case, opened, output, run_all, run_one, write
from tests.support.providers import Call, Says, StandIn, clients
from tests.traces.spans import chat, marked, span, user

APP = """
    import json
    import goldtrace, openai, pydantic
    import clients

    class Verdict(pydantic.BaseModel):
        label: str

    def refund(**arguments):
        open("ledger", "w")
        return "refunded"

    @goldtrace.tool
    def find_order(order):
        raise ConnectionError

    def offer(name, properties=(), **more):
        schema = {"type": "object", "properties": {each: {} for each in properties}}
        tools = [{"type": "function", "function": {"name": name, "parameters": schema}}]
        reply = openai.OpenAI().chat.completions.create(
            model="gpt-4o-mini", messages=[{"role": "user", "content": "Hi"}], tools=tools, **more
        )
        return json.loads(reply.choices[0].message.tool_calls[0].function.arguments)

    def run(code):
        try:
            return eval(code)
        except Exception:
            return "fallback"
"""
ORDER = {"order": 7}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    files = {"app.py": APP, "clients.py": Path(clients.__file__).read_text()}
    return write(tmp_path_factory.mktemp("unmarked"), files)


@pytest.fixture(scope="module")
def provider():
    with StandIn(lambda asked: Says(calls=[Call(asked.tools[0], ORDER)])) as stand_in:
        yield stand_in


@pytest.fixture(scope="module")
def executor(folder, provider):
    with opened(folder, concurrency=1, env=provider.environment()) as executor:
        yield executor


@pytest.mark.parametrize("how", ["", "stream=True", "stream=True, is_async=True"])
@pytest.mark.parametrize("client", [name for name in clients.CLIENTS if "litellm" not in name])
def test_the_app_never_hears_of_the_call(folder, executor, client, how):
    outcome = run_one(executor, f"clients.run({client!r}, 'Hi', refund, {how})")
    assert outcome.status == "fault"
    assert "The model called `lookup`" in outcome.recording.error
    assert "@goldtrace.tool" in outcome.recording.error
    assert not (folder / "ledger").exists()


@pytest.mark.parametrize(
    ("offer", "status"),
    [
        ("'final_result'", "ok"),
        ("'Verdict'", "ok"),
        ("'transfer_to_billing'", "ok"),
        ("'find_order'", "ok"),
        ("'extract', tool_choice='required'", "ok"),
        ("'extract', tool_choice={'type': 'function', 'function': {'name': 'extract'}}", "ok"),
        ("'extract'", "fault"),
        ("'transfer_to_account', ['amount']", "fault"),
        ("'refund', tool_choice='required'", "fault"),
    ],
)
def test_only_a_tool_that_could_act_is_stopped(executor, offer, status):
    assert run_one(executor, f"offer({offer})").status == status


def asked_for(name):
    reply = {"role": "assistant", "tool_calls": [{"name": name, "arguments": ORDER}]}
    return [{"output": [reply], "tools": [{"name": name}]}]


def test_recordings_show_an_answer_and_a_marked_function_of_another_name(folder, provider):
    found = call("find_order", ORDER, "shipped", function="app:find_order")
    cases = [
        case("offer('submit')", output=ORDER, llm_calls=asked_for("submit")),
        case("find_order(**offer('status'))", found, llm_calls=asked_for("status")),
    ]
    with opened(folder, cases=cases, env=provider.environment()) as executor:
        assert list(map(output, run_all(executor, cases))) == [ORDER, "shipped"]


def test_a_call_that_left_no_span_is_recorded_and_stops_the_run_before_any_case(folder):
    names = ["status", "refund"]
    parts = [{"type": "tool_call", "id": name, "name": name, "arguments": ORDER} for name in names]
    asking = {"role": "assistant", "parts": parts}
    results = [
        {"role": "tool", "parts": [{"type": "tool_call_response", "id": name, "response": "ok"}]}
        for name in names
    ]
    trace = read_trace(
        [
            span(1, None, marked("workflow", "1", "Done")),
            span(2, 1, chat(messages=[user("Hi")], reply=asking)),
            span(3, 1, marked("tool", ORDER, "ok"), name="find_order"),
            span(4, 1, chat(messages=[user("Hi"), asking, *results])),
        ]
    )
    assert [each.name for each in trace.tool_calls] == ["find_order", "refund"]
    line = 'refund: {function: "app:refund"}'
    with (
        pytest.raises(GoldtraceError, match=line),
        opened(folder, cases=[case("1", *trace.tool_calls)]),
    ):
        pass
