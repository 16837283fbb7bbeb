"""The review loop in a terminal: one trace at a time, and one key for each action."""

from collections import Counter
from typing import Any

import click

from goldtrace.client import connect
from goldtrace_cli.options import read_expected
from goldtrace_cli.output import console, note, plain
from goldtrace_cli.review_screen import print_disagreement, print_keys, print_offer
from goldtrace_schemas.errors import ConflictError, GoldtraceError
from goldtrace_schemas.wording import as_text, one_line

_VERDICTS = {"a": "approved", "r": "rejected"}


class ReviewFlow:
    """Connects for each action, so that the home is free while the reviewer thinks."""

    def __init__(self, request: dict[str, Any]) -> None:
        self._request = request
        self._who = {"reviewer": request["reviewer"]}
        self._done: list[tuple[str, str]] = []  # trace id, outcome
        self._remarks: dict[str, Any] = {}
        self._offer: dict[str, Any] | None = None

    def run(self) -> None:
        note("Reading recent traffic…")
        self._advance()
        try:
            while self._offer or self._done:
                print_keys(self._remarks, has_trace=self._offer is not None)
                if (key := click.getchar().lower()) in ("q", ""):
                    break
                self._press(key)
        except (KeyboardInterrupt, EOFError):
            pass
        if self._offer:
            with connect() as api:
                api.post("/queue/release", self._who)
        if tally := Counter(outcome for _, outcome in self._done):
            click.echo(", ".join(f"{count} {outcome}" for outcome, count in tally.items()))
        if tally["approved"] or tally["corrected"]:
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

    def _act(self, key: str, offer: dict[str, Any]) -> None:
        trace = offer["trace"]
        match key:
            case "a" | "r":
                self._review(trace["trace_id"], _VERDICTS[key])
            case "c":
                self._correct(trace, _ask_for_output(trace["output"]))
            case "e":
                self._correct(trace, _edit_output(trace["output"]))
            case "s":
                self._advance("/queue/skip", {"trace_id": trace["trace_id"]})
            case "b":
                self._remarks["expected_behavior"] = _ask("A good answer") or None
            case "n":
                self._remarks["note"] = _ask("Note") or None
            case "t":
                tags = _ask("Tags, with commas between").split(",")
                self._remarks["tags"] = [tag.strip() for tag in tags if tag.strip()]
            case "!":
                self._remarks["critical"] = not self._remarks.get("critical")
            case "v":
                print_offer(offer, whole=True)

    def _correct(self, trace: dict[str, Any], expected: Any) -> None:
        if expected in (None, trace["output"]):
            note("The output is unchanged, so nothing was saved.")
        else:
            self._review(trace["trace_id"], "corrected", expected=expected)

    def _review(self, trace_id: str, verdict: str, **more: Any) -> None:
        self._advance(
            "/reviews", {"trace_ids": [trace_id], "verdict": verdict, **self._remarks, **more}
        )

    def _advance(self, path: str | None = None, body: dict[str, Any] | None = None) -> None:
        with connect() as api:
            if path and body and self._offer:
                reply = api.post(path, self._who | body).get("traces")
                outcome = reply[0]["status"] if reply else "skipped"
                self._done.append((self._offer["trace"]["trace_id"], outcome))
                console().print(plain(outcome.capitalize(), "bold"))
                if outcome == "disputed":
                    print_disagreement(reply[0])
            offer = api.post("/queue/next", self._request)["offer"]
        self._show(offer)

    def _undo(self) -> None:
        if not self._done:
            note("Nothing to undo. `goldtrace review undo` takes back earlier reviews.")
            return
        trace_id, outcome = self._done[-1]
        with connect() as api:
            if outcome != "skipped":
                api.post("/reviews/undo", self._who | {"trace_id": trace_id})
            self._done.pop()
            try:
                offer = api.post("/queue/next", self._request | {"trace_id": trace_id})["offer"]
            except ConflictError as error:
                note(f"Undone. {error}")
                return
        self._show(offer)

    def _show(self, offer: dict[str, Any] | None) -> None:
        self._offer, self._remarks = offer, {}
        if offer:
            print_offer(offer)
        elif self._request["repeats"]:
            note("Nothing is left to review.")
        else:
            note("Nothing new is left to review. --near-duplicates offers the rest.")


def _ask(question: str) -> str:
    answer: str = click.prompt(plain(question).plain, default="", show_default=False)
    return answer.strip()


def _ask_for_output(output: Any) -> Any:
    if not isinstance(output, dict) or not output:
        return _typed_like(output, _ask("Expected output"))
    note("Type the right value of each field; Enter keeps it.")
    return {
        name: _typed_like(value, _ask(f"  {one_line(name, 40)} [{one_line(value, 60)}]"))
        for name, value in output.items()
    }


def _edit_output(output: Any) -> Any:
    text = "" if output is None else as_text(output, indent=2)
    edited = click.edit(text, extension=".txt" if isinstance(output, str) else ".json")
    return output if (edited or "").strip() == text.strip() else _typed_like(output, edited or "")


def _typed_like(value: Any, typed: str) -> Any:
    """Text stays text, even if it looks like a number."""
    if not typed.strip():
        return value
    return typed.strip() if isinstance(value, str) else read_expected(typed.strip())
