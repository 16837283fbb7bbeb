"""Signing a browser in and out."""

from typing import Annotated

from fastapi import Query, Request, Response
from pydantic import Field

from goldtrace_collector.api.access import Reader, claim_of, cookie_name
from goldtrace_collector.api.dependencies import ServicesDep
from goldtrace_collector.api.routing import internal_router
from goldtrace_collector.keys.callers import Caller, Claim, identify
from goldtrace_collector.keys.keyring import SESSION_LIFETIME
from goldtrace_collector.request_model import RequestModel
from goldtrace_schemas.access import owner_proof
from goldtrace_schemas.api.operations import Scope
from goldtrace_schemas.model import Model

router = internal_router("/session")


class SignIn(RequestModel):
    key: str | None = Field(default=None, description="One that may read.")
    project: str | None = Field(default=None, description="Chooses a project while keys are off.")


class Session(Model):
    project: str
    actor: str
    scopes: list[Scope]


@router.get("")
def who_is_calling(caller: Reader) -> Session:
    return _described(caller)


@router.post("")
def sign_in(body: SignIn, request: Request, response: Response, services: ServicesDep) -> Session:
    """Sets a cookie that stands for the key, until it is revoked or for 14 days."""
    claim = Claim(key=(body.key or "").strip() or None, project=body.project)
    caller = identify(services.keys.current().result(), claim, Scope.READ)
    if caller.key_id:
        _end_session(request, services)
        _set_cookie(request, response, "session", services.keys.open_session(caller))
    else:
        _set_cookie(request, response, "project", caller.project)
    return _described(caller)


@router.delete("")
def sign_out(request: Request, response: Response, services: ServicesDep) -> dict[str, str]:
    """Ends the session on the server too, so a copy of the cookie is of no use."""
    _end_session(request, services)
    for purpose in ("session", "project"):
        _set_cookie(request, response, purpose, "")
    return {"status": "signed out"}


@router.get("/proof")
async def prove(
    challenge: Annotated[str, Query(max_length=64)], services: ServicesDep
) -> dict[str, str]:
    """Shows a command that this is the server of its home, before it sends any secret here."""
    return {"proof": owner_proof(services.keys.owner_key, challenge)}


def _described(caller: Caller) -> Session:
    return Session(project=caller.project, actor=caller.actor, scopes=sorted(caller.scopes))


def _end_session(request: Request, services: ServicesDep) -> None:
    if token := claim_of(request).session:
        services.keys.close_session(token)


def _set_cookie(request: Request, response: Response, purpose: str, value: str) -> None:
    response.set_cookie(
        cookie_name(request, purpose),
        value,
        max_age=int(SESSION_LIFETIME.total_seconds()) if value else 0,
        # Behind a TLS proxy, the browser's Origin is what shows that the page came over HTTPS.
        secure=request.headers.get("origin", request.url.scheme).startswith("https"),
        httponly=True,
        samesite="strict",
    )
