"""How each instrumentation library writes its spans. One trace may mix several."""

from goldtrace_schemas import attributes as keys
from goldtrace_schemas.span import Span
from goldtrace_traces.dialects import (
    genai,
    langfuse,
    langsmith,
    litellm,
    mlflow,
    openinference,
    openllmetry,
    pydantic_ai,
    vercel,
)
from goldtrace_traces.dialects.goldtrace import Goldtrace
from goldtrace_traces.dialects.step import SpanReader

# An attribute that only this library writes.
_MARKS: tuple[tuple[str, type[SpanReader]], ...] = (
    (keys.KIND, Goldtrace),
    (openinference.KIND, openinference.OpenInference),
    (langsmith.KIND, langsmith.LangSmith),
    (mlflow.KIND, mlflow.Mlflow),
    (vercel.OPERATION, vercel.Vercel),
    (langfuse.KIND, langfuse.Langfuse),
    (openllmetry.KIND, openllmetry.OpenLlmetry),
    ("traceloop.workflow.name", openllmetry.OpenLlmetry),
    (litellm.CALL_ID, litellm.LiteLlm),
    (litellm.USAGE, litellm.LiteLlm),
)
_GENAI_MARKS = frozenset(
    {
        genai.OPERATION,
        "gen_ai.system",
        "gen_ai.provider.name",
        "gen_ai.request.model",
        "gen_ai.response.model",
        "gen_ai.usage.input_tokens",
        "gen_ai.input.messages",
        "gen_ai.tool.name",
        "llm.request.type",
    }
)


def read_step(span: Span) -> SpanReader:
    attributes = span.attributes
    for mark, dialect in _MARKS:
        if mark in attributes:
            return dialect(span)
    if span.scope == pydantic_ai.SCOPE:
        return pydantic_ai.PydanticAi(span)
    if span.name == litellm.RAW_SPAN:
        return litellm.LiteLlmRaw(span)
    if not _GENAI_MARKS.isdisjoint(attributes):
        return genai.GenAi(span)
    # Apps often set these two by hand, without a span kind.
    if "input.value" in attributes or "output.value" in attributes:
        return openinference.OpenInference(span)
    return SpanReader(span)
