"""What a custom evaluator is given, and what `run_suite` returns.

Their fields are public and their methods are not. A later release may add fields.
"""

from goldtrace_schemas.case import Case, CaseReview
from goldtrace_schemas.run import Run
from goldtrace_schemas.score import Score
from goldtrace_schemas.span import Span
from goldtrace_schemas.trace import (
    Document,
    Feedback,
    LlmCall,
    Message,
    Recording,
    Retrieval,
    RolloutMark,
    ToolCall,
    ToolDefinition,
    ToolRequest,
    Trace,
    Usage,
)

__all__ = [
    "Case",
    "CaseReview",
    "Document",
    "Feedback",
    "LlmCall",
    "Message",
    "Recording",
    "Retrieval",
    "RolloutMark",
    "Run",
    "Score",
    "Span",
    "ToolCall",
    "ToolDefinition",
    "ToolRequest",
    "Trace",
    "Usage",
]
