"""What the forms that review a trace and edit a case start with."""

from dataclasses import dataclass
from typing import Any

from goldtrace_collector.web import values
from goldtrace_collector.web.turns import Turn
from goldtrace_curation.reviews import ANSWER_FIELDS, recorded_actions
from goldtrace_schemas.api.reviews import ShownReview, TraceReviews
from goldtrace_schemas.case import Action

_EMPTY_BY_TYPE: dict[str, Any] = {"integer": 0, "number": 0, "boolean": False}
_MAX_SCHEMA_DEPTH = 6


@dataclass(frozen=True)
class ActionChoices:
    done: list[dict[str, Any]]  # the writes that succeeded
    # A reviewer can start a new action from another call that was made, or from a tool's schema.
    others: list[dict[str, Any]]


@dataclass(frozen=True)
class ReviewForm:
    mode: str
    expected: Any
    expected_behavior: str
    expected_actions: list[Action] | None
    seen: int
    # The browser alone knows who is reviewing, so it is given each reviewer's own fields.
    own_fields: dict[str, dict[str, str]]


def review_form(output: Any, reviews: TraceReviews) -> ReviewForm:
    """The form shows the answer that stands. In a dispute, each reviewer sees their own."""
    counting = [review for review in reversed(reviews.reviews) if review.counts]
    mode = values.editing_mode(output, *(review.expected for review in counting))
    own = {review.reviewer: {"note": review.note or ""} for review in reviews.reviews}
    if reviews.status == "disputed":
        for review in counting:
            own[review.reviewer] |= _typed(review, output, mode)
        counting = []
    expected, behavior, actions = (
        next((getattr(r, name) for r in counting if getattr(r, name) is not None), None)
        for name in ANSWER_FIELDS
    )
    return ReviewForm(
        mode=mode,
        expected=output if expected is None else expected,
        expected_behavior=behavior or "",
        expected_actions=actions,
        seen=reviews.reviews[-1].number if reviews.reviews else 0,
        own_fields=own,
    )


def action_choices(turn: Turn) -> ActionChoices:
    done = [action.model_dump() for action in recorded_actions(turn.trace)]
    made = [{"name": each.call.name, "arguments": each.call.arguments} for each in turn.calls]
    tools = {tool.name: tool for call in turn.trace.llm_calls for tool in call.tools}
    blank = [{"name": name, "arguments": _blank(tool.parameters)} for name, tool in tools.items()]
    called = {each["name"] for each in made}
    unique = {values.as_json(each): each for each in reversed(made)}
    return ActionChoices(done, [*unique.values(), *(b for b in blank if b["name"] not in called)])


def actions_text(actions: list[Action] | None) -> str:
    return "" if actions is None else values.as_json([action.model_dump() for action in actions])


def _typed(review: ShownReview, output: Any, mode: str) -> dict[str, str]:
    expected = output if review.expected is None else review.expected
    return {
        "expected": values.editable(expected, mode) or "",
        "expected_behavior": review.expected_behavior or "",
        "expected_actions": actions_text(review.expected_actions),
    }


def _blank(schema: Any, depth: int = 0) -> Any:
    """An empty value of the shape that a JSON Schema describes."""
    if not isinstance(schema, dict) or depth > _MAX_SCHEMA_DEPTH:
        return "" if depth else {}
    if isinstance(fields := schema.get("properties"), dict):
        return {name: _blank(inner, depth + 1) for name, inner in fields.items()}
    if schema.get("type") == "array":
        return [_blank(schema.get("items"), depth + 1)]
    return _EMPTY_BY_TYPE.get(str(schema.get("type")), "") if depth else {}
