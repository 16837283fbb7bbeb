"""A case as a worker needs it, and a worker's report as an outcome."""

from concurrent.futures import Future
from typing import Any

from goldtrace_replay.candidates.capture_gaps import is_whole
from goldtrace_replay.candidates.recorded_tools import servers_of
from goldtrace_replay.worker.messages import Finished, RecordedCall, RunCase
from goldtrace_schemas import attributes
from goldtrace_schemas.attempt import AttemptStatus, Outcome
from goldtrace_schemas.case import Case
from goldtrace_schemas.span import Span
from goldtrace_schemas.trace import LlmCall, Recording, Retrieval, ToolCall, Trace, Usage

_TRACE_ID = "1" * 32
_ROOT_ID = "1" * 16
_NOTHING = Recording.model_construct()


def recorded_calls(case: Case) -> list[ToolCall]:
    return [*case.recorded.tool_calls, *case.recorded.retrievals] if case.recorded else []


def request_for(number: int, case: Case) -> RunCase:
    recorded = case.recorded or _NOTHING
    return RunCase(
        number,
        case.input,
        calls_by_name(recorded),
        case_id=case.id,
        started_at=start_of(recorded),
        input_types=recorded.types.get("input"),
        mcp_servers=tuple(servers_of([recorded])),
    )


def start_of(recording: Recording) -> float | None:
    return recording.started_at.timestamp() if recording.started_at else None


def calls_by_name(recording: Recording) -> dict[str, list[RecordedCall]]:
    calls: dict[str, list[RecordedCall]] = {}
    for call in (*recording.tool_calls, *recording.retrievals):
        recorded = RecordedCall(
            call.arguments,
            result_of(call),
            call.error,
            call.error_type,
            call.latency_ms,
            call.source_hash,
            call.function,
            call.types or None,
            call.writes,
            is_whole(call),
        )
        calls.setdefault(call.name, []).append(recorded)
    return calls


def result_of(call: ToolCall) -> Any:
    """Other libraries record a retriever's documents, but not the value that it returned."""
    if call.result is None and isinstance(call, Retrieval) and call.source_hash is None:
        return [document.model_dump(exclude_none=True) for document in call.documents]
    return call.result


def failure(status: AttemptStatus, error: str, latency_ms: float | None = None) -> Outcome:
    return Outcome(status=status, recording=Recording(error=error, latency_ms=latency_ms))


def cancel(future: Future[Outcome]) -> None:
    if future.cancel():
        future.set_running_or_notify_cancel()  # else `concurrent.futures.wait` never sees it


def frozen(timeout: float) -> Outcome:
    error = f"No answer within the timeout of {timeout:g} s; the workflow held the interpreter."
    return failure("timeout", error, timeout * 1000)


def outcome_of(finished: Finished, case: Case) -> Outcome:
    recording = Recording(
        workflow=finished.workflow,
        version=finished.version,
        output=finished.output,
        streamed=finished.streamed or (False if isinstance(finished.output, list) else None),
        error=finished.error,
        latency_ms=finished.latency_ms + tool_time(finished.answered_ms, case.recorded),
        cost_usd=0.0,
    )
    if finished.spans or finished.foreign_spans:
        ours = _read(finished.spans)
        recording.tool_calls, recording.retrievals = ours.tool_calls, ours.retrievals
        if finished.status == "diverged":
            _end_at_first_miss(recording, finished.spans)
        set_model_calls(recording, _model_calls(ours.llm_calls, finished))
    if finished.reached_out and not recording.llm_calls:
        recording.cost_usd = None  # it may have called a model through a client that we cannot see
    return Outcome(status=finished.status, recording=recording)


def _end_at_first_miss(recording: Recording, spans: list[Span]) -> None:
    """Drop the calls after a miss: they answer an error that production would not have given."""
    missed = (s.start_ns for s in spans if s.attributes.get(attributes.ANSWERED_FROM) == "none")
    if (first := min(missed, default=None)) is not None:
        later = {span.span_id for span in spans if span.start_ns > first}
        recording.tool_calls = [c for c in recording.tool_calls if c.span_id not in later]
        recording.retrievals = [c for c in recording.retrievals if c.span_id not in later]


def set_model_calls(recording: Recording, calls: list[LlmCall]) -> None:
    """Also sets the totals. A call that was refused, with no usage and no output, is free."""
    billed = [call for call in calls if call.usage or call.output or not call.error]
    used = [call.usage for call in billed if call.usage]
    costs = [call.cost_usd for call in billed if call.cost_usd is not None]
    recording.llm_calls = calls
    recording.usage = Usage.total(used)
    recording.cost_usd = sum(costs) if len(costs) == len(billed) else None


def tool_time(answered_ms: list[float], recorded: Recording | None) -> float:
    """Tools that ran side by side took no longer than the time that the recording left them."""
    if not answered_ms or recorded is None:
        return 0.0
    total, whole = sum(answered_ms), recorded.latency_ms
    if whole is None or whole < max(answered_ms):
        return total
    left = whole - sum(call.latency_ms or 0 for call in recorded.llm_calls)
    return min(total, max(left, *answered_ms))


def _model_calls(ours: list[LlmCall], finished: Finished) -> list[LlmCall]:
    """Each request once: from our spans, else from the app's own."""
    seen = {name for call in ours for name in (call.model, call.response_model)}
    theirs = _read(finished.foreign_spans).llm_calls
    return ours + [
        call for call in theirs if not ours or not {call.model, call.response_model} - {None} & seen
    ]


def priced_call(model: str | None, usage: Usage | None) -> LlmCall:
    from goldtrace_traces.pricing import cost_usd

    return LlmCall(
        model=model, usage=usage, cost_usd=cost_usd(model, usage) if model and usage else None
    )


def _read(spans: list[Span]) -> Trace:
    """Reads as one trace what may have started as several, outside any workflow."""
    if not spans:
        return Trace()
    from goldtrace_traces.reading import read_trace

    known = {span.span_id for span in spans}
    for span in spans:
        span.trace_id = _TRACE_ID
        if span.parent_span_id not in known:
            span.parent_span_id = _ROOT_ID
    root = Span(
        _TRACE_ID,
        _ROOT_ID,
        start_ns=min(span.start_ns for span in spans),
        end_ns=max(span.end_ns for span in spans),
        attributes={attributes.KIND: "workflow"},
    )
    return read_trace([root, *spans])
