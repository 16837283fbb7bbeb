"""Starting, reading and ending canaries, and answering the apps that route by them."""

import secrets
from typing import Literal

from pydantic import Field

from goldtrace_collector.api.access import Caller
from goldtrace_collector.canaries.canary_ledger import (
    Canaries,
    Canary,
    CandidateSeen,
    ChecksFailed,
    Moved,
    Started,
)
from goldtrace_collector.ledger import Decision
from goldtrace_collector.runs.stored_runs import RunService, adopt_local_runs
from goldtrace_collector.services import Services
from goldtrace_schemas.canary import SHARES, CanaryState, CanaryStatus, Evidence
from goldtrace_schemas.errors import ConflictError, GoldtraceError, TooLargeError, UnavailableError
from goldtrace_schemas.model import Model
from goldtrace_schemas.run import RunListing

MAX_VERSIONS_SEEN = 1000


class StartRequest(Model):
    version: str | None = Field(
        default=None, max_length=200, description="Default: the newest that an app has named."
    )
    force: bool = Field(default=False, description="Start without a run that passed the gate.")
    timeout: float = Field(
        default=300, gt=0, le=86_400, description="Seconds until an unfinished request fails."
    )


class Route(Model):
    state: CanaryState | Literal["none"]
    share: float = Field(description="Of requests, for the candidate.")
    canary: str | None = None


class CanaryService:
    def __init__(self, services: Services, caller: Caller) -> None:
        self._services = services
        self._caller = caller

    def route(self, name: str, version: str) -> Route:
        """How an app with this candidate must route. It remembers that the candidate exists."""
        with self._services.ledger.reading(self._caller.project, Canaries, max_age=0.5) as view:
            seen = view.versions_seen.get(name, [])
            canary, is_new = view.newest(name, version), version not in seen
            if is_new and len(seen) >= MAX_VERSIONS_SEEN:
                raise TooLargeError(f"The rollout {name} has had {len(seen)} versions. Rename it.")
        if is_new:
            self._decide(CandidateSeen(name=name, version=version))
            return self.route(name, version)
        if canary is None:
            return Route(state="none", share=0)
        return Route(state=canary.state, share=canary.share, canary=canary.started.id)

    def start(self, name: str, request: StartRequest) -> CanaryStatus:
        with self._services.ledger.reading(self._caller.project, Canaries) as view:
            view.refuse_second(name)
            version = request.version or next(reversed(view.versions_seen.get(name, [])), None)
            earlier = view.newest(name, version) if version else None
        if earlier and earlier.state == "promoted":
            raise ConflictError(
                f"{version} is already promoted. Deploy the next candidate, or give its --version."
            )
        run = None if request.force else self._gated_run(version)
        basis = f"run {run.id} ({run.verdict.upper()})" if run else "--force, with no gated run"
        started = Started(
            id=secrets.token_hex(8),
            name=name,
            version=_version_of(run) if run else version,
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

    def _gated_run(self, version: str | None) -> RunListing:
        adopt_local_runs(self._services)
        listings = RunService(self._services, self._caller).listings()
        run = next((each for each in listings if version in (None, _version_of(each))), None)
        if run is None:
            raise GoldtraceError(
                f"The server holds no run of {version or 'a candidate'}. Gate it with `goldtrace "
                "replay`, bring a run from CI with `goldtrace runs push`, or use --force."
            )
        if run.verdict == "block" or run.undecided:
            raise GoldtraceError(
                f"The newest run of {_version_of(run)}, {run.id}, was "
                f"{'blocked' if run.verdict == 'block' else 'undecided'}. Mend that and replay, "
                "name another --version, or use --force."
            )
        return run

    def _status(self, canary: Canary) -> CanaryStatus:
        evidence, summary = canary.evidence, canary.transitions[-1].reason
        if canary.state == "running":
            try:
                evidence, summary = self._look(canary)
            except UnavailableError as error:  # just when a rollback by hand matters most
                summary = f"Its traffic cannot be read, so nothing is watching it. {error}"
        started = canary.started
        return CanaryStatus(
            name=started.name,
            id=started.id,
            version=canary.version,
            state=canary.state,
            share=canary.share,
            run_id=started.run_id,
            forced=started.forced,
            summary=summary,
            transitions=list(canary.transitions),
            evidence=evidence,
        )

    def _look(self, canary: Canary) -> tuple[Evidence, str]:
        # These load numpy, which other commands are spared.
        from goldtrace_collector.canaries.traffic import observations_of
        from goldtrace_replay.canary.assessment import assess
        from goldtrace_replay.canary.evidence import evidence_of, holding_reason
        from goldtrace_replay.canary.forecast import still_needed

        observations = observations_of(self._services, self._caller.project, canary)
        assessment = assess(observations, canary.share)
        evidence = evidence_of(observations, assessment)
        evidence.still_needed = still_needed(observations, assessment, canary.share)
        summary = holding_reason(evidence, assessment)
        with self._services.ledger.reading(self._caller.project, Canaries) as view:
            if canary.version not in view.versions_seen.get(canary.started.name, []):
                summary = f"No app has a Rollout of this name and candidate yet. {summary}"
        return evidence, summary

    def _decide(self, decision: Decision) -> None:
        self._services.ledger.decide(self._caller.project, Canaries, decision, self._caller.actor)


def _version_of(run: RunListing) -> str:
    """As `Rollout` names its candidate."""
    return run.candidate.version or run.candidate.reference
