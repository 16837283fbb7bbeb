import os
from pathlib import Path

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool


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
    llm, tools = LLM(model=os.environ["MODEL"]), [parcel_status, refund]
    agent = Agent(role="Clerk", goal="Help.", backstory="Knows parcels.", llm=llm, tools=tools)
    task = Task(description="{question}", expected_output="One sentence.", agent=agent)
    return Crew(agents=[agent], tasks=[task]).kickoff(inputs={"question": question}).raw


def trace(provider):
    from openinference.instrumentation.crewai import CrewAIInstrumentor
    from openinference.instrumentation.openai import OpenAIInstrumentor

    CrewAIInstrumentor().instrument(tracer_provider=provider)
    OpenAIInstrumentor().instrument(tracer_provider=provider)
