"""People's grades on a run's outputs. On a critical case, a grade is the gate's sign-off."""

from collections.abc import Sequence
from datetime import UTC, datetime

from pydantic import Field

from goldtrace_collector.curation.reviews import Reviewer
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.runs.run_ledger import Runs, SignedOff, SignOffs
from goldtrace_collector.runs.stored_runs import RunService
from goldtrace_collector.services import Services
from goldtrace_collector.store.documents import StoredJson
from goldtrace_schemas.api.runs import SignOffList
from goldtrace_schemas.errors import GoldtraceError, NotFoundError
from goldtrace_schemas.sign_off import SignOff, case_fingerprint
from goldtrace_schemas.wording import first_few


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
            for case_id in dict.fromkeys(request.case_ids)
        ]
        project = self._caller.project
        decision = SignedOff(sign_offs=given)
        if request.note:
            note = _StoredNote(run_id=run.id, case_ids=request.case_ids, note=request.note)
            [decision.note_content] = self._services.content.put(project, [note.encode()])
        self._services.ledger.decide(project, SignOffs, decision, self._caller.actor)
        return [each.model_copy(update={"note": request.note}) for each in given]

    def grades(self, fingerprint: str | None = None) -> SignOffList:
        """List the decisions that count and those that were replaced, with their notes."""
        with self._services.ledger.reading(self._caller.project, SignOffs) as view:
            latest, replaced = (
                [(given, note) for given, note in kept if fingerprint in (None, given.fingerprint)]
                for kept in (view.latest.values(), view.replaced)
            )
        digests = {note for _, note in latest + replaced if note}
        bodies = self._services.content.get(self._caller.project, digests)
        notes = {digest: _StoredNote.decode(body).note for digest, body in bodies.items()}

        def with_notes(found: list[tuple[SignOff, str | None]]) -> list[SignOff]:
            return [each.model_copy(update={"note": notes.get(note or "")}) for each, note in found]

        return SignOffList(sign_offs=with_notes(latest), replaced=with_notes(replaced))

    def rejections(self, run_id: str) -> list[SignOff]:
        """List the rejections that stand against a run's cases, on whichever run they were given.

        They come without their notes, and under the ids that the cases have in this run.
        """
        with self._services.ledger.reading(self._caller.project, Runs) as stored:
            fingerprint = stored.by_id[run_id].listing.candidate.fingerprint
        with self._services.ledger.reading(self._caller.project, SignOffs) as view:
            given = [each for each, _ in view.latest.values() if each.fingerprint == fingerprint]
        given.sort(key=lambda each: each.signed_at)
        latest = {(each.case_fingerprint, each.reviewer): each for each in given}
        if not (refusals := [each for each in latest.values() if not each.approved]):
            return []
        ids = RunService(self._services, self._caller).ids_by_fingerprint(run_id)
        return [
            each.model_copy(update={"case_id": ids[each.case_fingerprint]})
            for each in refusals
            if each.case_fingerprint in ids
        ]


def describe_rejections(rejections: Sequence[SignOff]) -> str:
    named = [f"{each.reviewer} rejected the case {each.case_id}" for each in rejections]
    return f"{first_few(named)}."
