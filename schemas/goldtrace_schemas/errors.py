"""Failures that a user can act on. Each message says what, where and how to fix it."""

import json
from typing import TYPE_CHECKING, Any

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


MOST_FINDINGS = 10
_LONGEST_FINDING = 600


def first_findings(error: "ValidationError") -> list[Any]:
    """Return the first few of pydantic's findings, without making an object of every one."""
    if error.error_count() <= 1000:
        return error.errors(include_url=False)[:MOST_FINDINGS]
    text = error.json(include_url=False, include_context=False, include_input=False)
    findings, end = [], 0
    for _ in range(MOST_FINDINGS):
        finding, end = json.JSONDecoder().raw_decode(text, end + 1)
        findings.append(finding)
    return findings


def describe_invalid(error: "ValidationError") -> str:
    """Put pydantic's first few findings as one `key.path: problem` clause each."""
    clauses = []
    for finding in first_findings(error):
        where = ".".join(str(part) for part in finding["loc"])
        problem = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            problem = "unknown key; check its spelling or remove it"
        clauses.append(f"{where}: {problem}" if where else problem)
    return join_findings(clauses, error.error_count())


def join_findings(clauses: list[str], total: int) -> str:
    shown = [
        each if len(each) <= _LONGEST_FINDING else f"{each[:_LONGEST_FINDING]}…" for each in clauses
    ]
    return "; ".join(shown + ([f"and {total - len(shown):,} more"] if total > len(shown) else []))


def refuse_newer(subject: str, version: object, newest: int) -> None:
    """Call it before validating: a newer format's keys would only be reported as unknown."""
    if type(version) is int and version > newest:
        raise GoldtraceError(
            f"{subject} has format {version}, and this Goldtrace reads up to {newest}. "
            "Upgrade Goldtrace."
        )
