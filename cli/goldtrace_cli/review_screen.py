"""A trace under review, and what reviewers said of it, as the terminal shows them."""

from typing import Any

from goldtrace_cli.output import note
from goldtrace_replay.reports.wording import one_line


def remarks_line(review: dict[str, Any]) -> str:
    parts = [f"{review['reviewer']} {review['verdict']}"]
    if review["expected"] is not None:
        parts.append(f"expects {one_line(review['expected'], 120)}")
    parts += [
        one_line(review[field], 120) for field in ("expected_behavior", "note") if review[field]
    ]
    return "; ".join(parts)


def print_disagreement(trace: dict[str, Any]) -> None:
    note(f"Reviewers disagree about {trace['trace_id']}:")
    for review in trace["reviews"]:
        if review["counts"]:
            note(f"  {remarks_line(review)}")
    note("It is not promoted until they agree, or one reviews it again with --resolve.")
