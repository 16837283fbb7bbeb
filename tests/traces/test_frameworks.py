"""What the captures of the frameworks in tests/captures do not show."""

from dataclasses import replace

import pytest

from goldtrace_traces.reading import read_trace
from tests.support.frameworks import FRAMEWORKS
from tests.traces.captures import CAPTURES
from tests.traces.spans import chat, span, user


def calls_of(trace):
    return [(call.name, call.arguments, call.result, call.error) for call in trace.tool_calls]


@pytest.mark.parametrize("name", FRAMEWORKS)
def test_every_framework_tells_the_same_story(name):
    trace = read_trace(CAPTURES[name].spans())
    assert trace.input == ({"question": "Where is PX7?"} if name == "crewai" else "Where is PX7?")
    assert trace.output.strip() == "PX7 was lost, and is refunded."
    results = [call.result for call in trace.tool_calls]
    assert results == [{"code": "PX7", "state": "lost", "days": 2}, "Paid for PX7."]
    roles = [message.role for message in trace.llm_calls[-1].messages]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "tool"]
    dollars = {"gem": 0.00165, "us.": 0.0135, "gpt": 0.00063}[FRAMEWORKS[name].model[:3]]
    assert trace.cost_usd == pytest.approx(dollars)


def test_a_crew_keeps_its_name_and_is_never_free():
    spans = [each for each in CAPTURES["crewai"].spans() if each.scope.endswith("crewai")]
    trace = read_trace(spans)
    assert (trace.workflow, trace.cost_usd, trace.usage.input_tokens) == (
        "Crew.kickoff",
        None,
        3000,
    )


def test_adks_answer_leaves_out_its_thought_and_its_merged_span():
    parts = [{"text": "Two days, I think.", "thought": True}, {"text": "In 2 days."}]
    root = {
        "openinference.span.kind": "CHAIN",
        "input.value": {"user_id": "u1", "new_message": {"parts": [{"text": "When?"}]}},
        "output.value": {"content": {"role": "model", "parts": parts}, "id": "random"},
    }
    scope = "openinference.instrumentation.google_adk"
    merged = span(2, 1, {"openinference.span.kind": "TOOL"}, name="execute_tool (merged)")
    trace = read_trace([span(1, None, root, scope=scope), replace(merged, scope=scope)])
    assert (trace.input, trace.output, trace.tool_calls) == ("When?", "In 2 days.", [])


@pytest.mark.parametrize(
    ("status", "blocks", "result", "error"),
    [
        ("success", '[{"json": {"days": 2}}]', {"days": 2}, None),
        ("success", '[{"text": "[1, 2]"}]', [1, 2], None),
        ("error", '[{"text": "No such parcel"}]', None, "No such parcel"),
    ],
)
def test_a_strands_tool(status, blocks, result, error):
    events = [
        {"name": "gen_ai.tool.message", "time_ns": 0, "attributes": {"content": '{"code": "A"}'}},
        {"name": "gen_ai.choice", "time_ns": 0, "attributes": {"message": blocks}},
    ]
    attributes = {"gen_ai.tool.name": "find", "gen_ai.tool.status": status}
    tool = span(2, 1, attributes, events=events, scope="strands.telemetry.tracer")
    assert calls_of(read_trace([span(1), tool])) == [("find", {"code": "A"}, result, error)]


def llamaindex(number, parent, name, kind, given, returned, **more):
    attributes = {"openinference.span.kind": kind, "input.value": given, "output.value": returned}
    scope = "openinference.instrumentation.llama_index"
    return span(number, parent, attributes | more, name=name, scope=scope)


def test_a_llamaindex_query_engine_retrieves_once_and_sends_the_filled_prompt():
    nodes = ["<NodeWithScore(node=TextNode(id_=d1), score=0.9)>"]
    found = {"retrieval.documents.0.document.content": "Thirty days."}
    sent = {"llm.prompts": ["Thirty days. How long?"], "llm.token_count.prompt": 9}
    trace = read_trace(
        [
            llamaindex(1, None, "Engine.query", "CHAIN", "How long?", "A month."),
            llamaindex(2, 1, "Index.retrieve", "RETRIEVER", "How long?", nodes, **found),
            llamaindex(3, 2, "Index._retrieve", "RETRIEVER", {"query": {}}, nodes),
            llamaindex(4, 1, "Model.predict", "LLM", {"prompt": "PromptTemplate()"}, "A month."),
            llamaindex(5, 4, "Model.complete", "LLM", {"args": ["..."]}, "A month.", **sent),
        ]
    )
    assert [retrieval.result for retrieval in trace.retrievals] == [[{"content": "Thirty days."}]]
    (call,) = trace.llm_calls
    assert [message.content for message in call.messages] == ["Thirty days. How long?"]


def test_a_llamaindex_workflow():
    started = {"start_event": "StartEvent(topic='lamps')"}
    trace = read_trace(
        [llamaindex(1, None, "Jokes.run", "CHAIN", started, "StopEvent(result='Ha')")]
    )
    assert (trace.input, trace.output) == ({"topic": "lamps"}, "Ha")
    started = {"start_event": "AgentWorkflowStartEvent()"}
    trace = read_trace(
        [
            llamaindex(1, None, "ReActAgent.run", "CHAIN", started, "StopEvent(result=AgentOut..."),
            llamaindex(2, 1, "Model.achat", "LLM", "Hi", "Thought: Easy.\nAnswer: Hello"),
        ]
    )
    assert (trace.input, trace.output) == ("Hi", "Hello")


def test_an_unnamed_kernel_agent_is_one_workflow():
    assert read_trace(CAPTURES["semantic-kernel"].spans()).workflow == "agent"


def test_a_kernel_function_that_the_app_calls_is_no_tool():
    function = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.call.arguments": {"topic": "lamps"},
        "gen_ai.tool.call.result": "[ChatMessageContent(inner_content=ChatCompletion(id='1'))]",
    }
    trace = read_trace(
        [
            span(1, None, function, scope="semantic_kernel.functions.kernel_function"),
            span(2, 1, chat(reply={"content": "Ha"})),
        ]
    )
    assert (trace.input, trace.output, trace.tool_calls) == ({"topic": "lamps"}, "Ha", [])


def spring_tool_loop(**content):
    first = chat((100, 10), messages=[user("Cancel A7")])
    tool = {"spring.ai.kind": "tool_call", "spring.ai.tool.definition.name": "cancel_order"}
    spans = [
        span(
            1, None, {"spring.ai.kind": "chat_client", "spring.ai.chat.client.conversation.id": "c"}
        ),
        span(2, 1, first | {"gen_ai.response.finish_reasons": ["TOOL_CALLS"]}),
        span(3, 1, tool | {f"spring.ai.tool.call.{key}": value for key, value in content.items()}),
        span(4, 1, chat((230, 15), reply={"content": "Cancelled."})),
    ]
    return read_trace(replace(each, scope="org.springframework.boot") for each in spans)


def test_spring_ais_tool_loop():
    trace = spring_tool_loop(arguments={"id": "A7"}, result='"done"')
    assert calls_of(trace) == [("cancel_order", {"id": "A7"}, "done", None)]
    assert (trace.input, trace.output, trace.conversation) == ("Cancel A7", "Cancelled.", "c")
    assert [call.usage.input_tokens for call in trace.llm_calls] == [100, 130]
    assert trace.replayable
    assert "include-content=true" in spring_tool_loop().not_replayable_reason


SCHEMA = {"type": "object"}
GEMINI = (
    {
        "model": "gemini-2.5-flash",
        "contents": [
            {
                "role": "user",
                "parts": [{"text": "Total?"}, {"inline_data": {"mime_type": "image/png"}}],
            },
            {"role": "model", "parts": [{"functionCall": {"name": "add", "args": {"n": 1}}}]},
            {
                "role": "user",
                "parts": [{"functionResponse": {"name": "add", "response": {"n": 2}}}],
            },
        ],
        "systemInstruction": {"parts": [{"text": "Be brief."}]},
        "tools": [{"functionDeclarations": [{"name": "add", "parametersJsonSchema": SCHEMA}]}],
    },
    {
        "candidates": [
            {
                "content": {
                    "role": "model",
                    "parts": [{"text": "Maybe 99.", "thought": True}, {"text": "12.50"}],
                }
            }
        ],
        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 100},
    },
)
CONVERSE = (
    {
        "modelId": "anthropic.claude-3-5-haiku-20241022-v1:0",
        "system": [{"text": "Be brief."}, {"cachePoint": {"type": "default"}}],
        "messages": [
            user([{"text": "Total?"}, {"image": {"format": "png"}}]),
            {
                "role": "assistant",
                "content": [{"toolUse": {"toolUseId": "t", "name": "add", "input": {"n": 1}}}],
            },
            user([{"toolResult": {"toolUseId": "t", "content": [{"json": {"n": 2}}]}}]),
        ],
        "toolConfig": {"tools": [{"toolSpec": {"name": "add", "inputSchema": {"json": SCHEMA}}}]},
    },
    {
        "output": {
            "message": {
                "role": "assistant",
                "content": [{"reasoningContent": {"reasoningText": {}}}, {"text": "12.50"}],
            }
        },
        "usage": {"inputTokens": 1000, "outputTokens": 100, "totalTokens": 1100},
    },
)


@pytest.mark.parametrize(("sent", "received"), [GEMINI, CONVERSE])
@pytest.mark.parametrize(
    "keys",
    [
        ("langfuse.observation.type", "generation", "langfuse.observation.{}put"),
        ("openinference.span.kind", "LLM", "{}put.value"),
    ],
)
def test_a_vendors_own_request_and_response(sent, received, keys):
    mark, kind, side = keys
    attributes = {mark: kind, side.format("in"): sent, side.format("out"): received}
    trace = read_trace([span(1, None, attributes)])
    (call,) = trace.llm_calls
    texts = [message.content for message in call.messages]
    assert texts == ["Be brief.", "Total?\n[image]", None, '{"n":2}']
    assert call.messages[2].tool_calls[0].arguments == {"n": 1}
    assert [(tool.name, tool.parameters) for tool in call.tools] == [("add", SCHEMA)]
    assert (trace.output, trace.usage.input_tokens, trace.usage.output_tokens) == (
        "12.50",
        1000,
        100,
    )
    assert trace.cost_usd > 0
