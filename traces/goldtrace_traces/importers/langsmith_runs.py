"""LangSmith's run records, from its SDK, API or CLI, as the spans its own exporter would send."""

from collections.abc import Iterator
from typing import Any

from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.span import Span
from goldtrace_traces.dialects import langsmith
from goldtrace_traces.dialects.payloads import request_settings
from goldtrace_traces.dialects.values import as_dict, as_list, as_name, first
from goldtrace_traces.importers.fields import attribute, derived_id, epoch_ns, hex_id, json_text

Run = dict[str, Any]


def read(record: Run) -> list[Span] | None:
    runs = record["runs"] if isinstance(record.get("runs"), list) else [record]
    if runs and all(map(_is_run, runs)):
        return [span for run in runs for span in _run_spans(run)]
    return None


def _is_run(record: Any) -> bool:
    return (
        isinstance(record, dict) and "run_type" in record and ("id" in record or "run_id" in record)
    )


def _run_spans(top: Run) -> Iterator[Span]:
    """The run's span, and those of the runs nested in it."""
    waiting: list[tuple[Run, Span | None]] = [(top, None)]
    while waiting:
        run, parent = waiting.pop()
        yield (span := _span(run, parent))
        waiting += [(as_dict(child), span) for child in as_list(run.get("child_runs"))]


def _span(run: Run, nested_in: Span | None) -> Span:
    run_id, parent_id = as_name(first(run, "id", "run_id")), as_name(run.get("parent_run_id"))
    if run_id is None:
        raise GoldtraceError("a run has no id.")
    start_ns = epoch_ns(run.get("start_time"), "start_time")
    error = as_name(run.get("error"))
    return Span(
        trace_id=nested_in.trace_id if nested_in else _trace_id(run, None if parent_id else run_id),
        span_id=_span_id(run_id),
        parent_span_id=nested_in.span_id if nested_in else _span_id(parent_id),
        name=attribute(as_name(run.get("name")) or ""),
        start_ns=start_ns,
        end_ns=epoch_ns(run["end_time"], "end_time") if run.get("end_time") else start_ns,
        status="error" if error or run.get("status") == "error" else "ok",
        status_message=attribute(error or ""),
        attributes={
            attribute(key): attribute(value)
            for key, value in (_attributes(run) | {"langsmith.span.id": run_id}).items()
            if value not in (None, "")
        },
        scope="langsmith",
    )


def _trace_id(run: Run, own_id: str | None) -> str:
    # A dotted order is the path from the root, each step a time, a Z and an id.
    root_id = (as_name(run.get("dotted_order")) or "").partition(".")[0].partition("Z")[2]
    named = as_name(run.get("trace_id")) or root_id or own_id
    if named is None:
        raise GoldtraceError("a run has a parent but no trace_id. Export that field too.")
    return hex_id(named, 32)


def _span_id(run_id: str | None) -> str:
    # Half of a version 7 UUID is mostly its time, which runs that start together share.
    return derived_id(run_id.lower(), 16) if run_id else ""


def _attributes(run: Run) -> dict[str, Any]:
    extra = as_dict(run.get("extra"))
    metadata = as_dict(extra.get("metadata")) | as_dict(run.get("custom_metadata"))
    attributes = {
        langsmith.KIND: run.get("run_type") or "chain",
        langsmith.INPUTS: run.get("inputs"),
        langsmith.OUTPUTS: run.get("outputs"),
        "langsmith.span.tags": ", ".join(filter(None, map(as_name, as_list(run.get("tags"))))),
        **{langsmith.METADATA + key: value for key, value in metadata.items()},
    }
    # A parent's counts are the totals of the runs under it.
    if run.get("run_type") in ("llm", "embedding"):
        usage = run | as_dict(run.get("token_usage"))
        invocation = as_dict(extra.get("invocation_params"))
        cache = as_dict(usage.get("prompt_token_details"))
        attributes |= {
            "gen_ai.request.model": first(invocation, "model", "model_name"),
            "gen_ai.tool.definitions": invocation.get("tools") and json_text(invocation["tools"]),
            "gen_ai.usage.input_tokens": usage.get("prompt_tokens") or None,
            "gen_ai.usage.output_tokens": usage.get("completion_tokens") or None,
            "gen_ai.usage.cache_read.input_tokens": cache.get("cache_read"),
            **{f"gen_ai.request.{k}": v for k, v in request_settings(invocation).items()},
        }
    return attributes
