import os
from pathlib import Path

from strands import Agent, tool


@tool
def parcel_status(code: str) -> dict:
    """Look up a parcel."""
    return {"code": code, "state": os.environ["STATE"], "days": 2}


@tool
def refund(code: str) -> str:
    """Refund a parcel."""
    with Path("ledger").open("a") as ledger:
        print(code, file=ledger)
    return f"Paid for {code}."


def answer(question):
    tools = [parcel_status, refund]
    agent = Agent(os.environ["MODEL"], tools=tools, system_prompt="Help.", callback_handler=None)
    return str(agent(question))


def trace(provider):
    """Strands uses the global provider."""
