"""How a route gets at the log and the store."""

from typing import Annotated, cast

from fastapi import Depends, Request

from goldtrace_collector.services import Services


async def _services(request: Request) -> Services:
    return cast(Services, request.app.state.services)


ServicesDep = Annotated[Services, Depends(_services)]
