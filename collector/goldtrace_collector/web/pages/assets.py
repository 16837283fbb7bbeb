"""Styles and scripts. They need no key, since the sign-in page uses them."""

from fastapi import APIRouter, Request, Response
from starlette.staticfiles import StaticFiles

router = APIRouter(include_in_schema=False)

_FILES = StaticFiles(
    packages=[("goldtrace_collector.web", "static"), ("goldtrace_replay.reports", "templates")]
)


@router.get("/static/{name}")
async def static_file(name: str, request: Request) -> Response:
    response = await _FILES.get_response(name, request.scope)
    # Asking each time is what makes an upgrade take effect.
    response.headers["Cache-Control"] = "no-cache"
    return response
