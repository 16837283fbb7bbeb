"""Events that could not be read. They belong to no project, and their content is never sent."""

from pydantic import Field

from goldtrace_collector import dead_letters
from goldtrace_collector.api.access import Owner
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import internal_router
from goldtrace_collector.request_model import RequestModel
from goldtrace_schemas.api.operations import DeadLetter, Retried

router = internal_router("/dead-letters")


class RetryRequest(RequestModel):
    ids: list[str] = Field(default_factory=list, description="Without any, all are retried.")


class DiscardRequest(RequestModel):
    ids: list[str] = Field(min_length=1)


@router.get("")
def list_dead_letters(caller: Owner, services: ServicesDep) -> list[DeadLetter]:
    return dead_letters.describe(services.log)


@router.post("/retry")
def retry_dead_letters(body: RetryRequest, caller: Owner, services: ServicesDep) -> Retried:
    return dead_letters.retry(services, body.ids)


@router.post("/discard")
def discard_dead_letters(
    body: DiscardRequest, caller: Owner, services: ServicesDep
) -> dict[str, list[str]]:
    return {"discarded": dead_letters.discard(services.log, body.ids)}
