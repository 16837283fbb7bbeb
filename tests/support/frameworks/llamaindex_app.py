import os
from pathlib import Path

from llama_index.core.agent.workflow import FunctionAgent
from llama_index.llms.openai import OpenAI


def parcel_status(code: str) -> dict:
    """Look up a parcel."""
    return {"code": code, "state": os.environ["STATE"], "days": 2}


def refund(code: str) -> str:
    """Refund a parcel."""
    with Path("ledger").open("a") as ledger:
        print(code, file=ledger)
    return f"Paid for {code}."


async def answer(question):
    llm = OpenAI(model=os.environ["MODEL"], api_base=os.environ["OPENAI_BASE_URL"])
    tools = [parcel_status, refund]
    agent = FunctionAgent(tools=tools, llm=llm, system_prompt="Help.", streaming=False)
    return str(await agent.run(question))


def trace(provider):
    from openinference.instrumentation.llama_index import LlamaIndexInstrumentor

    LlamaIndexInstrumentor().instrument(tracer_provider=provider)
