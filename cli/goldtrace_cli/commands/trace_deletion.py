"""`goldtrace traces delete`"""

import re
import sys
from datetime import datetime
from typing import Any

import click

from goldtrace_cli.output import json_option, note, print_json, print_lines
from goldtrace_cli.time_option import TimeOption
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.wording import counted

Copies = dict[str, Any]

_MOST_NAMED = 20


class _Cutoff(TimeOption):
    def convert(self, value: Any, param: Any, ctx: Any) -> datetime:
        if re.fullmatch(r"[\d.]+ *m(?: ago)?", str(value).strip().lower()):
            self.fail(f"{value!r} could be minutes or months. Use min, or days.", param, ctx)
        return super().convert(value, param, ctx)


@click.command()
@click.argument("trace_ids", nargs=-1, metavar="[ID]...")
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
    help="Whether to erase the copies in dataset versions and runs.  [default: ask]",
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
    from goldtrace_cli.transfers import deletion

    if sum(map(bool, (trace_ids, user is not None or before, deleted))) != 1:
        raise click.UsageError(
            "Give either trace ids, or --user and/or --older-than, or --deleted."
        )
    request = {"trace_ids": trace_ids, "user": user, "before": before, "deleted": deleted}
    is_bulk = not yes and len(trace_ids) != 1 and (erase_copies or not deleted)
    may_offer = not yes and erase_copies is None and (is_bulk or sys.stdin.isatty())
    if dry_run or is_bulk or may_offer:
        found = deletion.preview(request)
        if dry_run or not found["trace_ids"]:
            _report(found, as_json, f"Would delete {counted(found['deleted'], 'trace')}.")
            return
        matching = counted(len(found["trace_ids"]), "trace")
        action = "Erase the copies of" if deleted else "Delete"
        if is_bulk and not _agrees(f"{action} {matching} for good?"):
            raise GoldtraceError("Nothing was deleted. To go ahead without being asked, add --yes.")
        if may_offer and (held := _erasable(found["copies"])):
            note("\n".join(["Copies are held in:", *held]))
            erase_copies = _agrees("Erase them there too, leaving gaps?")
    done = deletion.carry_out(request | {"erase_copies": bool(erase_copies)}, note)
    _report(done, as_json, _outcome(done))


def _agrees(question: str) -> bool:
    try:
        return click.confirm(question, err=True)
    except click.Abort as abort:
        if isinstance(abort.__context__, KeyboardInterrupt):
            raise
        return False  # there is no input to answer with


def _outcome(done: dict[str, Any]) -> str:
    earlier = len(done["trace_ids"]) - done["deleted"]
    sentences = (
        [f"Deleted {counted(done['deleted'], 'trace')}."] if done["deleted"] or not earlier else []
    )
    if earlier:
        sentences.append(f"{counted(earlier, 'trace')} had been deleted before.")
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
    print_lines(lines)


def _erasable(copies: Copies) -> list[str]:
    places = [
        f"  {kind} {name} ({counted(len(cases), 'case')})"
        for kind in ("dataset", "run")
        for name, cases in copies[f"{kind}s"].items()
    ]
    places += [
        f"  {path}" + ("" if ".json" in path else " (may quote them)") for path in copies["files"]
    ]
    if len(places) > _MOST_NAMED:
        places[_MOST_NAMED:] = [f"  and {len(places) - _MOST_NAMED:,} more, which --json lists"]
    return places
