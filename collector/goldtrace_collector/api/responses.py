"""Replies that hold users' text."""

import json
from typing import Any

from starlette.responses import JSONResponse

from goldtrace_collector.receiver.intake import RETRY_SECONDS
from goldtrace_schemas.errors import GoldtraceError, UnavailableError


class AsciiJsonResponse(JSONResponse):
    """Escapes all but ASCII, the only way that JSON can carry half a surrogate pair."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()


def refusal(error: GoldtraceError) -> JSONResponse:
    return AsciiJsonResponse({"error": str(error)}, error.status, refusal_headers(error))


def refusal_headers(error: GoldtraceError) -> dict[str, str]:
    if isinstance(error, UnavailableError):
        return {"Retry-After": str(RETRY_SECONDS)}
    return {"WWW-Authenticate": "Bearer"} if error.status == 401 else {}
