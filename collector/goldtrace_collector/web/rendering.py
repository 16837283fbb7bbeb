"""Templates to responses. Whatever a trace holds leaves here as text."""

from collections.abc import Mapping
from functools import cache
from http import HTTPStatus
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from fastapi import Request, Response

from goldtrace_collector.web import values

if TYPE_CHECKING:
    import jinja2

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    # A deleted trace must not live on in a browser's cache.
    "Cache-Control": "no-store",
}


def render(
    request: Request, template: str, context: Mapping[str, Any], status: int = 200
) -> Response:
    asked = values.asked_whole.set(request.query_params.get("whole"))
    try:
        html = _environment().get_template(template).render(request=request, **context)
    finally:
        values.asked_whole.reset(asked)
    # Browsers drop a NUL unseen, and UTF-8 has no spelling for half a surrogate pair.
    body = html.replace("\0", "␀").encode(errors="backslashreplace")
    return Response(body, status, HEADERS, "text/html")


def error_page(request: Request, status: int, message: str) -> Response:
    template = "sign_in.html" if status == HTTPStatus.UNAUTHORIZED else "error.html"
    return render(request, template, {"visitor": None, "status": status, "why": message}, status)


def url(path: str, /, **query: object) -> str:
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return quote(path, safe="/@", errors="replace") + (
        f"?{urlencode(given, errors='replace')}" if given else ""
    )


@cache
def _environment() -> "jinja2.Environment":
    # Commands load the routes too, and should not wait for what only pages need.
    import jinja2

    from goldtrace_collector.web import charts, messages, review_form
    from goldtrace_replay.reports.html import template_environment
    from goldtrace_traces.reading import preview

    environment = template_environment(jinja2.PackageLoader("goldtrace_collector.web"))
    environment.auto_reload = False
    environment.globals.update(
        url=url,
        values=values,
        charts=charts,
        preview=preview,
        forms=review_form,
        transcript=messages.Transcript,
    )
    environment.filters.update(thousands="{:,}".format, gist=values.gist)
    return environment
