"""Replies that hold users' text."""

import json
from typing import Any

from starlette.responses import JSONResponse

from goldtrace_collector.ingest.admission import refusal_headers
from goldtrace_schemas.errors import GoldtraceError


class AsciiJsonResponse(JSONResponse):
    """Escapes all but ASCII, the only way that JSON can carry half a surrogate pair."""

    def render(self, content: Any) -> bytes:
        return json.dumps(content, separators=(",", ":"), allow_nan=False).encode()


def refusal(error: GoldtraceError) -> JSONResponse:
    return AsciiJsonResponse({"error": str(error)}, error.status, refusal_headers(error))
