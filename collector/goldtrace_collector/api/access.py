"""Who is calling, and whether they may. Every route takes one of the callers at the end."""

import asyncio
from dataclasses import dataclass, replace
from typing import Annotated

from fastapi import Depends, Request

from goldtrace_collector.ingest.admission import ANSWER_SECONDS
from goldtrace_collector.keys.callers import (
    Caller,
    Claim,
    identify,
    owner,
)
from goldtrace_collector.keys.key_ledger import Keys
from goldtrace_collector.keys.keyring import Keyring
from goldtrace_schemas.api.operations import Scope
from goldtrace_schemas.errors import NotAllowedError, UnavailableError

_API_WAIT_SECONDS = 60


def keyring_of(request: Request) -> Keyring:
    keyring: Keyring = request.app.state.services.keys
    return keyring


def cookie_name(request: Request, purpose: str) -> str:
    """A browser shares cookies among a host's ports, where other servers may be Goldtrace too."""
    _, colon, port = request.headers.get("host", "").rpartition(":")
    return f"goldtrace_{purpose}_{port}" if colon and port.isdecimal() else f"goldtrace_{purpose}"


def claim_of(request: Request) -> Claim:
    claim = keyring_of(request).claim_in(request.headers)
    if not request.cookies:
        return claim
    return replace(
        claim,
        session=request.cookies.get(cookie_name(request, "session")),
        remembered_project=request.cookies.get(cookie_name(request, "project")),
    )


async def current_keys(request: Request, seconds: float = _API_WAIT_SECONDS) -> Keys:
    try:
        return await asyncio.wait_for(asyncio.wrap_future(keyring_of(request).current()), seconds)
    except TimeoutError as error:
        raise UnavailableError(
            "The event log, which holds the keys, did not answer in time. Try again."
        ) from error


@dataclass(frozen=True)
class Need:
    """A dependency that gives the caller, or refuses the request."""

    scope: Scope | None
    owner_only: bool = False

    async def __call__(self, request: Request) -> Caller:
        # The guard asks before a body is read, and the route again afterwards.
        admitted: dict[Need, Caller] = request.scope.setdefault("goldtrace.admitted", {})
        if self not in admitted:
            admitted[self] = await self._admit(request)
        return admitted[self]

    async def _admit(self, request: Request) -> Caller:
        claim = claim_of(request)
        if self.owner_only and claim.is_owner:
            return owner(claim)  # A revoked key in the environment must not lock the owner out.
        caller = keyring_of(request).admit_at_once(claim, self.scope)
        if caller is None:
            seconds = ANSWER_SECONDS if self.scope is Scope.INGEST else _API_WAIT_SECONDS
            caller = identify(await current_keys(request, seconds), claim, self.scope)
        if self.owner_only and caller.key_id:
            raise NotAllowedError(
                "This spans every project, so no API key may do it. Run the command in the "
                "server's GOLDTRACE_HOME, or with its GOLDTRACE_KAFKA and GOLDTRACE_CLICKHOUSE "
                "and without GOLDTRACE_URL."
            )
        return caller


Ingester = Annotated[Caller, Depends(Need(Scope.INGEST))]
Reader = Annotated[Caller, Depends(Need(Scope.READ))]
Writer = Annotated[Caller, Depends(Need(Scope.WRITE))]
Owner = Annotated[Caller, Depends(Need(None, owner_only=True))]
