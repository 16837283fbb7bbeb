"""Answer tools and retrievers in their place.

A read is answered by the first rung of a ladder that applies: the tool itself if it is local, the
case's recording, another case's, a recording of the same query in other words, and the live tool.
With no rung left, the attempt has diverged and is not scored. A write never runs.
"""

import functools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

from goldtrace_evaluators.arguments import same_write
from goldtrace_replay.worker import cases, clock, identity, misses, recorded_errors, trial
from goldtrace_replay.worker.dataset_reads import DatasetReads
from goldtrace_replay.worker.matching import Arguments, CaseCalls, shape_of
from goldtrace_replay.worker.messages import RecordedCall, ToolPlan, WorkerPlan
from goldtrace_replay.worker.sdk import Answer, MarkedFunction, RunWithin, open_spans, with_types
from goldtrace_replay.worker.stand_ins import with_secrets_of
from goldtrace_schemas import attributes, mcp
from goldtrace_schemas.canonical import canonical_json

_Found = tuple[Literal["recording", "shared", "reworded"], RecordedCall]


class NotReplayedError(RuntimeError):
    """Raised in the app, in place of a tool that has no answer and must not run."""


def writes(step: MarkedFunction, plan: WorkerPlan) -> bool:
    declared = identity.settings_of(step, plan).writes
    if declared is False and mcp.is_path(step.path):  # Its server may simply have given no hint.
        return False
    return step.writes or declared or step.name in plan.recorded_writes


def cannot_be_live(step: MarkedFunction) -> str:
    hint = " If it only reads, add `writes: false`." if mcp.is_path(step.path) else ""
    return (
        f"tools.{step.name} cannot be live: it writes, so replay never runs it. "
        f"Remove the setting, or use `policy: stub`.{hint}"
    )


def policy_of(step: MarkedFunction, plan: WorkerPlan) -> str:
    """Say where a tool's results come from first: `stub`, `recorded`, `live` or `local`."""
    policy = identity.settings_of(step, plan).policy
    if policy == "stub":
        return policy
    if writes(step, plan):
        return "recorded"
    if plan.record:
        return "live"
    if policy == "auto":
        is_local = step.name in plan.ladder.local or step.path in plan.ladder.local
        return "local" if is_local else "recorded"
    return policy


class Answerer:
    def __init__(self, plan: WorkerPlan) -> None:
        self._plan = plan
        self._paths = {
            name: {call.function for case in by_case for call in case.calls if call.function}
            for name, by_case in plan.ladder.reads.items()
        }
        self._datasets: dict[tuple[str, str], DatasetReads] = {}

    def answer(self, step: MarkedFunction, arguments: Arguments) -> Answer | RunWithin:
        given, arguments = arguments, cases.as_recorded(arguments)
        tool, policy = identity.settings_of(step, self._plan), policy_of(step, self._plan)
        if span := open_spans.current.get():  # The suite may say otherwise than the tool does.
            span.attributes[attributes.WRITES] = writes(step, self._plan)
        if policy == "live":
            return _LIVE
        if policy == "stub":
            return Answer("stub", tool.stub)
        if (run := cases.find()) is None:
            reason = misses.no_case(step)
            cases.refuse(reason)
            raise NotReplayedError(reason)
        # A tool was tried on its recorded conversation, and knows nothing of a fresh one.
        if policy == "local" and arguments == given:
            return RunWithin("local", functools.partial(_offline, step, run))
        return self._look_up(run, step, tool, arguments)

    def _look_up(
        self, run: cases.CaseRun, step: MarkedFunction, tool: ToolPlan, arguments: Arguments
    ) -> Answer | RunWithin:
        wanted = shape_of(step.function).compared(arguments, tool.match_on)
        with run.lock:
            case = self._case_calls(run, step, tool)
            if writes(step, self._plan):
                if (call := _find_write(run, tool, case, wanted)) is None:
                    return Answer("stub", tool.stub)
                return _replay("recording", call, step, run)
            found = self._find_read(run, step, tool, case, wanted)
            if found and found[1].whole:
                return _replay(*found, step, run)
            if tool.on_miss == "live":
                return _LIVE
        if run.problem:  # only the first reason is reported, and wording one takes a search
            reason = f"Replay has no recorded result for this call of `{step.name}`."
        elif found:
            reason = misses.not_whole(step)
        else:
            reason = misses.not_recorded(step, arguments, wanted, case)
        if span := open_spans.current.get():
            span.attributes[attributes.ANSWERED_FROM] = "none"
        run.set_failure("diverged", reason)
        raise NotReplayedError(reason)

    def _find_read(
        self,
        run: cases.CaseRun,
        step: MarkedFunction,
        tool: ToolPlan,
        case: CaseCalls,
        wanted: Arguments,
    ) -> _Found | None:
        call = case.take_equal(wanted, repeats=True) or case.take_for_any(repeats=True)
        if call := call or _take_scrubbed(run, case, wanted):
            return "recording", call
        dataset = self._dataset(step)
        may_share = self._plan.ladder.shares and tool.match_on is None
        if may_share and (call := dataset.shared(wanted)):
            return "shared", call
        if call := case.take_fitting(
            wanted, lambda old: dataset.is_reworded(old, wanted), repeats=True
        ):
            return "reworded", call
        if tool.on_miss == "next" and (call := case.take_next()):
            return "recording", call
        return None

    def _case_calls(self, run: cases.CaseRun, step: MarkedFunction, tool: ToolPlan) -> CaseCalls:
        key = f"{step.name} {step.path}"
        if key not in run.answers:
            learnt = self._plan.ladder.learnt.get(run.request.case_id, {})
            calls = [*run.request.calls.get(step.name, []), *learnt.get(step.name, [])]
            own = identity.own_calls(step, calls, self._paths.get(step.name, ()))
            run.answers[key] = CaseCalls(own, shape_of(step.function), tool.match_on)
        case: CaseCalls = run.answers[key]
        return case

    def _dataset(self, step: MarkedFunction) -> DatasetReads:
        key = step.name, step.path
        if key not in self._datasets:
            with cases.not_counted():
                self._datasets[key] = DatasetReads(step, self._plan.ladder.reads.get(step.name, []))
        return self._datasets[key]


# A live tool may sign its requests, so it sees the real time.
_LIVE = RunWithin("live", functools.partial(clock.set_to, None))


@contextmanager
def _offline(step: MarkedFunction, run: cases.CaseRun) -> Iterator[None]:
    """A refused connection leaves the attempt unscored, whatever the tool does with the error."""
    effects = None
    try:
        with trial.offline() as effects:
            yield
    finally:
        if effects and effects.connected:
            run.set_failure("diverged", misses.went_online(step, effects.connected))


def _take_scrubbed(run: cases.CaseRun, case: CaseCalls, wanted: Arguments) -> RecordedCall | None:
    if not case.has_stand_ins:
        return None
    key, sources = canonical_json(wanted), _sources(run)
    return case.take_fitting(
        wanted,
        lambda old: canonical_json(with_secrets_of(wanted, old, sources)) == key,
        repeats=True,
    )


def _find_write(
    run: cases.CaseRun, tool: ToolPlan, case: CaseCalls, wanted: Arguments
) -> RecordedCall | None:
    """A write gets only its own result, or a refund of 4,150 would be told "refunded 41.50"."""
    if call := case.take_equal(wanted, repeats=False) or case.take_for_any(repeats=False):
        return call
    sources = _sources(run)
    return case.take_fitting(
        wanted,
        lambda old: same_write(
            with_secrets_of(wanted, old, sources), wanted, sources, tool.argument_rules
        ),
        repeats=False,
    )


def _sources(run: cases.CaseRun) -> str:
    """Give the text of all that the workflow was told: its input, and what its reads returned."""
    if "sources" not in run.answers:
        calls = (call for each in run.request.calls.values() for call in each)
        told = [run.request.input, *(call.result for call in calls if not call.writes)]
        run.answers["sources"] = json.dumps(told, ensure_ascii=False)
    text: str = run.answers["sources"]
    return text


def _replay(
    rung: Literal["recording", "shared", "reworded"],
    call: RecordedCall,
    step: MarkedFunction,
    run: cases.CaseRun,
) -> Answer:
    run.answered_ms.append(call.latency_ms or 0.0)
    result = with_types(call.result, (call.types or {}).get("output"))
    if call.error is None and call.error_type is None:
        return Answer(rung, _as_documents(result, step))
    error = recorded_errors.rebuild(call.error_type, call.error or "", step.function)
    return Answer(rung, result, error)


def _as_documents(result: Any, step: MarkedFunction) -> Any:
    """LangChain's retrievers return documents whose text is named `page_content`."""
    is_langchain = getattr(step.function, "__name__", "").endswith("get_relevant_documents")
    if not is_langchain or not isinstance(result, list):
        return result
    return [
        {"page_content": each.get("content"), **each} if isinstance(each, dict) else each
        for each in result
    ]
