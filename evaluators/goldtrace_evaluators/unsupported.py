"""The mark that an import leaves on a case in place of a check that it could not carry over."""

from goldtrace_schemas.case import Case

UNSUPPORTED = "unsupported"


def lost_checks(case: Case) -> list[str]:
    return [str(raw.get("what")) for raw in case.checks if raw.get("type") == UNSUPPORTED]
