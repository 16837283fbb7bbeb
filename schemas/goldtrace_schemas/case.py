"""One line of a dataset."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.model import Model
from goldtrace_schemas.trace import Recording

# A line of a dataset file says so under `format`, which is left out while it is 1.
CASE_FORMAT = 1

ReviewVerdict = Literal["approved", "rejected", "corrected"]


class CaseReview(Model):
    verdict: ReviewVerdict
    reviewer: str
    note: str | None = None


class Action(Model):
    """A tool call that a workflow should make."""

    name: str
    arguments: Any = None


class Case(Model):
    id: str = ""
    input: Any
    expected: Any = None
    expected_any: list[Any] = Field(default_factory=list)  # further accepted answers
    expected_behavior: str | None = None
    # An empty list means that nothing may be written. None leaves it to the approved recording.
    expected_actions: list[Action] | None = None
    # Evaluator settings, as in a suite, that hold for this case alone.
    checks: list[dict[str, Any]] = Field(default_factory=list)
    tags: list[str] = Field(default_factory=list)
    critical: bool = False
    metadata: dict[str, Any] = Field(default_factory=dict)
    review: CaseReview | None = None
    recorded: Recording | None = None

    @model_validator(mode="after")
    def _default_id_to_input_hash(self) -> Self:
        self.id = self.id or fingerprint(self.input)
        return self
