"""Starting, reading and ending canaries, and answering the apps that route by them."""

import secrets
import time
from contextlib import suppress
from typing import Literal

from pydantic import Field

from goldtrace_collector.canaries.canary_ledger import (
    Canaries,
    Canary,
    CandidateSeen,
    ChecksBegun,
    ChecksFailed,
    Moved,
    RolloutCandidate,
    Started,
)
from goldtrace_collector.canaries.gating import gated_run, rejection_of
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.log.ledger import Decision
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.runs.stored_runs import RunService, adopt_local_runs
from goldtrace_collector.services import Services
from goldtrace_schemas.canary import SHARES, CanaryState, CanaryStatus, Evidence
from goldtrace_schemas.errors import ConflictError, GoldtraceError, TooLargeError, UnavailableError
from goldtrace_schemas.model import Model

MAX_VERSIONS_SEEN = 1000
UNWATCHED_SECONDS = 30

_PAUSED = (
    f"Paused, with every request on the baseline: for over {UNWATCHED_SECONDS} seconds its traces "
    "could not be stored or read, so nothing is watching it. It goes back to {share:.0%} once they "
    "can. See `goldtrace doctor` and the server's log."
)
_HELD = "Holding: it does not step up while a reviewer's rejection stands."
_UNREADABLE = "Its traffic cannot be read, so nothing is watching it."


class StartRequest(RequestModel):
    version: str | None = Field(
        default=None, max_length=200, description="Default: the newest that an app has named."
    )
    force: bool = Field(default=False, description="Start whatever the gate and reviewers say.")
    timeout: float = Field(
        default=300, gt=0, le=86_400, description="Seconds until an unfinished request fails."
    )


class EndRequest(RequestModel):
    id: str | None = Field(default=None, description="The canary's. Default: the newest.")
    version: str | None = Field(default=None, description="The candidate's, in place of the id.")
    reason: str = Field(default="By hand.", min_length=1, max_length=500)


class PromoteCanaryRequest(EndRequest):
    force: bool = Field(default=False, description="Promote although a reviewer has rejected it.")


class Route(Model):
    state: CanaryState | Literal["none", "paused"] = Field(
        description="A running canary is `paused` while nothing can watch it."
    )
    share: float = Field(description="Of requests, for the candidate.")
    canary: str | None = None


class CanaryService:
    def __init__(self, services: Services, caller: Caller) -> None:
        self._services = services
        self._caller = caller

    def route(self, name: str, candidate: RolloutCandidate) -> Route:
        """How an app with this candidate must route. It remembers that the candidate exists."""
        with self._services.ledger.reading(self._caller.project, Canaries, max_age=0.5) as view:
            seen = view.seen.get(name, [])
            canary, is_new = view.newest(name, candidate), candidate not in seen
            if is_new and len(seen) >= MAX_VERSIONS_SEEN:
                raise TooLargeError(f"The rollout {name} has had {len(seen)} versions. Rename it.")
        if is_new:
            self._decide(CandidateSeen(name=name, **candidate._asdict()))
            return self.route(name, candidate)
        if canary is None:
            return Route(state="none", share=0)
        if canary.state == "running" and self._is_unwatched(canary):
            return Route(state="paused", share=0)
        return Route(state=canary.state, share=canary.share, canary=canary.started.id)

    def start(self, name: str, request: StartRequest) -> CanaryStatus:
        with self._services.ledger.reading(self._caller.project, Canaries) as view:
            view.refuse_second(name)
            seen = reversed(view.seen.get(name, []))
            in_app = next((each for each in seen if request.version in (None, each.version)), None)
            version, workflow = in_app or (request.version, None)
            view.refuse_promoted(name, version, workflow)
        run = None
        if not request.force:
            adopt_local_runs(self._services)
            run, version, workflow = gated_run(
                RunService(self._services, self._caller), version, workflow
            )
            with self._services.ledger.reading(self._caller.project, Canaries) as view:
                view.refuse_promoted(name, version, workflow)
            if rejection := rejection_of(self._services, self._caller, run.id):
                raise GoldtraceError(
                    f"The newest run of {version}, {run.id}, passed the gate, but {rejection} "
                    "Mend that and replay, have them approve it, or use --force."
                )
        basis = f"run {run.id} ({run.verdict.upper()})" if run else "--force, without the gate"
        started = Started(
            id=secrets.token_hex(8),
            name=name,
            version=version,
            workflow=workflow,
            run_id=run.id if run else None,
            forced=request.force,
            timeout=request.timeout,
            share=SHARES[0],
            reason=f"Started on {basis}.",
        )
        self._decide(started)
        return self.status(name, id=started.id)

    def promote(self, name: str, request: PromoteCanaryRequest) -> CanaryStatus:
        canary, reason = self._find(name, request.version, request.id), request.reason
        if canary.state == "running" and (
            rejection := rejection_of(self._services, self._caller, canary.started.run_id)
        ):
            if not request.force:
                raise ConflictError(
                    f"{canary.version} was not promoted: {rejection} "
                    "Roll it back, have them approve it, or use --force."
                )
            reason += " It was forced past a reviewer's rejection."
        return self._end(canary, "promoted", reason)

    def roll_back(self, name: str, request: EndRequest) -> CanaryStatus:
        canary = self._find(name, request.version, request.id)
        return self._end(canary, "rolled_back", request.reason)

    def status(self, name: str, version: str | None = None, id: str | None = None) -> CanaryStatus:
        return self._status(self._find(name, version, id))

    def statuses(self, name: str | None = None, but: str | None = None) -> list[CanaryStatus]:
        """List every canary, or those of one name, newest first. `but` is an id to leave out."""
        with self._services.ledger.reading(self._caller.project, Canaries) as view:
            canaries = view.named(name) if name else list(reversed(view.by_id.values()))
        return [self._status(canary) for canary in canaries if canary.started.id != but]

    def record_checks(self, failed_trace_ids: list[str], canary_ids: list[str]) -> None:
        """Decisions are kept for good, so this keeps only what a canary can still count."""
        with self._services.ledger.reading(self._caller.project, Canaries) as view:
            counting = {id for id, each in view.by_id.items() if not each.is_counted}
            begun = sorted(counting.intersection(canary_ids) - view.checked)
            fresh = sorted(set(failed_trace_ids) - view.failed_checks)
        if begun:
            self._decide(ChecksBegun(ids=begun))
        if counting and fresh:
            self._decide(ChecksFailed(trace_ids=fresh))

    def _find(self, name: str, version: str | None, id: str | None) -> Canary:
        with self._services.ledger.reading(self._caller.project, Canaries) as view:
            return view.require(name, version, id)

    def _end(self, canary: Canary, state: CanaryState, reason: str) -> CanaryStatus:
        move = Moved(
            id=canary.started.id,
            step=None,
            state=state,
            share=1 if state == "promoted" else 0,
            reason=reason,
            evidence=self._status(canary).evidence.model_copy(update={"still_needed": None}),
        )
        self._decide(move)
        return self.status(canary.started.name, id=canary.started.id)

    def _is_unwatched(self, canary: Canary) -> bool:
        since = self._services.unwatched_since.get(canary.started.id)
        if since is not None and time.monotonic() - since > UNWATCHED_SECONDS:
            return True
        # A log that refuses spans, as on a full disk, looks as calm as one that gets none.
        if self._services.watermark.refusing_seconds(max_age=1) > UNWATCHED_SECONDS:
            return True
        # Spans wait in the log alike whether the store is down, or the projectors are.
        return self._services.watermark.read(max_age=1).behind_seconds > UNWATCHED_SECONDS

    def _status(self, canary: Canary) -> CanaryStatus:
        evidence, summary = canary.evidence, canary.transitions[-1].reason
        share, rejection = canary.share, None
        if canary.state != "rolled_back":
            with suppress(UnavailableError):
                rejection = rejection_of(self._services, self._caller, canary.started.run_id)
        if canary.state == "running":
            try:
                if self._is_unwatched(canary):
                    share, summary = 0, _PAUSED.format(share=share)
                else:
                    evidence, summary = self._look(canary)
                    summary = _HELD if rejection else summary
            except UnavailableError as error:  # just when a rollback by hand matters most
                summary = f"{_UNREADABLE} {error}"
        elif not canary.is_counted:
            from goldtrace_collector.canaries.traffic import recount  # loads numpy

            with suppress(UnavailableError):
                evidence = recount(self._services, self._caller.project, canary)
        started = canary.started
        return CanaryStatus(
            name=started.name,
            id=started.id,
            version=canary.version,
            state=canary.state,
            share=share,
            run_id=started.run_id,
            forced=started.forced,
            summary=summary,
            transitions=list(canary.transitions),
            evidence=evidence,
            counting=not canary.is_counted,
            rejection=rejection,
        )

    def _look(self, canary: Canary) -> tuple[Evidence, str]:
        # These load numpy, which other commands are spared.
        from goldtrace_collector.canaries.statistics.evidence import holding_reason
        from goldtrace_collector.canaries.traffic import look_at

        look = look_at(self._services, self._caller.project, canary)
        evidence = look.evidence.model_copy(update={"still_needed": look.still_needed})
        summary = holding_reason(evidence, look.assessment)
        with self._services.ledger.reading(self._caller.project, Canaries) as view:
            return evidence, _why_no_traffic(canary, view) or summary

    def _decide(self, decision: Decision) -> None:
        self._services.ledger.decide(self._caller.project, Canaries, decision, self._caller.actor)


def _why_no_traffic(canary: Canary, view: Canaries) -> str | None:
    name, seen = canary.started.name, view.seen.get(canary.started.name, [])
    if any(map(canary.is_for, seen)):
        return None
    wanted = canary.version or "a candidate"
    if canary.started.workflow:
        wanted += f" of the workflow {canary.started.workflow}"
    if seen:
        return (
            f"It gets no traffic: it is for {wanted}, and the app's candidate is "
            f"{seen[-1].version} of the workflow {seen[-1].workflow}. Deploy the former, or "
            f"`goldtrace canary rollback {name}` and start again."
        )
    known = f" Apps have: {', '.join(sorted(view.seen))}." if view.seen else ""
    return f"No app has a Rollout named {name} yet. It waits for one with {wanted}.{known}"
