"""The span attributes that Goldtrace's own SDK writes and its dialect reads."""

# The version of what these attributes mean, left out while it is 1. A span of a newer one is
# stored like any other, but is not replayed.
FORMAT = "goldtrace.format"
NEWEST_FORMAT = 1

# "workflow", "tool" or "retriever". The span's name is the function's.
KIND = "goldtrace.kind"
# JSON text. A workflow's input; a tool's or retriever's arguments, as an object by name.
INPUT = "goldtrace.input"
# JSON text. For a generator, the list of what it yielded, or the text if a workflow streamed one.
OUTPUT = "goldtrace.output"
# On a workflow: true if its output is a streamed text, and false if it is a list that is not one.
STREAMED = "goldtrace.streamed"
# JSON text: the Python types that JSON lost in the input and the output. See `goldtrace._types`.
TYPES = "goldtrace.types"
# Why the input or output was not captured whole: "input: why", "output: why", or both.
CAPTURE_PROBLEM = "goldtrace.capture_problem"
# Marks a run imported from a line of a log, which need not tell of its duration or its calls.
FROM_LOG = "goldtrace.from_log"

VERSION = "goldtrace.version"
TAGS = "goldtrace.tags"
USER = "user.id"
CONVERSATION = "gen_ai.conversation.id"
# The class name of the exception; its message is the span's status message.
ERROR_TYPE = "error.type"

WRITES = "goldtrace.writes"
SOURCE_HASH = "goldtrace.source_hash"
# The module and qualified name of a tool or retriever, as in "crm:Tickets.search".
FUNCTION = "goldtrace.function"
# JSON text, on a workflow: a list with the fields of an `McpServer` for each that the app knew.
MCP_SERVERS = "goldtrace.mcp.servers"
# In a replay, the rung that gave a tool's result. It is left out for "live".
ANSWERED_FROM = "goldtrace.answered_from"

# JSON text, on a model call: every key of the request but its model, messages and tools, as sent.
REQUEST_SETTINGS = "goldtrace.request.settings"
# Which API was called, as `LlmCall.api` names it.
API = "goldtrace.api"
# JSON text: the other keys of the request, and a stored reply's items, in the vendor's own shape.
# They refer to the texts in the `gen_ai` attributes, as `references.py` describes.
REQUEST_WIRE = "goldtrace.request.wire"
REPLY_WIRE = "goldtrace.reply.wire"
# The attribute for each field of `Usage`. The conventions have names for only some of them.
USAGE = {
    "input_tokens": "gen_ai.usage.input_tokens",
    "output_tokens": "gen_ai.usage.output_tokens",
    "cached_input_tokens": "gen_ai.usage.cache_read.input_tokens",
    "cache_write_tokens": "gen_ai.usage.cache_creation.input_tokens",
    "cache_write_1h_tokens": "goldtrace.usage.cache_creation_1h.input_tokens",
    "reasoning_tokens": "gen_ai.usage.reasoning.output_tokens",
    "audio_input_tokens": "gen_ai.usage.audio.input_tokens",
    "cached_audio_tokens": "gen_ai.usage.audio.cache_read.input_tokens",
    "audio_output_tokens": "gen_ai.usage.audio.output_tokens",
    "web_searches": "goldtrace.usage.web_searches",
}

# How many attributes and events a span lost to the limits of the app's tracer. These are
# OpenTelemetry's names for the counts in a format that has no field for them.
DROPPED_ATTRIBUTES = "otel.dropped_attributes_count"
DROPPED_EVENTS = "otel.dropped_events_count"

# Fingerprints of the user's redaction patterns that have already been run on this span.
REDACTED_PATTERNS = "goldtrace.redacted_patterns"

ROLLOUT = "goldtrace.rollout.name"
ROLLOUT_NAME_PATTERN = r"\w[\w.-]{0,99}"
ROLLOUT_ARM = "goldtrace.rollout.arm"
ROLLOUT_SHARE = "goldtrace.rollout.share"
ROLLOUT_CANARY = "goldtrace.rollout.canary"
# A hash of the sticky key, which tells one user's requests from another's.
ROLLOUT_UNIT = "goldtrace.rollout.unit"
# A log record with these marks is sent as a request starts, so that one that never ends counts.
ROLLOUT_EVENT = "goldtrace.rollout.assigned"

# A log record with this event name is feedback on the trace that it names.
FEEDBACK_EVENT = "goldtrace.feedback"
FEEDBACK_SCORE = "goldtrace.feedback.score"
FEEDBACK_COMMENT = "goldtrace.feedback.comment"
