"""API keys. They decide who reaches every project, so only the owner manages them."""

from contextlib import suppress
from typing import Annotated

from pydantic import Field, StringConstraints

from goldtrace_collector.api.access import Owner
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import internal_router
from goldtrace_collector.keys.callers import DEFAULT_PROJECT
from goldtrace_collector.request_model import RequestModel
from goldtrace_collector.services import Services
from goldtrace_schemas.api.operations import Key, NewKey, Scope
from goldtrace_schemas.errors import UnavailableError

router = internal_router("/keys")

KeyName = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]


class KeyRequest(RequestModel):
    project: str = DEFAULT_PROJECT
    scopes: list[Scope] = Field(min_length=1)
    name: KeyName | None = Field(default=None, description="Whose it is, or what it is for.")


@router.post("")
def create_key(body: KeyRequest, caller: Owner, services: ServicesDep) -> NewKey:
    """From the first key on, every caller but the owner needs one."""
    key, secret = services.keys.create(body.project, body.scopes, body.name)
    _mark(services)
    return NewKey(**key.model_dump(), key=secret, first=services.keys.all()[0].id == key.id)


@router.get("")
def list_keys(caller: Owner, services: ServicesDep) -> list[Key]:
    """Every project's, oldest first, revoked ones too."""
    return services.keys.all()


@router.delete("/{key_id}")
def revoke_key(key_id: str, caller: Owner, services: ServicesDep) -> Key:
    """Ends the key, and every session that was opened with it."""
    revoked = services.keys.revoke(key_id)
    _mark(services)
    return revoked


def _mark(services: Services) -> None:
    """Tell the store at once, so that losing the log's end cannot undo this unnoticed."""
    with suppress(UnavailableError):  # A job repeats it.
        services.marks.update()
