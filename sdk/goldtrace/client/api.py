"""Requests by path, on which the typed methods are built."""

from datetime import datetime
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError

from goldtrace_schemas.errors import (
    ConflictError,
    GoldtraceError,
    NotAllowedError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)

M = TypeVar("M", bound=BaseModel)

_ERRORS: dict[int, type[GoldtraceError]] = {
    401: NotAllowedError,
    403: NotAllowedError,
    404: NotFoundError,
    409: ConflictError,
    413: TooLargeError,
    429: UnavailableError,
    502: UnavailableError,
    503: UnavailableError,
    504: UnavailableError,
}

# For work that grows with the data, such as promoting thousands of an agent's conversations.
UNHURRIED = httpx2.Timeout(None, connect=5)


class Api:
    """Sends one request at a time, and raises a refusal as the server's own error.

    The paths of `get`, `post` and `delete` are relative to `/api/v1`, and they return parsed JSON.
    """

    def __init__(self, http: httpx2.Client) -> None:
        self.http = http

    def get(self, path: str, **params: Any) -> Any:
        return self.request("GET", f"/api/v1{path}", params=given(**params)).json()

    def post(self, path: str, body: Any = None) -> Any:
        return self.request("POST", f"/api/v1{path}", json=body).json()

    def delete(self, path: str, **params: Any) -> Any:
        return self.request("DELETE", f"/api/v1{path}", params=params).json()

    def request(self, method: str, full_path: str, **options: Any) -> httpx2.Response:
        try:
            response = self.http.request(method, full_path, **options)
        except httpx2.ReadTimeout as error:
            raise UnavailableError(
                f"{self.http.base_url} took the request and did not answer in time. "
                "It may still carry it out, so check before you try again."
            ) from error
        except httpx2.TransportError as error:
            raise UnavailableError(
                f"No answer from {self.http.base_url} ({error}). "
                "Start `goldtrace serve` there, or correct GOLDTRACE_URL."
            ) from error
        if not response.is_success:
            raise _ERRORS.get(response.status_code, GoldtraceError)(_refusal(response))
        return response


class Section:
    """The methods for one part of the API."""

    def __init__(self, api: Api) -> None:
        self._api = api


def given(**values: Any) -> dict[str, Any]:
    """Drop the arguments that were left out, and spell times as the API reads them."""
    return {
        name: value.isoformat() if isinstance(value, datetime) else value
        for name, value in values.items()
        if value is not None
    }


def segment(name: object) -> str:
    """Escape a name or an id, so that it cannot lead to another route."""
    text = quote(str(name), safe="@")
    if not text.strip("."):
        raise GoldtraceError(f"{str(name)!r} is not a name or an id.")
    return text


def parse(model: type[M], reply: Any) -> M:
    """Read a reply, skipping the fields that a newer server has added."""
    try:
        return model.model_validate(reply, extra="ignore")
    except ValidationError as error:
        raise GoldtraceError(
            f"The server's reply is not a {model.__name__} as this release knows it. "
            "Check GOLDTRACE_URL, and use one release of Goldtrace on both sides."
        ) from error


def _refusal(response: httpx2.Response) -> str:
    try:
        return str(response.json()["error"])
    except (ValueError, KeyError, TypeError):
        return f"{response.request.url} answered {response.status_code} {response.reason_phrase}."
