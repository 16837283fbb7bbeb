"""Another prompt or model, tried on each case's recorded model call without the app's code."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import contextmanager, suppress
from pathlib import Path

from goldtrace_replay.candidates import outcomes
from goldtrace_replay.candidates.executor import Executor
from goldtrace_replay.candidates.info import CandidateInfo, StepInfo
from goldtrace_replay.candidates.prompt_request import INSTRUCTION_ROLES, chat_request, output_of
from goldtrace_replay.candidates.python_candidate import open_python
from goldtrace_replay.candidates.settings import ExecutionSettings, PromptCandidate
from goldtrace_replay.candidates.supervisor import Supervisor
from goldtrace_schemas.attempt import Outcome
from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.trace import LlmCall, Message, Recording, Retrieval
from goldtrace_schemas.wording import as_text

_WORKFLOW = "goldtrace_replay.worker.prompt_call:complete"


@contextmanager
def open_prompt(
    spec: PromptCandidate,
    settings: ExecutionSettings,
    base_dir: Path,
    cases: Sequence[Case],
    reference: str,
) -> Iterator["PromptExecutor"]:
    prompt = _read_prompt(base_dir, spec.prompt, reference) if spec.prompt else None
    if spec.lacks_key():
        raise GoldtraceError(
            f"The prompt candidate has no key: set {spec.key_variable()}, "
            "or give it the `base_url` of a local server."
        )
    chosen = [_chosen_call(case, spec) for case in cases]
    without_tools = settings.model_copy(update={"tools": {}})
    with open_python(_WORKFLOW, without_tools, base_dir, [], reference) as workers:
        description = CandidateInfo(
            reference=reference,
            folder=base_dir,
            code=fingerprint([prompt, spec.model, spec.call]),
            steps=_recorded_steps(cases),
            notes=list(_notes(spec, cases, chosen)),
        )
        yield PromptExecutor(spec, prompt, workers, description)


class PromptExecutor(Executor):
    def __init__(
        self,
        spec: PromptCandidate,
        prompt: str | None,
        workers: Supervisor,
        description: CandidateInfo,
    ) -> None:
        super().__init__(description)
        self.news = workers.news
        self._spec = spec
        self._prompt = prompt
        self._workers = workers

    def submit(self, case: Case) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        try:
            call = _chosen_call(case, self._spec)
        except GoldtraceError as error:
            future.set_result(outcomes.failure("fault", str(error)))
            return future
        arguments = {
            "request": chat_request(call, self._prompt, self._spec.model or call.model or ""),
            "base_url": self._spec.base_url,
            "api_key_env": self._spec.api_key_env,
        }

        def finish(sent: Future[Outcome]) -> None:
            if sent.cancelled():
                outcomes.cancel(future)
                return
            with suppress(InvalidStateError):
                future.set_result(_in_place_of(call, case, sent.result()))

        self._workers.submit(Case(id=case.id, input=arguments)).add_done_callback(finish)
        return future


def _read_prompt(base_dir: Path, name: str, reference: str) -> str:
    try:
        return (base_dir / name).read_text(encoding="utf-8-sig").strip()
    except (OSError, UnicodeDecodeError) as error:
        problem = getattr(error, "strerror", "it is not UTF-8 text")
        raise GoldtraceError(
            f"Cannot read the prompt file {name} for {reference}: {problem}. "
            "`prompt` names a UTF-8 file, relative to the suite."
        ) from None


def _calls(case: Case) -> list[LlmCall]:
    """Embeddings, and calls whose content was not captured, cannot be repeated."""
    return [call for call in case.recorded.llm_calls if call.messages] if case.recorded else []


def _chosen_call(case: Case, spec: PromptCandidate) -> LlmCall:
    calls = _calls(case) or [LlmCall(messages=[Message(role="user", content=as_text(case.input))])]
    number = {"first": 1, "last": len(calls)}.get(str(spec.call)) or int(spec.call)
    if number > len(calls):
        raise GoldtraceError(
            f"The candidate repeats model call {number}, but case {case.id} has {len(calls)}."
        )
    if not (spec.model or calls[number - 1].model):
        raise GoldtraceError(f"Case {case.id} records no model, so the candidate needs `model`.")
    return calls[number - 1]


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
    if several := sum(len(_calls(case)) > 1 for case in cases):
        which = f"call {spec.call}" if isinstance(spec.call, int) else f"the {spec.call}"
        yield (
            f"{several} of {len(cases)} cases record several model calls. Only {which} was "
            "repeated, and its reply is the output; `call` picks another."
        )
    replaced = {
        next((each.content for each in call.messages if each.role in INSTRUCTION_ROLES), None)
        for call in chosen
    }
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
    return bool(output_of(reply.content, requested, call, output) != output)
