"""Failures that a user can act on. Each message says what, where and how to fix it."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError


class GoldtraceError(Exception):
    """Bad usage or input: exit code 2 on the command line, status 400 in the API."""

    status = 400


class NotAllowedError(GoldtraceError):
    status = 403


class NotFoundError(GoldtraceError):
    status = 404


class ConflictError(GoldtraceError):
    """Another writer got there first."""

    status = 409


class TooLargeError(GoldtraceError):
    status = 413


class UnavailableError(GoldtraceError):
    """Nothing was acknowledged, and the same request may succeed later."""

    status = 503


def describe_invalid(error: "ValidationError") -> str:
    """Pydantic's findings as one `key.path: problem` clause each."""
    clauses = []
    for finding in error.errors(include_url=False):
        where = ".".join(str(part) for part in finding["loc"])
        problem = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            problem = "unknown key; check its spelling or remove it"
        clauses.append(f"{where}: {problem}" if where else problem)
    return "; ".join(clauses)


def refuse_newer(subject: str, version: object, newest: int) -> None:
    """Call it before validating: a newer format's keys would only be reported as unknown."""
    if type(version) is int and version > newest:
        raise GoldtraceError(
            f"{subject} has format {version}, and this Goldtrace reads up to {newest}. "
            "Upgrade Goldtrace."
        )
