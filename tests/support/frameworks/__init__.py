"""One small agent for each real framework, traced as its own docs say and with nothing of ours.

Each `*_app.py` runs in an environment of its own. It has `answer(question)`, `trace(provider)`,
and two tools: one reads a parcel's state as an object, and one pays a refund and returns a text.
"""

import os
import shutil
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.environments import environment
from tests.support.providers import Call, Says, Tokens

_EXPORTER = "opentelemetry-exporter-otlp-proto-http"
_NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "ANONYMIZED_TELEMETRY": "false",
    "AZURE_TELEMETRY_DISABLED": "true",
}
TOKENS = Tokens(input=1000, output=100)


@dataclass
class Framework:
    app: str
    requirements: tuple[str, ...]
    model: str
    settings: dict = field(default_factory=dict)

    def copy_to(self, folder):
        folder.mkdir()
        shutil.copy(Path(__file__).with_name(f"{self.app}_app.py"), folder / "app.py")
        shutil.copy(Path(__file__).with_name("record.py"), folder)

    def run(self, folder, settings, *words):
        python = environment(*self.requirements, _EXPORTER) / "python"
        own = {"MODEL": self.model, "CREWAI_STORAGE_DIR": str(folder / "crewai")} | self.settings
        env = os.environ | _NO_TELEMETRY | own | settings
        return subprocess.run([python, *words], cwd=folder, env=env, capture_output=True, text=True)


_ADK = ("google-adk==2.17.1", "openinference-instrumentation-google-adk==1.1.2")
_ADK_CONTENT = {
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "SPAN_ONLY",
    "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": "true",
}
_ADK_FIRST_SCHEMA = {
    "ADK_TELEMETRY_SCHEMA_VERSION_OPT_IN": "1",
    "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": "true",
}
_STRANDS = ("strands-agents==1.70.0",)
_LATEST = {"OTEL_SEMCONV_STABILITY_OPT_IN": "gen_ai_latest_experimental"}
_SONNET = "us.anthropic.claude-sonnet-4-20250514-v1:0"
FRAMEWORKS = {
    "adk": Framework("adk", _ADK, "gemini-2.5-flash", _ADK_CONTENT),
    "adk-first-schema": Framework("adk", _ADK, "gemini-2.5-flash", _ADK_FIRST_SCHEMA),
    "adk-openinference": Framework("adk", _ADK, "gemini-2.5-flash", {"OPENINFERENCE": "1"}),
    "strands": Framework("strands", _STRANDS, _SONNET),
    "strands-latest": Framework("strands", _STRANDS, _SONNET, _LATEST),
    "llamaindex": Framework(
        "llamaindex",
        (
            "llama-index-core==0.14.26",
            "llama-index-llms-openai==0.9.1",
            "openinference-instrumentation-llama-index==4.6.1",
        ),
        "gpt-4o-mini",
    ),
    "crewai": Framework(
        "crewai",
        (
            "crewai==1.15.44",
            "openinference-instrumentation-crewai==1.1.21",
            "openinference-instrumentation-openai==0.1.81",
        ),
        "gpt-4o-mini",
    ),
    "semantic-kernel": Framework(
        "semantic_kernel",
        ("semantic-kernel==1.45.0", "opentelemetry-instrumentation-logging==0.67b2"),
        "gpt-4o-mini",
        {"SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE": "true"},
    ),
}


def parcel_model(asked):
    """Looks the parcel up, refunds it, and answers, but only if each tool's result came back."""
    code = "PX" + " ".join(text for _, text in asked.turns).partition("PX")[2][0]
    results = [text for role, text in asked.turns if role == "tool"]
    if len(results) < 2:
        wanted = ("parcel_status", "refund")[len(results)]
        name = next(name for name in asked.tools if name.endswith(wanted))
        return Says("", [Call(name, {"code": code}, f"call_{len(results)}")], TOKENS)
    understood = "lost" in results[0] and "Paid" in results[1]
    return Says(f"{code} was lost, and is refunded." if understood else "No idea.", tokens=TOKENS)
