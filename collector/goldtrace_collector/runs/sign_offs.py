"""People's grades on a run's outputs. On a critical case, a grade is the gate's sign-off."""

from datetime import UTC, datetime

from pydantic import Field

from goldtrace_collector.curation.reviews import Reviewer
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.runs.run_ledger import SignedOff, SignOffs
from goldtrace_collector.runs.stored_runs import RunService
from goldtrace_collector.services import Services
from goldtrace_collector.store.documents import StoredJson
from goldtrace_schemas.errors import GoldtraceError, NotFoundError
from goldtrace_schemas.sign_off import SignOff, case_fingerprint


class SignOffRequest(RequestModel):
    case_ids: list[str] = Field(min_length=1, max_length=10_000)
    approved: bool
    reviewer: Reviewer
    note: str | None = Field(default=None, max_length=10_000)


class _StoredNote(StoredJson):
    # The ids make the content one decision's alone, so that erasing it spares others.
    run_id: str
    case_ids: list[str]
    note: str


class SignOffService:
    def __init__(self, services: Services, caller: Caller) -> None:
        self._services = services
        self._caller = caller

    def give(self, run_reference: str, request: SignOffRequest) -> list[SignOff]:
        run = RunService(self._services, self._caller).get(run_reference, request.case_ids)
        if run.candidate.fingerprint is None:
            raise GoldtraceError(f"Run {run.id} has no candidate fingerprint to sign for.")
        cases = {case.id: case for case in run.dataset_cases}
        if unknown := [case_id for case_id in request.case_ids if case_id not in cases]:
            raise NotFoundError(
                f"Run {run.id} has no case {unknown[0]!r}. "
                f"`goldtrace runs show {run.id} --json` lists its cases."
            )
        given = [
            SignOff(
                case_id=case_id,
                case_fingerprint=case_fingerprint(cases[case_id]),
                fingerprint=run.candidate.fingerprint,
                approved=request.approved,
                reviewer=request.reviewer,
                run_id=run.id,
                signed_at=datetime.now(UTC),
            )
            for case_id in request.case_ids
        ]
        project = self._caller.project
        decision = SignedOff(sign_offs=given)
        if request.note:
            note = _StoredNote(run_id=run.id, case_ids=request.case_ids, note=request.note)
            [decision.note_content] = self._services.content.put(project, [note.encode()])
        self._services.ledger.decide(project, SignOffs, decision, self._caller.actor)
        return [each.model_copy(update={"note": request.note}) for each in given]

    def current(self, fingerprint: str | None = None) -> list[SignOff]:
        with self._services.ledger.reading(self._caller.project, SignOffs) as view:
            found = [
                (given, note)
                for given, note in view.latest.values()
                if fingerprint in (None, given.fingerprint)
            ]
        bodies = self._services.content.get(self._caller.project, {n for _, n in found if n})
        notes = {digest: _StoredNote.decode(body).note for digest, body in bodies.items()}
        return [given.model_copy(update={"note": notes.get(note or "")}) for given, note in found]
