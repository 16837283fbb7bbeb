"""Answer tools and retrievers in their place."""

import json
from typing import Any

from goldtrace import _spans
from goldtrace._interception import Answer, MarkedFunction
from goldtrace_replay.worker import cases, channel, recorded_errors
from goldtrace_replay.worker.matching import Remaining, shape_of
from goldtrace_replay.worker.messages import RecordedCall, ToolPlan, WorkerPlan
from goldtrace_schemas import attributes

_DEFAULT = ToolPlan()
_SHOWN_CALLS = 3
_SHOWN_CHARACTERS = 300


class NotReplayedError(RuntimeError):
    """Raised in the app, in place of a tool that has no answer and must not run."""


def writes(step: MarkedFunction, plan: WorkerPlan) -> bool:
    declared = plan.tools.get(step.name, _DEFAULT).writes
    return step.writes or declared or step.name in plan.recorded_writes


def policy_of(step: MarkedFunction, plan: WorkerPlan) -> str:
    policy = plan.tools.get(step.name, _DEFAULT).policy
    if policy == "stub":
        return policy
    if writes(step, plan):
        return "recorded"
    return "live" if plan.record else policy


class Answerer:
    def __init__(self, plan: WorkerPlan) -> None:
        self._plan = plan

    def answer(self, step: MarkedFunction, arguments: dict[str, Any]) -> Answer | None:
        arguments = cases.as_recorded(arguments)
        tool = self._plan.tools.get(step.name, _DEFAULT)
        policy = policy_of(step, self._plan)
        if policy == "live":
            return None
        if writes(step, self._plan) and (span := _spans.current.get()):
            span.attributes[attributes.WRITES] = True  # even if only the suite says so
        if policy == "stub":
            return Answer("stub", tool.stub)
        if (run := cases.find()) is None:
            reason = _no_case(step)
            cases.refuse(reason)
            raise NotReplayedError(reason)
        with run.lock:
            remaining = _remaining(run, step, tool)
            if writes(step, self._plan):
                call = remaining.next()
                return _replay(call, step, run) if call else Answer("stub", tool.stub)
            call = remaining.matching(arguments)
            if call is None and tool.on_miss == "next":
                call = remaining.next()
            if call is not None:
                return _replay(call, step, run)
            if tool.on_miss == "live":
                return None
            reason = _divergence(step, arguments, remaining)
        run.set_failure("diverged", reason)
        raise NotReplayedError(reason)


def _remaining(run: cases.CaseRun, step: MarkedFunction, tool: ToolPlan) -> Remaining:
    if step.name not in run.answers:
        calls = run.request.calls.get(step.name, [])
        run.answers[step.name] = Remaining(calls, shape_of(step.function), tool.match_on)
    remaining: Remaining = run.answers[step.name]
    return remaining


def _replay(call: RecordedCall, step: MarkedFunction, run: cases.CaseRun) -> Answer:
    run.answered_ms.append(call.latency_ms or 0.0)
    if call.error is None and call.error_type is None:
        return Answer("recording", _result(call, step))
    error = recorded_errors.rebuild(call.error_type, call.error or "", step.function)
    return Answer("recording", call.result, error)


def _result(call: RecordedCall, step: MarkedFunction) -> Any:
    """LangChain's retrievers return documents whose text is named `page_content`."""
    is_langchain = getattr(step.function, "__name__", "").endswith("get_relevant_documents")
    if not is_langchain or not isinstance(call.result, list):
        return call.result
    return [
        {"page_content": each.get("content"), **each} if isinstance(each, dict) else each
        for each in call.result
    ]


def _no_case(step: MarkedFunction) -> str:
    where = (
        "outside any case: on import, or by work that outlived its case"
        if channel.connected()
        else "in a child process, which has no recording"
    )
    return (
        f"The {step.kind} `{step.name}` was not run, because it was called {where}. "
        f"To give it a fixed result, add `tools: {{{step.name}: {{policy: stub, stub: ...}}}}`."
    )


def _divergence(step: MarkedFunction, arguments: dict[str, Any], remaining: Remaining) -> str:
    called = f"`{step.name}` was called with {_shown(arguments)}"
    if not remaining.calls:
        return (
            f"{called}, but the case has no recorded call of it. Record one with `goldtrace "
            f"baseline freeze --record`, or add `tools: {{{step.name}: live}}` if it only reads."
        )
    unused = remaining.unused()
    recorded = ", ".join(_shown(c.arguments) for c in (unused or remaining.calls)[:_SHOWN_CALLS])
    return (
        f"{called}, but the recording {'has' if unused else 'has no call left after'} {recorded}. "
        f"Under `tools: {step.name}:`, set `match_on` to the arguments that matter, "
        "or `on_miss` to next or live."
    )


def _shown(arguments: Any) -> str:
    text = json.dumps(arguments, ensure_ascii=False)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}…"
