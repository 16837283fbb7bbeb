"""What an HTTP candidate answers."""

from contextlib import suppress
from typing import Any

import httpx2
from pydantic import Field, ValidationError

from goldtrace_replay.candidates import outcomes
from goldtrace_schemas.attempt import AttemptStatus, Outcome
from goldtrace_schemas.errors import describe_invalid
from goldtrace_schemas.model import Model
from goldtrace_schemas.trace import Document, Recording, Retrieval, ToolCall, Usage

# The request never reached the workflow. Neither did one that was redirected.
_NOT_THE_WORKFLOW = (401, 403, 404, 405, 407, 502, 503, 504)
_SHOWN_CHARACTERS = 300


class _Reply(Model):
    output: Any
    error: str | None = None
    diverged: str | None = None
    version: str | None = None
    model: str | None = None
    usage: Usage | None = None
    cost_usd: float | None = Field(None, ge=0)
    tool_calls: list[ToolCall] = Field(default_factory=list)
    context: list[str | Document] = Field(default_factory=list)


def outcome_of(response: httpx2.Response, latency_ms: float, recorded: Recording | None) -> Outcome:
    status = response.status_code
    if not response.is_success:
        error = f"The endpoint answered {status}: {response.text[:_SHOWN_CHARACTERS]}"
        ours = status in _NOT_THE_WORKFLOW or status < 400
        return outcomes.failure("fault" if ours else "error", error, latency_ms)
    body: Any = response.text
    with suppress(ValueError, RecursionError):
        body = response.json()
    enveloped = isinstance(body, dict) and "output" in body
    known = {key: body[key] for key in _Reply.model_fields if key in body} if enveloped else None
    try:
        reply = _Reply.model_validate(known or {"output": body})
    except ValidationError as error:
        problem = f"The endpoint's reply does not follow the contract: {describe_invalid(error)}."
        return outcomes.failure("fault", problem, latency_ms)
    recording = _recording(reply)
    recording.latency_ms = latency_ms + outcomes.tool_time(_answered_ms(reply, recorded), recorded)
    ended: AttemptStatus = "diverged" if reply.diverged else "error" if reply.error else "ok"
    return Outcome(status=ended, recording=recording)


def _recording(reply: _Reply) -> Recording:
    call = outcomes.priced_call(reply.model, reply.usage)
    if reply.cost_usd is not None:
        call.cost_usd = reply.cost_usd
    documents = [
        Document(content=each) if isinstance(each, str) else each for each in reply.context
    ]
    return Recording(
        version=reply.version,
        output=reply.output,
        streamed=False if isinstance(reply.output, list) else None,
        error=reply.diverged or reply.error or None,
        usage=reply.usage or Usage(),
        cost_usd=call.cost_usd,
        llm_calls=[call] if reply.model or reply.usage else [],
        tool_calls=reply.tool_calls,
        retrievals=[Retrieval(name="context", documents=documents)] if documents else [],
    )


def _answered_ms(reply: _Reply, recorded: Recording | None) -> list[float]:
    unused = [*recorded.tool_calls, *recorded.retrievals] if recorded else []
    times = []
    for call in reply.tool_calls:
        source = next((each for each in unused if each.name == call.name), None)
        if source and call.answered_from == "recording":
            unused.remove(source)
            times.append(source.latency_ms or 0.0)
    return times
