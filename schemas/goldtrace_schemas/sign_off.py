"""A person's decision on what one candidate answered to one critical case."""

from pydantic import AwareDatetime, Field

from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.case import Case
from goldtrace_schemas.model import Model

SIGN_OFF_FORMAT = 1

_CASE_CONTENT = {"input", "expected", "expected_any", "expected_behavior", "checks"}


def case_fingerprint(case: Case) -> str:
    """Of what a case asks and expects. Tags, notes and the recording may change freely."""
    # Leaving out actions that are not given keeps the sign-offs of release 0.1 valid.
    actions = set() if case.expected_actions is None else {"expected_actions"}
    content = case.model_dump(include=_CASE_CONTENT | actions)
    if case.earlier_turns:  # "Yes, go ahead" asks for something else in each conversation.
        content["earlier_inputs"] = [turn.input for turn in case.earlier_turns]
    return fingerprint(content)


class SignOff(Model):
    """Each reviewer's latest decision counts, and one refusal outweighs any approvals."""

    case_id: str
    case_fingerprint: str
    fingerprint: str  # the candidate's
    approved: bool
    reviewer: str
    note: str | None = None
    run_id: str | None = None  # the run whose output the reviewer saw
    signed_at: AwareDatetime


class SignOffFile(Model):
    """Sign-offs exported for a job with no server."""

    format: int = SIGN_OFF_FORMAT
    sign_offs: list[SignOff] = Field(default_factory=list)
