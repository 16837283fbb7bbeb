"""Traces in the terminal."""

from collections import defaultdict
from collections.abc import Iterator

from rich.text import Text

from goldtrace_cli.output import console, local_time, plain, print_table, short_id
from goldtrace_schemas.api.traces import ListedTrace
from goldtrace_schemas.span import Span
from goldtrace_schemas.trace import LlmCall, Trace
from goldtrace_schemas.wording import amount, one_line

_DEEPEST_INDENT = 20


def print_trace_list(traces: list[ListedTrace]) -> None:
    width = max(console().width - 85, 24)
    print_table(
        ["Trace", "Started", "Workflow", "Latency", "Cost", "Status", "Input"],
        (
            [
                short_id(trace.trace_id),
                local_time(trace.started_at),
                one_line(_workflow(trace), 30),
                amount(trace.latency_ms, "ms"),
                amount(trace.cost_usd, "usd"),
                _status(trace),
                one_line(trace.input_preview, width),
            ]
            for trace in traces
        ),
    )


def print_trace(trace: Trace) -> None:
    out = console()
    for label, value in _facts(trace).items():
        if value:
            out.print(Text.assemble((f"{label:<13}", "bold"), plain(value)), soft_wrap=True)
    out.print()
    details = {call.span_id: _call_details(call) for call in trace.llm_calls}
    for call in (*trace.tool_calls, *trace.retrievals):
        details[call.span_id] = f"{one_line(call.arguments, 60)} → {one_line(call.result, 60)}"
    for branch, span in _tree(trace.spans):
        milliseconds = max(span.end_ns - span.start_ns, 0) / 1e6
        line = Text.assemble((branch, "dim"), plain(one_line(span.name, 80), "bold"))
        line += plain(f"  {amount(milliseconds, 'ms')}  {details.get(span.span_id, '')}", "dim")
        if span.status == "error":
            line += plain(f"  error: {one_line(span.status_message, 120)}", "red")
        line.rstrip()
        out.print(line, soft_wrap=True)


def _facts(trace: Trace) -> dict[str, str | None]:
    usage = trace.usage
    return {
        "Trace": trace.trace_id if trace.complete else f"{trace.trace_id} (incomplete)",
        "Workflow": _workflow(trace),
        "Started": local_time(trace.started_at) if trace.started_at else None,
        "Latency": amount(trace.latency_ms, "ms"),
        "Tokens": f"{usage.input_tokens:,} in, {usage.output_tokens:,} out",
        "Cost": "unknown" if trace.cost_usd is None else amount(trace.cost_usd, "usd"),
        "User": trace.user,
        "Conversation": trace.conversation,
        "Tags": ", ".join(trace.tags),
        "Feedback": "; ".join(
            f"{given.score:g} {given.comment or ''}".strip() for given in trace.feedback
        ),
        "Input": None if trace.input is None else one_line(trace.input, 2000),
        "Output": None if trace.output is None else one_line(trace.output, 2000),
        "Error": trace.error,
        "No replay": trace.not_replayable_reason,
    }


def _tree(everything: list[Span]) -> Iterator[tuple[str, Span]]:
    """Each span once, after its parent, with the lines that lead to it."""
    spans = sorted((s for s in everything if s.kind != "log"), key=lambda s: s.start_ns)
    children = defaultdict(list)
    for span in spans:
        children[span.parent_span_id].append(span)
    unseen = {span.span_id for span in spans}
    roots = [span for span in spans if span.parent_span_id not in unseen]
    # Spans that name each other as parents have no root, so any that is left over starts a tree.
    for root in roots + spans:
        stack = [("", "", root)]
        while stack:
            branch, trunk, span = stack.pop()
            if span.span_id not in unseen:
                continue
            unseen.remove(span.span_id)
            yield branch, span
            trunk = trunk[-3 * _DEEPEST_INDENT :]
            for index, child in enumerate(reversed(children[span.span_id])):
                fork, below = ("├─ ", "│  ") if index else ("└─ ", "   ")
                stack.append((trunk + fork, trunk + below, child))


def _call_details(call: LlmCall) -> str:
    parts = [call.model or "unknown model"]
    if usage := call.usage:
        parts.append(f"{usage.input_tokens:,} → {usage.output_tokens:,} tokens")
    if call.cost_usd is not None:
        parts.append(amount(call.cost_usd, "usd"))
    return ", ".join(parts)


def _workflow(trace: Trace | ListedTrace) -> str:
    return " ".join(filter(None, [trace.workflow, trace.version]))


def _status(trace: ListedTrace) -> Text:
    if trace.error is not None:
        return plain("error", "red")
    return plain("ok") if trace.complete else plain("incomplete", "yellow")
