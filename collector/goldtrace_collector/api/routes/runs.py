"""Stored runs and sign-offs."""

import json
from collections.abc import Iterator
from itertools import chain
from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from goldtrace_collector.api.access import Reader, Writer
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.api.routing import PagingDep, public_router
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.runs.sign_offs import SignOffRequest, SignOffService
from goldtrace_collector.runs.stored_runs import PartName, RunService, StoredRun
from goldtrace_replay.runs.run_store import BULK, run_to_json, stored_json
from goldtrace_schemas.api.runs import RunList, SignOffList
from goldtrace_schemas.errors import NotFoundError
from goldtrace_schemas.run import Run, RunListing
from goldtrace_schemas.run_parts import RunPart

router = public_router("Runs", default_response_class=AsciiJsonResponse)


class PushedRun(Run, RequestModel):
    """As `goldtrace replay` stores it."""

    parts: list[PartName] = Field([], description="Of a large run, as `/runs/parts` named them.")


class PushedPart(RunPart, RequestModel):
    """Some cases of a large run, with all their attempts."""


@router.post("/runs")
def push_run(run: PushedRun, services: ServicesDep, caller: Writer) -> RunListing:
    """Stores a run for good. Pushing it again changes nothing."""
    fields = {name: getattr(run, name) for name in Run.model_fields}
    return RunService(services, caller).push(Run.model_construct(**fields), run.parts)


@router.post("/runs/parts", include_in_schema=False)
def push_part(part: PushedPart, services: ServicesDep, caller: Writer) -> PartName:
    return RunService(services, caller).push_part(part)


@router.get("/runs")
def list_runs(services: ServicesDep, caller: Reader, paging: PagingDep) -> RunList:
    listings = RunService(services, caller).listings()
    shown = listings[paging.offset :][: paging.limit]
    return RunList(runs=shown, next_cursor=paging.next_cursor(len(listings)))


@router.get("/runs/{run_id}", response_model=Run)
def get_run(
    run_id: str,
    services: ServicesDep,
    caller: Reader,
    in_parts: Annotated[bool, Query(include_in_schema=False)] = False,
) -> Run | Response:
    """Takes a whole id, a unique prefix or `latest`."""
    runs = RunService(services, caller)
    stored = runs.stored(run_id)
    if in_parts:
        more = {"format": stored.head.format, "parts": len(stored.parts)}
        return AsciiJsonResponse(stored_json(stored.head) | more)
    if stored.parts:
        return StreamingResponse(_spelt_out(runs, stored), media_type="application/json")
    return stored.head


@router.get("/runs/{run_id}/parts/{number}", include_in_schema=False)
def get_part(run_id: str, number: int, services: ServicesDep, caller: Reader) -> Response:
    runs = RunService(services, caller)
    for part in runs.parts(runs.stored(run_id).parts[max(number, 0) :][:1]):
        return AsciiJsonResponse(part.stored_json())
    raise NotFoundError(f"Run {run_id} has no part {number}. Fetch the run again.")


def _spelt_out(runs: RunService, stored: StoredRun) -> Iterator[str]:
    """With every message in place, a large run may be gigabytes. So it goes a part at a time."""
    yield json.dumps(run_to_json(stored.head, full=False)).removesuffix("}")
    for name in BULK:
        yield f', "{name}": ['
        pieces = chain([stored.head], runs.parts(stored.parts))
        items = (item for piece in pieces for item in getattr(piece, name))
        for number, item in enumerate(items):
            yield "," * bool(number) + json.dumps(item.model_dump(mode="json"))
        yield "]"
    yield "}"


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
    """Each reviewer's latest decision on each case, and earlier ones, for one candidate or all."""
    return SignOffService(services, caller).grades(fingerprint)
