"""Traces the `openai` client, as OpenTelemetry's GenAI conventions describe."""
