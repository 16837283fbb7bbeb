"""`goldtrace traces delete`"""

import re
import sys
import time
from datetime import datetime
from typing import Any

import click

from goldtrace._api import Api, connect
from goldtrace_cli.moments import Moment
from goldtrace_cli.output import console, json_option, note, plain, print_json
from goldtrace_schemas.errors import GoldtraceError, UnavailableError
from goldtrace_schemas.home import home_path

Copies = dict[str, Any]

_STAGES = {
    "summaries": "Purging summaries: {:,} left.",
    "projector": "Waiting for the projector, which has {:,} to go.",
    "spans": "Purging spans: {:,} left.",
    "files": "Removing the store's old files: {:,} parts left.",
}
_PROJECTOR_PATIENCE_SECONDS = 120
_MOST_NAMED = 20
_RESUME = "`goldtrace traces delete --deleted`"


class _Cutoff(Moment):
    def convert(self, value: Any, param: Any, ctx: Any) -> datetime:
        if re.fullmatch(r"[\d.]+ *m(?: ago)?", str(value).strip().lower()):
            self.fail(f"{value!r} could be minutes or months. Use min, or days.", param, ctx)
        return super().convert(value, param, ctx)


@click.command()
@click.argument("trace_ids", nargs=-1, metavar="[TRACE_ID]...")
@click.option("--user", help="Every trace of this user.")
@click.option(
    "--older-than",
    "before",
    type=_Cutoff(),
    help="Every trace that started before then: an age (30d) or a date (2026-03-01).",
)
@click.option("--deleted", is_flag=True, help="Go back to all deleted traces, for their copies.")
@click.option(
    "--erase-copies/--keep-copies",
    default=None,
    help="In dataset versions and runs. If neither is given, a terminal is asked.",
)
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing. It does not erase copies.")
@json_option
def delete(
    trace_ids: tuple[str, ...],
    user: str | None,
    before: datetime | None,
    deleted: bool,
    erase_copies: bool | None,
    dry_run: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Delete traces for good, by id, user or age.

    They are hidden at once, and the command returns when they are off the disk. If it is
    interrupted, the server or the next command finishes the purge.
    """
    if sum(map(bool, (trace_ids, user is not None or before, deleted))) != 1:
        raise click.UsageError(
            "Give either trace ids, or --user and/or --older-than, or --deleted."
        )
    request: dict[str, Any] = {"trace_ids": trace_ids, "user": user, "deleted": deleted}
    request["before"] = before and before.isoformat()
    is_bulk = not yes and len(trace_ids) != 1 and (erase_copies or not deleted)
    may_offer = not yes and erase_copies is None and (is_bulk or sys.stdin.isatty())
    if dry_run or is_bulk or may_offer:
        # A question must not be left waiting while the home is held.
        with connect() as api:
            found = _with_files(api.post("/deletions", request | {"dry_run": True}))
        if dry_run or not found["trace_ids"]:
            _report(found, as_json, f"Would delete {_traces(found['deleted'])}.")
            return
        action = "Erase the copies of" if deleted else "Delete"
        if is_bulk and not _agrees(f"{action} {_traces(len(found['trace_ids']))} for good?"):
            raise GoldtraceError("Nothing was deleted. To go ahead without being asked, add --yes.")
        if may_offer and (held := _erasable(found["copies"])):
            note("\n".join(["Copies are held in:", *held]))
            erase_copies = _agrees("Erase them there too, leaving gaps?")
    done = _carry_out(request | {"erase_copies": bool(erase_copies)})
    _report(done, as_json, _outcome(done))


def _carry_out(request: dict[str, Any]) -> dict[str, Any]:
    from goldtrace_collector.deletion import home_files

    with connect() as api:
        done = api.post("/deletions", request)
        if request["erase_copies"]:
            home_files.erase(home_path(), set(done["trace_ids"]))
        if done["trace_ids"]:
            _purge(api)
    return _with_files(done) | {"erased_copies": request["erase_copies"]}


def _purge(api: Api) -> None:
    note("Hidden. Purging from disk.")
    moved_at, last = time.monotonic(), None
    while (progress := api.post("/deletions/purge"))["stage"] != "done":
        if progress != last:
            note(_STAGES[progress["stage"]].format(progress["left"]))
        if progress["stage"] != "projector":
            moved_at = time.monotonic()
        elif time.monotonic() - moved_at > _PROJECTOR_PATIENCE_SECONDS:
            raise UnavailableError(
                "The traces are hidden, but not purged until a projector has caught up. "
                f"`goldtrace doctor` says why it has not, and {_RESUME} waits again."
            )
        last = progress


def _with_files(reply: dict[str, Any]) -> dict[str, Any]:
    from goldtrace_collector.deletion import home_files

    reply["copies"]["files"] = list(map(str, home_files.find(home_path(), set(reply["trace_ids"]))))
    return reply


def _agrees(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort as abort:
        if isinstance(abort.__context__, KeyboardInterrupt):
            raise
        return False  # there is no input to answer with


def _outcome(done: dict[str, Any]) -> str:
    earlier = len(done["trace_ids"]) - done["deleted"]
    sentences = [f"Deleted {_traces(done['deleted'])}."] if done["deleted"] or not earlier else []
    if earlier:
        sentences.append(f"{_traces(earlier)} had been deleted before.")
    if done["erased_copies"] and done["trace_ids"]:
        sentences.append("Copies in dataset versions and runs are erased.")
    return " ".join(sentences)


def _report(reply: dict[str, Any], as_json: bool, summary: str) -> None:
    for warning in reply["warnings"]:
        note(warning)
    if as_json:
        print_json(reply)
        return
    lines = [summary if reply["trace_ids"] else "No trace matches."]
    if held := _erasable(reply["copies"]):
        lines += ["Copies remain in:", *held, "To erase them, add --erase-copies."]
        if "erased_copies" in reply:
            which = reply["trace_ids"][0] if len(reply["trace_ids"]) == 1 else "--deleted"
            lines[-1] = f"To erase them: goldtrace traces delete {which} --erase-copies"
    console().print(plain("\n".join(lines)), soft_wrap=True)


def _erasable(copies: Copies) -> list[str]:
    places = [
        f"  {kind} {name} ({len(cases):,} case{'s' * (len(cases) != 1)})"
        for kind in ("dataset", "run")
        for name, cases in copies[f"{kind}s"].items()
    ]
    places += [
        f"  {path}" + ("" if ".json" in path else " (may quote them)") for path in copies["files"]
    ]
    if len(places) > _MOST_NAMED:
        places[_MOST_NAMED:] = [f"  and {len(places) - _MOST_NAMED:,} more, which --json lists"]
    return places


def _traces(count: int) -> str:
    return f"{count:,} trace{'s' * (count != 1)}"
