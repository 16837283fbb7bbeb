"""Starting, reading and ending canaries, and answering the apps that route by them."""

import secrets
import time
from typing import Literal

from pydantic import Field

from goldtrace_collector.canaries.canary_ledger import (
    Canaries,
    Canary,
    CandidateSeen,
    ChecksFailed,
    Moved,
    RolloutCandidate,
    Started,
)
from goldtrace_collector.canaries.gating import gated_run
from goldtrace_collector.keys.callers import Caller
from goldtrace_collector.log.ledger import Decision
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.runs.stored_runs import RunService, adopt_local_runs
from goldtrace_collector.services import Services
from goldtrace_schemas.canary import SHARES, CanaryState, CanaryStatus, Evidence
from goldtrace_schemas.errors import ConflictError, TooLargeError, UnavailableError
from goldtrace_schemas.model import Model

MAX_VERSIONS_SEEN = 1000
UNWATCHED_SECONDS = 30

_PAUSED = (
    f"Paused, with every request on the baseline: for over {UNWATCHED_SECONDS} seconds its traces "
    "could not be stored or read, so nothing is watching it. It goes back to {share:.0%} once they "
    "can. See `goldtrace doctor` and the server's log."
)
_UNREADABLE = "Its traffic cannot be read, so nothing is watching it."


class StartRequest(RequestModel):
    version: str | None = Field(
        default=None, max_length=200, description="Default: the newest that an app has named."
    )
    force: bool = Field(default=False, description="Start without a run that passed the gate.")
    timeout: float = Field(
        default=300, gt=0, le=86_400, description="Seconds until an unfinished request fails."
    )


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
            earlier = view.newest(name, in_app)
        if earlier and earlier.state == "promoted" and version and earlier.version == version:
            raise ConflictError(
                f"{version} is already promoted. Deploy the next candidate, or give its --version."
            )
        run = None
        if not request.force:
            adopt_local_runs(self._services)
            runs = RunService(self._services, self._caller)
            run, version, workflow = gated_run(runs, version, workflow)
        basis = f"run {run.id} ({run.verdict.upper()})" if run else "--force, with no gated run"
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
        return self.status(name)

    def end(
        self, name: str, state: Literal["promoted", "rolled_back"], reason: str
    ) -> CanaryStatus:
        status = self.status(name)
        move = Moved(
            id=status.id,
            step=None,
            state=state,
            share=1 if state == "promoted" else 0,
            reason=reason,
            evidence=status.evidence.model_copy(update={"still_needed": None}),
        )
        self._decide(move)
        return self.status(name)

    def status(self, name: str) -> CanaryStatus:
        with self._services.ledger.reading(self._caller.project, Canaries) as view:
            canary = view.require(name)
        return self._status(canary)

    def statuses(self) -> list[CanaryStatus]:
        """The newest canary of each name, newest first."""
        with self._services.ledger.reading(self._caller.project, Canaries) as view:
            names = dict.fromkeys(each.started.name for each in reversed(view.by_id.values()))
            canaries = [view.require(name) for name in names]
        return [self._status(canary) for canary in canaries]

    def record_failed_checks(self, trace_ids: list[str]) -> None:
        """Only a running canary has a use for them, and decisions are kept for good."""
        with self._services.ledger.reading(self._caller.project, Canaries) as view:
            watching = any(each.state == "running" for each in view.by_id.values())
            fresh = sorted(set(trace_ids) - view.failed_checks)
        if watching and fresh:
            self._decide(ChecksFailed(trace_ids=fresh))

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
        share = canary.share
        if canary.state == "running":
            try:
                if self._is_unwatched(canary):
                    share, summary = 0, _PAUSED.format(share=share)
                else:
                    evidence, summary = self._look(canary)
            except UnavailableError as error:  # just when a rollback by hand matters most
                summary = f"{_UNREADABLE} {error}"
        else:
            self._services.canary_traffic.pop(canary.started.id, None)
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
