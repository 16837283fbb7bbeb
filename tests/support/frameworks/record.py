"""Runs `app.answer` on each argument, with the app's telemetry exported as OTLP."""

import asyncio
import inspect
import sys

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor


def only_loopback(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        raise OSError(f"The framework tried to reach {arguments[0]}.")


async def ask(app, questions):
    for question in questions:
        if inspect.iscoroutinefunction(app.answer):
            await app.answer(question)
        else:
            await asyncio.to_thread(app.answer, question)


if __name__ == "__main__":
    sys.addaudithook(only_loopback)
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    import app

    app.trace(provider)
    asyncio.run(ask(app, sys.argv[1:]))
