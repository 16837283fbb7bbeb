import logging
import os
from pathlib import Path

from semantic_kernel.agents import ChatCompletionAgent
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion
from semantic_kernel.functions import KernelPlugin, kernel_function


@kernel_function
def parcel_status(code: str) -> dict:
    """Look up a parcel."""
    return {"code": code, "state": os.environ["STATE"], "days": 2}


@kernel_function
def refund(code: str) -> str:
    """Refund a parcel."""
    with Path("ledger").open("a") as ledger:
        print(code, file=ledger)
    return f"Paid for {code}."


async def answer(question):
    service = OpenAIChatCompletion(ai_model_id=os.environ["MODEL"])
    plugins = [KernelPlugin(name="shop", functions=[parcel_status, refund])]
    agent = ChatCompletionAgent(service=service, instructions="Help.", plugins=plugins)
    return str(await agent.get_response(question))


def trace(provider):
    """Semantic Kernel writes the messages of a model call to its log."""
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
    from opentelemetry.instrumentation.logging.handler import LoggingHandler
    from opentelemetry.sdk._logs import LoggerProvider
    from opentelemetry.sdk._logs.export import BatchLogRecordProcessor

    logs = LoggerProvider()
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    logger = logging.getLogger("semantic_kernel.utils.telemetry")
    logger.addHandler(LoggingHandler(logger_provider=logs))
    logger.setLevel(logging.INFO)
