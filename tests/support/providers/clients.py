"""One small agent, written once for each real client.

Each `turn` sends the history in its vendor's own shape, appends the reply to it, and returns the
text and the tool calls. This file imports nothing from the tests, so that it can be copied into a
project and replayed. The clients find the stand-in through `StandIn.environment`.
"""

import asyncio
import functools
import json
import os

# The packages of an environment in which the tests of these clients run with LiteLLM too.
WITH_LITELLM = (
    *("litellm==1.115.1", "anthropic==2.25.0", "boto3==1.45.9", "google-genai==3.12.0"),
    *("openai==2.54.0", "pytest", "pytest-timeout", "pytest-xdist", "hypothesis"),
)

SYSTEM = "You answer questions about orders."
ABOUT = "Look up an order."
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer"}}, "required": ["order"]}


def run(client, question, lookup, model=None, stream=False, is_async=False):
    """Ask the model, answer its tool calls with `lookup`, and return its last words."""
    agent = CLIENTS[client]
    history = [agent.user(question)]
    while True:
        text, calls = agent.turn(model or agent.model, history, stream, is_async)
        if not calls:
            return text
        history += agent.results([(id_, lookup(**arguments)) for id_, arguments in calls])


def _completed(call, stream, is_async):
    """Return the reply, or the list of its events, from a sync or an async client."""
    if not is_async:
        return list(call()) if stream else call()

    async def complete():
        reply = await call()
        return [event async for event in reply] if stream else reply

    return asyncio.run(complete())


class Chat:
    api, model, dearer = "chat_completions", "gpt-4o-mini", "gpt-4o"

    def create(self, is_async):
        return _openai(is_async).chat.completions.create

    def user(self, text):
        return {"role": "user", "content": text}

    def results(self, results):
        return [{"role": "tool", "tool_call_id": id_, "content": text} for id_, text in results]

    def turn(self, model, history, stream, is_async):
        function = {"name": "lookup", "description": ABOUT, "parameters": SCHEMA}
        request = {
            "model": model,
            "messages": [{"role": "system", "content": SYSTEM}, *history],
            "tools": [{"type": "function", "function": function}],
            "max_tokens": 200,
            **({"stream": True, "stream_options": {"include_usage": True}} if stream else {}),
        }
        reply = _completed(lambda: self.create(is_async)(**request), stream, is_async)
        deltas = [one.delta for e in reply for one in e.choices] if stream else None
        text, calls = "", []
        for said in deltas or [reply.choices[0].message]:
            text += said.content or ""
            for call in said.tool_calls or ():
                if call.id:
                    function = {"name": call.function.name, "arguments": ""}
                    calls.append({"id": call.id, "type": "function", "function": function})
                calls[-1]["function"]["arguments"] += call.function.arguments or ""
        history.append({"role": "assistant", "content": text, "tool_calls": calls})
        return text, [(call["id"], json.loads(call["function"]["arguments"])) for call in calls]


def _openai(is_async):
    import openai

    return (openai.AsyncOpenAI if is_async else openai.OpenAI)(max_retries=0)


class Responses(Chat):
    api = "responses"

    def results(self, results):
        return [{"type": "function_call_output", "call_id": i, "output": t} for i, t in results]

    def turn(self, model, history, stream, is_async):
        tool = {"type": "function", "name": "lookup", "description": ABOUT, "parameters": SCHEMA}
        request = {"model": model, "instructions": SYSTEM, "input": history, "stream": stream}
        request |= {"tools": [tool | {"strict": False}], "max_output_tokens": 200}
        reply = _completed(lambda: _openai(is_async).responses.create(**request), stream, is_async)
        reply = reply[-1].response if stream else reply
        history += reply.output
        calls = [item for item in reply.output if item.type == "function_call"]
        return reply.output_text, [(call.call_id, json.loads(call.arguments)) for call in calls]


class Anthropic(Chat):
    api, model, dearer = "messages", "claude-haiku-4-5", "claude-opus-4-5"

    def results(self, results):
        blocks = [{"type": "tool_result", "tool_use_id": i, "content": t} for i, t in results]
        return [{"role": "user", "content": blocks}]

    def turn(self, model, history, stream, is_async):
        import anthropic

        messages = (anthropic.AsyncAnthropic if is_async else anthropic.Anthropic)(
            max_retries=0
        ).messages
        tool = {"name": "lookup", "description": ABOUT, "input_schema": SCHEMA}
        request = {"model": model, "system": SYSTEM, "messages": history, "tools": [tool]}
        request["max_tokens"] = 200

        def streamed():
            with messages.stream(**request) as events:
                return events.get_final_message()

        async def streamed_async():
            async with messages.stream(**request) as events:
                return await events.get_final_message()

        call = streamed_async if is_async else streamed
        reply = _completed(call if stream else lambda: messages.create(**request), False, is_async)
        history.append({"role": "assistant", "content": reply.content})
        text = "".join(block.text for block in reply.content if block.type == "text")
        return text, [(one.id, one.input) for one in reply.content if one.type == "tool_use"]


class Gemini:
    api, model, dearer = "generate_content", "gemini-3-flash-preview", "gemini-3-pro-preview"

    def user(self, text):
        return {"role": "user", "parts": [{"text": text}]}

    def results(self, results):
        answers = [{"name": "lookup", "response": {"result": text}} for _, text in results]
        return [{"role": "user", "parts": [{"function_response": one} for one in answers]}]

    def turn(self, model, history, stream, is_async):
        from google import genai

        client = genai.Client(api_key=os.environ["GEMINI_API_KEY"], vertexai=False)
        models = client.aio.models if is_async else client.models
        function = {"name": "lookup", "description": ABOUT, "parameters_json_schema": SCHEMA}
        config = {"system_instruction": SYSTEM, "max_output_tokens": 200}
        config["tools"] = [{"function_declarations": [function]}]
        call = models.generate_content_stream if stream else models.generate_content
        call = functools.partial(call, model=model, contents=history, config=config)
        reply = _completed(call, stream, is_async)
        parts = [p for e in (reply if stream else [reply]) for p in e.candidates[0].content.parts]
        history.append(genai.types.Content(role="model", parts=parts))
        calls = [(None, part.function_call.args) for part in parts if part.function_call]
        return "".join(part.text or "" for part in parts), calls


@functools.cache
def bedrock_client(url):
    import boto3
    import botocore.config

    return boto3.session.Session().client(
        "bedrock-runtime",
        endpoint_url=url,
        region_name="us-east-1",
        aws_access_key_id=os.environ["AWS_ACCESS_KEY_ID"],
        aws_secret_access_key=os.environ["AWS_SECRET_ACCESS_KEY"],
        config=botocore.config.Config(retries={"total_max_attempts": 1}),
    )


class Bedrock:
    api = "converse"
    model = "us.anthropic.claude-haiku-4-5-20251001-v1:0"
    dearer = "us.anthropic.claude-opus-4-5-20251101-v1:0"

    def user(self, text):
        return {"role": "user", "content": [{"text": text}]}

    def results(self, results):
        answers = [{"toolUseId": id_, "content": [{"text": text}]} for id_, text in results]
        return [{"role": "user", "content": [{"toolResult": one} for one in answers]}]

    def turn(self, model, history, stream, is_async):
        client = bedrock_client(os.environ["AWS_ENDPOINT_URL_BEDROCK_RUNTIME"])
        spec = {"name": "lookup", "description": ABOUT, "inputSchema": {"json": SCHEMA}}
        request = {"modelId": model, "system": [{"text": SYSTEM}], "messages": history}
        request |= {"toolConfig": {"tools": [{"toolSpec": spec}]}}
        request |= {"inferenceConfig": {"maxTokens": 200}}

        def converse():
            if stream:
                return self._assembled(client.converse_stream(**request)["stream"])
            return client.converse(**request)["output"]["message"]["content"]

        # boto3 has no async client, so async apps call it on a thread.
        blocks = asyncio.run(asyncio.to_thread(converse)) if is_async else converse()
        history.append({"role": "assistant", "content": blocks})
        uses = [block["toolUse"] for block in blocks if "toolUse" in block]
        text = "".join(block.get("text", "") for block in blocks)
        return text, [(use["toolUseId"], use["input"]) for use in uses]

    def _assembled(self, events):
        text, uses = "", []
        for event in events:
            if started := event.get("contentBlockStart"):
                uses.append(started["start"]["toolUse"] | {"input": ""})
            delta = event.get("contentBlockDelta", {}).get("delta", {})
            text += delta.get("text", "")
            if "toolUse" in delta:
                uses[-1]["input"] += delta["toolUse"]["input"]
        calls = [{"toolUse": use | {"input": json.loads(use["input"])}} for use in uses]
        return ([{"text": text}] if text else []) + calls


class LiteLlm(Chat):
    def __init__(self, route, vendor):
        self.route = route
        self.api, self.model, self.dearer = vendor.api, vendor.model, vendor.dearer

    def create(self, is_async):
        import litellm

        litellm.suppress_debug_info = True
        url = os.environ["ANTHROPIC_BASE_URL"]
        url += {"openai": "/v1", "gemini": "/v1beta"}.get(self.route, "")
        complete = litellm.acompletion if is_async else litellm.completion

        def create(model, **request):
            return complete(model=f"{self.route}/{model}", api_base=url, max_retries=0, **request)

        return create


CLIENTS = {
    "openai": Chat(),
    "responses": Responses(),
    "anthropic": Anthropic(),
    "google": Gemini(),
    "bedrock": Bedrock(),
    "litellm-openai": LiteLlm("openai", Chat),
    "litellm-anthropic": LiteLlm("anthropic", Anthropic),
    "litellm-google": LiteLlm("gemini", Gemini),
    "litellm-bedrock": LiteLlm("bedrock/converse", Bedrock),
}
