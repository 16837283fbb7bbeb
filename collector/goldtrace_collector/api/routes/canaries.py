"""Canaries, and the route that apps ask how to split their traffic."""

from typing import Annotated

from fastapi import Path
from pydantic import Field, StringConstraints

from goldtrace_collector.api.access import Ingester, Reader, Writer
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import public_router
from goldtrace_collector.canaries.canary_ledger import RolloutCandidate
from goldtrace_collector.canaries.service import (
    CanaryService,
    EndRequest,
    PromoteCanaryRequest,
    Route,
    StartRequest,
)
from goldtrace_collector.request_model import RequestModel
from goldtrace_schemas.api.runs import CanaryList
from goldtrace_schemas.attributes import ROLLOUT_NAME_PATTERN
from goldtrace_schemas.canary import CanaryStatus

router = public_router("Canaries")

Name = Annotated[str, Path(pattern=f"^{ROLLOUT_NAME_PATTERN}$")]


class RouteRequest(RequestModel):
    version: str = Field(min_length=1, max_length=200, description="The candidate's.")
    workflow: str | None = Field(
        default=None,
        max_length=200,
        description="As the candidate's traces name it. Default: the rollout's name.",
    )


class FailedChecks(RequestModel):
    trace_ids: list[Annotated[str, StringConstraints(pattern="^[0-9a-f]{32}$")]] = Field(
        max_length=10_000
    )
    canary_ids: list[str] = Field([], max_length=1000, description="Whose requests were checked.")


@router.post("/rollouts/{name}")
def get_route(name: Name, body: RouteRequest, services: ServicesDep, caller: Ingester) -> Route:
    """The share of requests that this candidate gets. Ask at least every five seconds."""
    candidate = RolloutCandidate(body.version, body.workflow or name)
    return CanaryService(services, caller).route(name, candidate)


@router.get("/canaries")
def list_canaries(services: ServicesDep, caller: Reader) -> CanaryList:
    return CanaryList(canaries=CanaryService(services, caller).statuses())


@router.get("/canaries/{name}")
def get_canary(
    name: Name,
    services: ServicesDep,
    caller: Reader,
    version: str | None = None,
    id: str | None = None,
) -> CanaryStatus:
    """The newest canary of that name, unless an id or the candidate's version picks another."""
    return CanaryService(services, caller).status(name, version, id)


@router.post("/canaries/{name}/start")
def start_canary(
    name: Name, services: ServicesDep, caller: Writer, body: StartRequest | None = None
) -> CanaryStatus:
    return CanaryService(services, caller).start(name, body or StartRequest())


@router.post("/canaries/{name}/promote")
def promote_canary(
    name: Name, services: ServicesDep, caller: Writer, body: PromoteCanaryRequest | None = None
) -> CanaryStatus:
    """Sends all traffic to the candidate, whatever the evidence."""
    return CanaryService(services, caller).promote(name, body or PromoteCanaryRequest())


@router.post("/canaries/{name}/rollback")
def roll_back_canary(
    name: Name, services: ServicesDep, caller: Writer, body: EndRequest | None = None
) -> CanaryStatus:
    """Sends all traffic to the baseline, also after a promotion."""
    return CanaryService(services, caller).roll_back(name, body or EndRequest())


@router.post("/failed-checks", include_in_schema=False)
def report_failed_checks(body: FailedChecks, services: ServicesDep, caller: Writer) -> FailedChecks:
    """Live traces that failed an evaluator. A running canary holds them against their arm."""
    CanaryService(services, caller).record_checks(body.trace_ids, body.canary_ids)
    return body
