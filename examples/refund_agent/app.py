"""An agent that handles a shop's returns. Each call of `chat` is one turn of a conversation."""

import json
import os
from collections import defaultdict

from openai import OpenAI

import goldtrace
import stand_in
from tools import DESCRIPTIONS, HERE, TOOLS

MAX_STEPS = 8

if MODEL := os.environ.get("REFUND_MODEL", ""):
    client = OpenAI(api_key=os.environ.get("OPENAI_API_KEY", "none"))
else:
    MODEL = "stand-in"
    client = OpenAI(base_url=stand_in.start(), api_key="none")

histories: dict[str, list[dict]] = defaultdict(list)


def respond(policy_file: str, conversation: str, message: str) -> str:
    goldtrace.annotate(conversation=conversation)
    policy = (HERE / "policies" / policy_file).read_text(encoding="utf-8")
    history = histories[conversation]
    history.append({"role": "user", "content": message})
    for _ in range(MAX_STEPS):
        messages = [{"role": "system", "content": policy}, *history]
        completion = client.chat.completions.create(
            model=MODEL, messages=messages, tools=DESCRIPTIONS
        )
        reply = completion.choices[0].message
        history.append(reply.model_dump(exclude_none=True))
        if not reply.tool_calls:
            return reply.content or ""
        for call in reply.tool_calls:
            result = use_tool(call.function.name, call.function.arguments)
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise RuntimeError(f"The model gave no answer in {MAX_STEPS} steps.")


def use_tool(name: str, arguments: str) -> str:
    try:
        return json.dumps(TOOLS[name](**json.loads(arguments)))
    except (ArithmeticError, KeyError, SyntaxError, TypeError, ValueError) as mistake:
        return f"Error: {mistake!r}"  # The model reads this, and can try again.


@goldtrace.workflow(name="returns", version="v1")
def chat(conversation: str, message: str) -> str:
    """Production runs this version."""
    return respond("v1.txt", conversation, message)


@goldtrace.workflow(name="returns", version="v2")
def chat_v2(conversation: str, message: str) -> str:
    """This policy says the same in fewer words."""
    return respond("v2.txt", conversation, message)


@goldtrace.workflow(name="returns", version="v3")
def chat_v3(conversation: str, message: str) -> str:
    """This policy is shorter still, and has lost the restocking fee."""
    return respond("v3.txt", conversation, message)
