"""Runs a prompt or model candidate: one request for each case, sent by a worker."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from pathlib import Path

from goldtrace_evaluators.check import is_step
from goldtrace_replay.candidates import outcomes
from goldtrace_replay.candidates.executor import Executor
from goldtrace_replay.candidates.info import CandidateInfo, CandidateUpdate, StepInfo
from goldtrace_replay.candidates.prompts.apis import APIS
from goldtrace_replay.candidates.prompts.dialogue import UnfaithfulError
from goldtrace_replay.candidates.prompts.history import Histories
from goldtrace_replay.candidates.prompts.models import (
    CAP_RAISED,
    TIGHT_CAP,
    refused_settings,
    thought_past_cap,
)
from goldtrace_replay.candidates.prompts.recorded import instructions_of, repeatable_calls, spoken
from goldtrace_replay.candidates.prompts.replies import output_of
from goldtrace_replay.candidates.prompts.request import Request, build_request
from goldtrace_replay.candidates.prompts.routes import aws_region, route_of
from goldtrace_replay.candidates.python_candidate import open_python
from goldtrace_replay.candidates.settings import ExecutionSettings, PromptCandidate
from goldtrace_replay.candidates.supervisor import Supervisor
from goldtrace_schemas.attempt import Outcome
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import LlmCall, Message, Recording, Retrieval
from goldtrace_schemas.wording import as_text, one_line

_WORKFLOW = "goldtrace_replay.worker.prompt_call:complete"


@contextmanager
def open_prompt(
    spec: PromptCandidate,
    settings: ExecutionSettings,
    base_dir: Path,
    cases: Sequence[Case],
    reference: str,
) -> Iterator["PromptExecutor"]:
    prompt = read_prompt(base_dir, spec.prompt, reference) if spec.prompt else None
    chosen = [chosen_call(case, spec) for case in cases]
    # A missing key stops the run before anything is paid for.
    for call in {(each.api, each.provider, each.model): each for each in chosen}.values():
        route_of(call, spec)
    if not cases and (spec.api_key_env or spec.vendor):
        route_of(LlmCall(), spec)
    without_tools = settings.model_copy(update={"tools": {}})
    added = spec.model_dump(include={"provider", "settings"}, exclude_defaults=True)
    with open_python(_WORKFLOW, without_tools, base_dir, [], reference) as workers:
        description = CandidateInfo(
            reference=reference,
            folder=base_dir,
            code=fingerprint([prompt, spec.model, spec.call, *([added] if added else [])]),
            steps=_recorded_steps(cases),
            notes=list(_notes(spec, cases, chosen)),
        )
        yield PromptExecutor(spec, prompt, workers, description, Histories(cases))


class PromptExecutor(Executor):
    """No code of the user's makes the request, so its failure is a fault, never the candidate's."""

    def __init__(
        self,
        spec: PromptCandidate,
        prompt: str | None,
        workers: Supervisor,
        description: CandidateInfo,
        histories: Histories,
    ) -> None:
        super().__init__(description)
        self.updates = workers.updates
        self._spec = spec
        self._prompt = prompt
        self._workers = workers
        self._histories = histories
        self._refused: defaultdict[str, frozenset[str]] = defaultdict(frozenset)  # by model
        self._noted: set[str] = set()

    def submit(self, case: Case) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        self._send(case, future)
        return future

    def _send(self, case: Case, future: Future[Outcome]) -> None:
        spec = self._spec
        try:
            call = chosen_call(case, spec)
            whole = call if is_step(case) else self._histories.whole(call, case)
            route = route_of(whole, spec)
            refused = self._refused[route.model]
            request = build_request(whole, route, self._prompt, spec.given_settings, refused)
        except UnfaithfulError as error:
            _settle(future, outcomes.failure("fault", f"The call cannot be sent again: {error}."))
            return
        except GoldtraceError as error:
            _settle(future, outcomes.failure("fault", str(error)))
            return

        def finish(sent: Future[Outcome]) -> None:
            if sent.cancelled():
                outcomes.cancel(future)
                return
            outcome = sent.result()
            if outcome.status == "ok" and route.model != call.model:
                unfit = self._unfit_settings(route.api, request, outcome.recording)
                if new := unfit - refused:
                    self._refused[route.model] |= new
                    self._send(case, future)
                    return
            if outcome.status == "ok" and (refusal := outcome.recording.output.get("refusal")):
                problem = f"The provider refused the request that Goldtrace built: {refusal}"
                outcome = outcomes.failure("fault", one_line(problem, 1000))
            elif outcome.status in ("error", "crash"):
                outcome = Outcome(status="fault", recording=outcome.recording)
            elif outcome.status == "ok":
                self._note(route.model, request.changes)
            _settle(future, _in_place_of(call, case, outcome))

        region = aws_region() if route.vendor == "bedrock" else None
        arguments = route._asdict() | {"body": request.body, "region": region}
        del arguments["model"]
        self._workers.submit(Case(id=case.id, input=arguments)).add_done_callback(finish)

    def _unfit_settings(self, api: str, request: Request, answered: Recording) -> set[str]:
        """Name the recorded settings that this reply shows not to suit the model."""
        reply, chosen = answered.output, self._spec.given_settings.keys()
        if refusal := reply.get("refusal"):
            return refused_settings(APIS[api], request.body, refusal) - chosen
        if "max_tokens" in chosen or CAP_RAISED in request.changes or not answered.llm_calls:
            return set()
        usage, is_empty = answered.llm_calls[-1].usage, not (reply["text"] or reply["tool_calls"])
        is_tight = thought_past_cap(APIS[api], request.body, usage, said_nothing=is_empty)
        return {TIGHT_CAP} if is_tight else set()

    def _note(self, model: str, changes: list[str]) -> None:
        note = f"For {model}, {'; '.join(changes)}."
        if changes and note not in self._noted:
            self._noted.add(note)
            self.updates.append(CandidateUpdate(notes=[note]))


def _settle(future: Future[Outcome], outcome: Outcome) -> None:
    with suppress(InvalidStateError):
        future.set_result(outcome)


def read_prompt(base_dir: Path, name: str, reference: str) -> str:
    try:
        return (base_dir / name).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        problem = getattr(error, "strerror", "it is not UTF-8 text")
        raise GoldtraceError(
            f"Cannot read the prompt file {name} for {reference}: {problem}. "
            "`prompt` names a UTF-8 file, relative to the suite."
        ) from None


def chosen_call(case: Case, spec: PromptCandidate) -> LlmCall:
    if spec.call == "every" and not is_step(case):
        raise GoldtraceError("`call: every` is for a replay's candidate. Here, name one call.")
    calls = repeatable_calls(case) or [_call_from_input(case)]
    # A call that failed was usually tried again, and is no step of the workflow.
    answered = [call for call in calls if call.output or not call.error] or calls
    if isinstance(spec.call, str):
        call = answered[0 if spec.call == "first" else -1]
    elif spec.call <= len(calls):
        call = calls[spec.call - 1]
    else:
        raise GoldtraceError(
            f"The candidate repeats model call {spec.call}, but case {case.id} has {len(calls)}."
        )
    if not (spec.model or call.model):
        raise GoldtraceError(f"Case {case.id} records no model, so the candidate needs `model`.")
    return call


def _call_from_input(case: Case) -> LlmCall:
    return LlmCall(messages=[Message(role="user", content=as_text(case.input))])


def _recorded_output(case: Case) -> object:
    return case.recorded.output if case.recorded else None


def _in_place_of(call: LlmCall, case: Case, outcome: Outcome) -> Outcome:
    """The recorded run with this one call replaced, so its totals compare with production's."""
    new, old = outcome.recording, case.recorded or Recording()
    if outcome.status == "ok":
        new.output = output_of(
            new.output["text"], new.output["tool_calls"], call, _recorded_output(case)
        )
    answered = {"answered_from": "recording"}
    new.tool_calls = [each.model_copy(update=answered) for each in old.tool_calls]
    new.retrievals = [each.model_copy(update=answered) for each in old.retrievals]
    if any(each is call for each in old.llm_calls):
        replaced = [new.llm_calls if each is call else [each] for each in old.llm_calls]
        outcomes.set_model_calls(new, [each for group in replaced for each in group])
    if new.latency_ms is not None and old.latency_ms and call.latency_ms:
        new.latency_ms += max(old.latency_ms - call.latency_ms, 0)
    return outcome


def _recorded_steps(cases: Sequence[Case]) -> dict[str, StepInfo]:
    return {
        call.name: StepInfo(
            kind="retriever" if isinstance(call, Retrieval) else "tool",
            policy="recorded",
            writes=call.writes,
        )
        for case in cases
        for call in outcomes.recorded_calls(case)
    }


def _notes(spec: PromptCandidate, cases: Sequence[Case], chosen: list[LlmCall]) -> Iterator[str]:
    if several := sum(len(repeatable_calls(case)) > 1 for case in cases):
        which = f"call {spec.call}" if isinstance(spec.call, int) else f"the {spec.call}"
        yield (
            f"{several} of {len(cases)} cases record several model calls. Only {which} was "
            "repeated, and its reply is the output; `call` picks another."
        )
    replaced = set(map(instructions_of, chosen))
    if spec.prompt and len(replaced - {None}) > 1:
        yield (
            f"The recorded system prompts differ between cases, and {spec.prompt} replaced them "
            "all. Whatever the app had filled in, such as retrieved text, was lost."
        )
    if reworked := sum(map(_reworks_reply, cases, chosen)):
        yield (
            f"In {reworked} of {len(cases)} cases the app's output was not simply the model's "
            "reply. A prompt candidate gives the reply itself; a Python one runs the app's code."
        )


def _reworks_reply(case: Case, call: LlmCall) -> bool:
    if case.recorded is None or case.recorded.output is None or not call.output:
        return False
    reply, output = call.output[0], case.recorded.output
    requested = [each.model_dump(include={"name", "arguments"}) for each in reply.tool_calls]
    return bool(output_of(spoken(reply), requested, call, output) != output)
