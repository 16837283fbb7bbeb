"""A trace under review, and what reviewers said of it, as the terminal shows them."""

from collections.abc import Mapping
from typing import Any

from rich.padding import Padding
from rich.text import Text

from goldtrace_cli.output import console, note, plain, print_block
from goldtrace_evaluators.conversation import earlier_turns
from goldtrace_schemas.api.reviews import Offer, ShownReview, TraceReviews
from goldtrace_schemas.trace import Retrieval, ToolCall, Trace
from goldtrace_schemas.wording import amount, as_text, one_line

_SHOWN_CHARS = 1200
_SHOWN_CALLS = 8
_SHOWN_TURNS = 4
_KEYS = {
    "a": "approve",
    "r": "reject",
    "c": "correct",
    "e": "editor",
    "s": "skip",
    "u": "undo",
    "q": "quit",
    "w": "actions",
    "b": "behaviour",
    "n": "note",
    "t": "tags",
    "!": "critical",
    "v": "view all",
}


def print_offer(offer: Offer, *, whole: bool = False) -> None:
    trace, screen = offer.trace, console()
    facts = [
        trace.trace_id,
        trace.workflow,
        trace.version,
        amount(trace.latency_ms, "ms"),
    ]
    screen.print()
    screen.rule(plain(" · ".join(filter(None, facts))), align="left", style="dim")
    screen.print(plain(offer.reason, "yellow"))
    calls = [_call_line(call, whole) for call in trace.tool_calls]
    if not whole and len(calls) > _SHOWN_CALLS:
        calls[_SHOWN_CALLS:] = [f"… and {len(calls) - _SHOWN_CALLS} more"]
    sections = {
        "Earlier turns": _earlier_turns(trace, whole),
        "Input": trace.input,
        "Tools": "\n".join(calls) or None,
        "Retrieved": _retrieved(trace.retrievals, whole),
        "Output": trace.output,
        "Error": trace.error,
        "Feedback": "\n".join(f"{f.score:g} {f.comment or ''}" for f in trace.feedback) or None,
        "Cannot be replayed": trace.not_replayable_reason,
    }
    for title, value in sections.items():
        if value is not None:
            text = _readable(value)
            if not whole and len(text) > _SHOWN_CHARS:
                text = f"{text[:_SHOWN_CHARS]}… ({len(text) - _SHOWN_CHARS:,} more characters)"
            screen.print(plain(title, "bold"))
            print_block(Padding.indent(plain(text), 2))


def print_keys(remarks: Mapping[str, object], *, has_trace: bool) -> None:
    # An empty list of actions says something: that nothing may be written.
    given = {name: it for name, it in remarks.items() if it or name == "expected_actions"}
    if pending := [
        f"{name.removeprefix('add_')}: {one_line(it, 60)}" for name, it in given.items()
    ]:
        console().print(plain(f"With the next verdict: {'; '.join(pending)}", "cyan"))
    keys = [
        Text.assemble((key, "bold cyan"), f" {action}")
        for key, action in _KEYS.items()
        if has_trace or key in "uq"
    ]
    console().print(Text("  ").join(keys[:7]), Text("  ").join(keys[7:]), sep="\n")


def remarks_line(review: ShownReview) -> str:
    parts = [f"{review.reviewer} {review.verdict}"]
    if review.expected is not None:
        parts.append(f"expects {one_line(review.expected, 120)}")
    if review.expected_actions is not None:
        actions = [
            f"{each.name} {one_line(each.arguments, 120)}" for each in review.expected_actions
        ]
        parts.append(f"expects {' and '.join(actions) or 'no writes'}")
    parts += [one_line(text, 120) for text in (review.expected_behavior, review.note) if text]
    return "; ".join(parts)


def print_disagreement(trace: TraceReviews) -> None:
    note(f"Reviewers disagree about {trace.trace_id}:")
    for review in trace.reviews:
        if review.counts:
            note(f"  {remarks_line(review)}")
    note("It is not promoted until they agree, or one reviews it again with --resolve.")


def _earlier_turns(trace: Trace, whole: bool) -> str | None:
    turns = earlier_turns(trace, trace.input)
    if not trace.conversation:  # they are more likely the prompt's examples
        return None
    if whole:
        return "\n".join(f"{turn.role}: {turn.content}" for turn in turns) or None
    lines = [f"{turn.role}: {one_line(turn.content, 250)}" for turn in turns[-_SHOWN_TURNS:]]
    if len(turns) > _SHOWN_TURNS:
        lines.insert(0, f"… {len(turns) - _SHOWN_TURNS} before these")
    return "\n".join(lines) or None


def _retrieved(retrievals: list[Retrieval], whole: bool) -> str | None:
    lines = []
    for call in retrievals:
        if call.documents:
            lines.append(f"{call.name} {one_line(call.arguments, 100)}")
            lines += [f"- {document.content}" for document in call.documents]
        else:
            lines.append(_call_line(call, whole))
    return "\n".join(lines) or None


def _call_line(call: ToolCall, whole: bool) -> str:
    parts = call.arguments, call.error or call.result
    arguments, result = (as_text(part) if whole else one_line(part, 100) for part in parts)
    return f"{call.name} {arguments} -> {result}"


def _readable(value: Any) -> str:
    if isinstance(value, dict) and value.keys() >= {"role", "content"}:
        return f"{value['role']}: {as_text(value['content'])}"
    if isinstance(value, dict) and value:
        lines = {name: _readable(item).replace("\n", "\n  ") for name, item in value.items()}
        return "\n".join(f"{name}: {text}" for name, text in lines.items())
    if isinstance(value, list) and any(isinstance(item, dict) for item in value):
        return "\n".join(map(_readable, value))
    return as_text(value)
