"""How each instrumentation library writes its spans. One trace may mix several.

`read_step` wraps a span in the reader of the dialect that claims it. A reader gives the span's
input, output, messages and usage in one shape, and `reading` puts those together as a trace.
"""

from functools import lru_cache
from importlib import import_module

from goldtrace_schemas.span import Span
from goldtrace_traces.dialects.genai import GenAi
from goldtrace_traces.dialects.litellm import RAW_SPAN, LiteLlmRaw
from goldtrace_traces.dialects.openinference import OpenInference
from goldtrace_traces.dialects.step import SpanReader

# The first module that claims a span reads it, so a dialect comes before the one that it extends.
MODULES = (
    "goldtrace",
    "adk",
    "crewai",
    "llamaindex",
    "openinference",
    "langsmith",
    "mlflow",
    "vercel",
    "langfuse",
    "openllmetry",
    "litellm",
    "pydantic_ai",
    "semantic_kernel",
    "spring_ai",
    "strands",
)
_DIALECTS = [
    member
    for module in (import_module(f"{__name__}.{name}") for name in MODULES)
    for member in vars(module).values()
    if isinstance(member, type)
    and issubclass(member, SpanReader)
    and member.__module__ == module.__name__
]
_GENAI_MARKS = frozenset(GenAi.marks)


def read_step(span: Span) -> SpanReader:
    attributes = span.attributes
    for mark, dialect in _claims(span.scope):
        if mark is None or mark in attributes:
            return dialect(span)
    if span.name == RAW_SPAN:
        return LiteLlmRaw(span)
    if not _GENAI_MARKS.isdisjoint(attributes):
        return GenAi(span)
    # Apps often set these two by hand, without a span kind.
    if "input.value" in attributes or "output.value" in attributes:
        return OpenInference(span)
    return SpanReader(span)


@lru_cache(maxsize=256)
def _claims(scope: str) -> list[tuple[str | None, type[SpanReader]]]:
    """List each mark with its dialect. A dialect that owns the scope needs no mark."""
    claims: list[tuple[str | None, type[SpanReader]]] = []
    for dialect in _DIALECTS:
        own = vars(dialect)
        if scope.startswith(own.get("scopes", ())):
            return [*claims, (None, dialect)]
        claims += [(mark, dialect) for mark in own.get("marks", ())]
    return claims
