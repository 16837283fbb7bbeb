"""An app that has never heard of Goldtrace goes round the whole loop."""

import json
import subprocess
import sys

import pytest

from tests.replay.harness import write
from tests.support.cli import invoke_json
from tests.support.model_server import ModelServer, RawReply, completion
from tests.support.server import Server, wait_until

APP = """
    import os
    import sys

    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor
    from pydantic_ai import Agent, RunContext
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    Agent.instrument_all()

    endpoint = OpenAIProvider(base_url=os.environ["MODEL_URL"], api_key="none")
    agent = Agent(OpenAIChatModel("gpt-4o-mini", provider=endpoint), instructions="Book tables.")

    @agent.tool
    def book_table(context: RunContext[None], city: str, guests: int = 2) -> dict:
        with open("bookings.txt", "a") as bookings:
            print(city, file=bookings)
        return {"reference": f"{city}-{os.getpid()}"}

    def answer(question: str) -> str:
        reply = agent.run_sync(question).output
        provider.force_flush()
        return reply

    if __name__ == "__main__":
        for question in sys.argv[1:]:
            answer(question)
"""
SUITE = """
    dataset: bookings
    candidate: app:answer
    baseline: recorded
    tools:
      book_table: {function: "app:book_table"}
    evaluators:
      golden: {type: equals}
    gate:
      golden: {min: 100%}
      cost: {max_increase: 30%}
"""
CITIES = ["Hanoi", "Hue", "Lisbon"]


def book_then_confirm(request):
    """A stand-in for the model."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return f"Booked: {json.loads(last['content'])['reference']}"
    function = {"name": "book_table", "arguments": json.dumps({"city": last["content"]})}
    wanted = {"id": "call_1", "type": "function", "function": function}
    return RawReply(200, completion(None, tool_calls=[wanted]))


@pytest.mark.long
def test_a_pydantic_ai_app_is_traced_promoted_and_replayed(tmp_path, home, monkeypatch):
    folder = write(tmp_path / "app", {"app.py": APP, "goldtrace.yaml": SUITE})
    suite = folder / "goldtrace.yaml"
    with ModelServer(book_then_confirm) as model, Server(home) as collector:
        monkeypatch.setenv("MODEL_URL", model.base_url)
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        subprocess.run([sys.executable, "app.py", *CITIES], cwd=folder, check=True)
        wait_until(lambda: collector.settle()["traces"] == len(CITIES), "the traces")
        spans = collector.settle()["spans"]
        traces = invoke_json("traces", "list")
        invoke_json("review", "approve", *[trace["trace_id"] for trace in traces])
        invoke_json("dataset", "promote", "bookings")

        model.requests.clear()
        run = invoke_json("replay", "--suite", suite)

        assert run["verdict"] == "pass", run["rules"]
        assert [case["status"] for case in run["cases"]] == ["pass"] * len(CITIES)
        assert len(model.requests) >= 2 * len(CITIES)
        (cost,) = [rule for rule in run["rules"] if rule["kind"] == "cost"]
        assert cost["candidate"] == cost["baseline"] > 0
        assert (folder / "bookings.txt").read_text().split() == CITIES
        assert collector.settle()["spans"] == spans
