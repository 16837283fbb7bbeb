"""Where the sign-offs on critical cases come from: the server, or an exported file."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from goldtrace_replay.files import read_versioned
from goldtrace_replay.gate.critical import sign_off_result, sign_off_rule
from goldtrace_replay.gate.verdicts import unchecked
from goldtrace_schemas.case import Case
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import RuleResult
from goldtrace_schemas.sign_off import SignOff, SignOffFile

SERVER = "server"


def check_sign_offs(
    source: str, base_dir: Path, cases: Sequence[Case], fingerprint: str | None
) -> RuleResult:
    """Never raises: the run is paid for by now, and reviewers need it stored to sign it off."""
    if fingerprint is None:
        reason = "The candidate gives no version, so no sign-off can be tied to it."
        return sign_off_result(unchecked(reason))
    try:
        given = _from_server(fingerprint) if source == SERVER else _from_file(base_dir / source)
    except (GoldtraceError, ValidationError) as error:
        return sign_off_result(unchecked(f"The sign-offs could not be read: {error}"))
    return sign_off_rule(cases, fingerprint, given)


def _from_server(fingerprint: str) -> list[SignOff]:
    from goldtrace.client import connect  # the HTTP client would slow every replay's start

    with connect() as client:
        return client.runs.sign_offs(fingerprint)


def _from_file(path: Path) -> list[SignOff]:
    remedy = "Export it from the server once reviewers have signed off."
    return read_versioned(path, SignOffFile, "sign-off file", remedy).sign_offs
