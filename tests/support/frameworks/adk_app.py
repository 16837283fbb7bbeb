import os
from pathlib import Path

from google.adk import Agent
from google.adk.runners import InMemoryRunner
from google.genai import types


def parcel_status(code: str) -> dict:
    """Look up a parcel."""
    return {"code": code, "state": os.environ["STATE"], "days": 2}


def refund(code: str) -> str:
    """Refund a parcel."""
    with Path("ledger").open("a") as ledger:
        print(code, file=ledger)
    return f"Paid for {code}."


async def answer(question):
    tools = [parcel_status, refund]
    agent = Agent(name="parcels", model=os.environ["MODEL"], instruction="Help.", tools=tools)
    runner = InMemoryRunner(agent, app_name="shop")
    session = await runner.session_service.create_session(app_name="shop", user_id="u1")
    message = types.Content(role="user", parts=[types.Part(text=question)])
    events = runner.run_async(user_id="u1", session_id=session.id, new_message=message)
    return [event async for event in events][-1].content.parts[-1].text


def trace(provider):
    if os.environ.get("OPENINFERENCE"):
        from openinference.instrumentation.google_adk import GoogleADKInstrumentor

        GoogleADKInstrumentor().instrument(tracer_provider=provider)
