"""Stored runs and sign-offs."""

from goldtrace_collector.api.access import Reader, Writer
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.api.routing import PagingDep, public_router
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.runs.sign_offs import SignOffRequest, SignOffService
from goldtrace_collector.runs.stored_runs import RunService
from goldtrace_schemas.api.runs import RunList, SignOffList
from goldtrace_schemas.run import Run, RunListing

router = public_router("Runs", default_response_class=AsciiJsonResponse)


class PushedRun(Run, RequestModel):
    """As `goldtrace replay` stores it."""


@router.post("/runs")
def push_run(run: PushedRun, services: ServicesDep, caller: Writer) -> RunListing:
    """Stores a run for good. Pushing it again changes nothing."""
    return RunService(services, caller).push(run)


@router.get("/runs")
def list_runs(services: ServicesDep, caller: Reader, paging: PagingDep) -> RunList:
    listings = RunService(services, caller).listings()
    shown = listings[paging.offset :][: paging.limit]
    return RunList(runs=shown, next_cursor=paging.next_cursor(len(listings)))


@router.get("/runs/{run_id}")
def get_run(run_id: str, services: ServicesDep, caller: Reader) -> Run:
    """Takes a whole id, a unique prefix or `latest`."""
    return RunService(services, caller).get(run_id)


@router.post("/runs/{run_id}/sign-offs")
def sign_off(
    run_id: str, body: SignOffRequest, services: ServicesDep, caller: Writer
) -> SignOffList:
    """Grades the run's outputs. It holds for any run of the same candidate on the same cases."""
    return SignOffList(sign_offs=SignOffService(services, caller).give(run_id, body))


@router.get("/sign-offs")
def list_sign_offs(
    services: ServicesDep, caller: Reader, fingerprint: str | None = None
) -> SignOffList:
    """Each reviewer's latest decision on each case, for one candidate or for all."""
    return SignOffList(sign_offs=SignOffService(services, caller).current(fingerprint))
