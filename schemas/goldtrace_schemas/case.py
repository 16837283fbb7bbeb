"""One line of a dataset."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from goldtrace_schemas.canonical import fingerprint
from goldtrace_schemas.errors import refuse_newer
from goldtrace_schemas.model import Model
from goldtrace_schemas.sharing import SHARED, SharingDocument
from goldtrace_schemas.trace import Recording

# A line of a dataset file says so under `format`, which is left out while it is 1.
CASE_FORMAT = 2

# A case's metadata may name, under this key, the documents that a retriever should find.
RELEVANT_IDS = "relevant_ids"

ReviewVerdict = Literal["approved", "rejected", "corrected"]

_ACTION_KEYS = {"tool": "name", "args": "arguments", "input": "arguments"}


class CaseReview(Model):
    verdict: ReviewVerdict
    reviewer: str
    note: str | None = None


class Action(Model):
    """A tool call that a workflow should make."""

    name: str
    arguments: Any = None  # None fits any

    @model_validator(mode="before")
    @classmethod
    def _read_other_shapes(cls, given: Any) -> Any:
        """Take a bare name, or a call as it is copied from OpenAI, Anthropic or LangChain."""
        if isinstance(given, str):
            return {"name": given}
        if not isinstance(given, dict):
            return given
        call = given["function"] if isinstance(given.get("function"), dict) else given
        fields = {
            _ACTION_KEYS.get(key, key): call[key] for key in call if key not in ("id", "type")
        }
        # Two spellings of one key are refused as they stand.
        return fields if len(fields) == len(call.keys() - {"id", "type"}) else given


class Turn(Model):
    """An earlier turn of a case's conversation, which replay plays first and does not score."""

    input: Any = None
    recorded: Recording | None = None  # without its model calls
    # Only in a file: the turn is written elsewhere in it, under this trace id or case id.
    same_as: str | None = None

    @classmethod
    def of(cls, given: Any, recorded: Recording | None) -> Self:
        """Keep only what it takes to play the turn again."""
        if recorded is not None and recorded.llm_calls:
            recorded = recorded.model_copy(update={"llm_calls": []})
        return cls(input=given, recorded=recorded)

    @property
    def trace_id(self) -> str | None:
        return self.recorded.trace_id if self.recorded else None


class Case(SharingDocument):
    # Hashing a case spells out its repeats, so they are bounded.
    most_repeated_bytes: ClassVar[float] = 128 * 2**20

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
    # The id of the conversation that this case is a turn of. Its turns are one unit in statistics.
    conversation: str | None = None
    # Oldest first. Empty for a first turn, and where the input brings its own history.
    earlier_turns: Annotated[list[Turn], SHARED] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _read_format(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or type(fields.get("format")) is not int:
            return fields
        refuse_newer("This case", fields["format"], CASE_FORMAT)
        return {key: value for key, value in fields.items() if key != "format"}

    @model_validator(mode="after")
    def _default_id_to_input_hash(self) -> Self:
        self.id = self.id or self.input_hash()
        return self

    def input_hash(self) -> str:
        """A hash of what was asked. The same words after other turns are another question."""
        if not self.earlier_turns:
            return fingerprint(self.input)
        earlier = [turn.same_as or turn.input for turn in self.earlier_turns]
        return fingerprint([earlier, self.input])

    def trace_ids(self) -> list[str]:
        """The traces that this case quotes. Erasing any of them erases the case."""
        own = self.recorded.trace_id if self.recorded else None
        return [each for each in (*(turn.trace_id for turn in self.earlier_turns), own) if each]
