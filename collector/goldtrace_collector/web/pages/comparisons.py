"""Several runs ranked, and the cases that moved between two."""

from typing import Annotated

from fastapi import Query, Response
from fastapi.responses import RedirectResponse

from goldtrace_collector.runs.stored_runs import RunService
from goldtrace_collector.web.page import PAGE_SIZE, Offset, VisitDep, page_router
from goldtrace_collector.web.rendering import url
from goldtrace_schemas.errors import GoldtraceError
from goldtrace_schemas.run import Preference

router = page_router()

MAX_RUNS = 50  # Each is read whole.

Ticked = Annotated[list[str], Query(alias="run", default_factory=list)]


@router.get("/runs/chosen")
def open_chosen(ticked: Ticked, visit: VisitDep, diff: bool = False) -> Response:
    """Take the runs that were ticked in the list, which has the newest first."""
    if diff and len(ticked) != 2:
        raise GoldtraceError("Tick exactly two runs in the list to see what changed between them.")
    if diff:
        return RedirectResponse(url("/runs/diff", first=ticked[1], second=ticked[0]), 303)
    return RedirectResponse(url("/runs/compare", runs=",".join(reversed(ticked))), 303)


@router.get("/runs/compare")
def compare_runs(
    visit: VisitDep, runs: str = "", prefer: Preference | None = None, offset: Offset = 0
) -> Response:
    """One run that `goldtrace compare` made stands for all the runs of its comparison."""
    from goldtrace_replay.comparing.html import page_values
    from goldtrace_replay.comparing.standings import Standings

    stored = RunService(visit.services, visit.caller)
    named = list(dict.fromkeys(filter(None, runs.split(","))))
    entry = stored.get(named[0], ()).entry if named else None
    missing = 0
    if entry and len(named) == 1:
        held = {listing.id for listing in stored.listings()}
        named = [each for each in entry.runs if each in held][:MAX_RUNS] or named
        missing = len(entry.runs) - len(named)
    elif not 2 <= len(named) <= MAX_RUNS:
        raise GoldtraceError(f"Tick from 2 to {MAX_RUNS} runs in the list to compare them.")
    prefer = prefer or (entry.prefer if entry else "cheapest")
    fail_on = entry.fail_on if entry else "block"
    values = page_values(Standings(stored.get_together(named), prefer, fail_on))
    total, values["cases"] = len(values["cases"]), values["cases"][offset:][:PAGE_SIZE]
    return visit.render("compare.html", **values, total=total, offset=offset, missing=missing)


@router.get("/runs/diff")
def diff_runs(
    first: str, second: str, visit: VisitDep, show: str = "", offset: Offset = 0
) -> Response:
    from goldtrace_replay.comparing.run_diff import GROUPS, RunDiff

    stored = RunService(visit.services, visit.caller)
    diff = RunDiff(*stored.get_together([first, second]))
    if show not in GROUPS:
        show = next((group for group, moves in diff.groups.items() if moves), "broken")
    return visit.render("run_diff.html", diff=diff, headings=GROUPS, show=show, offset=offset)
