"""The review loop in a terminal: one trace at a time, and one key for each action."""

from collections import Counter
from typing import Any

import click

from goldtrace.client import connect
from goldtrace.client.reviews import RemarkFields
from goldtrace_cli.output import console, note, plain
from goldtrace_cli.review_editing import ask, ask_for_actions, ask_for_output, edit_output
from goldtrace_cli.review_screen import print_disagreement, print_keys, print_offer
from goldtrace_schemas.api.reviews import Offer
from goldtrace_schemas.case import ReviewVerdict
from goldtrace_schemas.errors import ConflictError, GoldtraceError
from goldtrace_schemas.trace import Trace

_VERDICTS: dict[str, ReviewVerdict] = {"a": "approved", "r": "rejected"}


class ReviewFlow:
    """Connects for each action, so that the home is free while the reviewer thinks."""

    def __init__(self, reviewer: str, workflow: str | None, repeats: bool) -> None:
        self._reviewer = reviewer
        self._workflow = workflow
        self._repeats = repeats
        self._done: list[tuple[str, str]] = []  # trace id, outcome
        self._remarks: RemarkFields = {}
        self._offer: Offer | None = None

    def run(self) -> None:
        note("Reading recent traffic…")
        self._show(self._next())
        try:
            while self._offer or self._done:
                print_keys(self._remarks, has_trace=self._offer is not None)
                if (key := click.getchar().lower()) in ("q", ""):
                    break
                self._press(key)
        except (KeyboardInterrupt, EOFError):
            pass
        if self._offer:
            with connect() as client:
                client.queue.release(self._reviewer)
        if tally := Counter(outcome for _, outcome in self._done):
            click.echo(", ".join(f"{count} {outcome}" for outcome, count in tally.items()))
        if tally.keys() & {"approved", "corrected"}:
            note("Next: goldtrace dataset promote NAME")

    def _press(self, key: str) -> None:
        try:
            if key == "u":
                self._undo()
            elif self._offer:
                self._act(key, self._offer)
        except click.Abort:
            note("\nCancelled.")
        except (click.ClickException, GoldtraceError) as error:
            note(str(error))

    def _act(self, key: str, offer: Offer) -> None:
        trace = offer.trace
        match key:
            case "a" | "r":
                self._review(trace, _VERDICTS[key], self._remarks)
            case "c":
                self._correct(trace, ask_for_output(trace.output))
            case "e":
                self._correct(trace, edit_output(trace.output))
            case "s":
                self._skip(trace)
            case "w":
                self._remarks["expected_actions"] = [dict(a) for a in ask_for_actions(trace)]
            case "b":
                self._remarks["expected_behavior"] = ask("A good answer") or None
            case "n":
                self._remarks["note"] = ask("Note") or None
            case "t":
                tags = ask("Tags, with commas between").split(",")
                self._remarks["add_tags"] = [tag.strip() for tag in tags if tag.strip()]
            case "!":
                self._remarks["critical"] = not self._remarks.get("critical")
            case "v":
                print_offer(offer, whole=True)

    def _correct(self, trace: Trace, expected: Any) -> None:
        if expected not in (None, trace.output):
            self._review(trace, "corrected", {**self._remarks, "expected": expected})
        elif "expected_actions" in self._remarks:
            self._review(trace, "corrected", self._remarks)
        else:
            note("The output is unchanged, so nothing was saved.")

    def _review(self, trace: Trace, verdict: ReviewVerdict, remarks: RemarkFields) -> None:
        with connect() as client:
            given = client.reviews.give(
                [trace.trace_id or ""], verdict, reviewer=self._reviewer, **remarks
            )[0]
        self._record(trace, given.status)
        if given.status == "disputed":
            print_disagreement(given)
        self._show(self._next())

    def _skip(self, trace: Trace) -> None:
        with connect() as client:
            client.queue.skip(self._reviewer, trace.trace_id or "")
        self._record(trace, "skipped")
        self._show(self._next())

    def _record(self, trace: Trace, outcome: str) -> None:
        self._done.append((trace.trace_id or "", outcome))
        console().print(plain(outcome.capitalize(), "bold"))

    def _next(self, trace_id: str | None = None) -> Offer | None:
        with connect() as client:
            return client.queue.next(
                self._reviewer, workflow=self._workflow, repeats=self._repeats, trace_id=trace_id
            )

    def _undo(self) -> None:
        if not self._done:
            note("Nothing to undo. `goldtrace review undo` takes back earlier reviews.")
            return
        trace_id, outcome = self._done[-1]
        if outcome != "skipped":
            with connect() as client:
                client.reviews.undo(trace_id, reviewer=self._reviewer)
        self._done.pop()
        try:
            self._show(self._next(trace_id))
        except ConflictError as error:
            note(f"Undone. {error}")

    def _show(self, offer: Offer | None) -> None:
        self._offer, self._remarks = offer, {}
        if offer:
            print_offer(offer)
        elif self._repeats:
            note("Nothing is left to review.")
        else:
            note("Nothing new is left to review. --near-duplicates offers the rest.")
