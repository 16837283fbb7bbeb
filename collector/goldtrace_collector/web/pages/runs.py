"""Runs, side by side with their baseline, and people's grades on them."""

from collections import defaultdict
from collections.abc import Callable
from typing import Literal

from fastapi import Response

from goldtrace_collector.api.responses import AsciiJsonResponse
from goldtrace_collector.runs.sign_offs import SignOffService, describe_rejections
from goldtrace_collector.runs.stored_runs import RunService
from goldtrace_collector.web.page import PAGE_SIZE, Offset, VisitDep, page_router
from goldtrace_replay.reports.comparison import comparisons
from goldtrace_schemas.api.runs import SignOffList
from goldtrace_schemas.run import CaseResult, RuleResult, Run
from goldtrace_schemas.sign_off import SignOff, SignOffFile, case_fingerprint

router = page_router()

MOST_PARTS_READ_WHOLE = 8

Subset = Literal["all", "failing", "worse", "slower", "better", "critical", "rejected"]

_SUBSETS: dict[Subset, Callable[[CaseResult], bool]] = {
    "all": lambda case: True,
    "failing": lambda case: case.status != "pass",
    "worse": lambda case: case.change == "worse",
    "slower": lambda case: case.slowed is not None,
    "better": lambda case: case.change == "better",
    "critical": lambda case: case.critical,
}


@router.get("/runs")
def list_runs(visit: VisitDep, offset: Offset = 0) -> Response:
    listings = RunService(visit.services, visit.caller).listings()
    shown = listings[offset:][:PAGE_SIZE]
    return visit.render("runs.html", listings=shown, total=len(listings), offset=offset)


@router.get("/runs/{reference}")
def show_run(reference: str, visit: VisitDep, show: Subset = "all", offset: Offset = 0) -> Response:
    runs = RunService(visit.services, visit.caller)
    run, parts = runs.stored(reference)
    sign_offs = SignOffService(visit.services, visit.caller)
    rejections = sign_offs.rejections(run.id)
    rejected = {each.case_id for each in rejections}
    subsets = _SUBSETS | {"rejected": lambda case: case.id in rejected}
    # Of a large run, only the cases on this page are kept in memory.
    on_page = list(filter(subsets[show], run.cases))[offset:][:PAGE_SIZE]
    needed = [case.id for case in on_page]
    run = runs.get(run.id, needed if len(parts) > MOST_PARTS_READ_WHOLE else None)
    fingerprint = run.candidate.fingerprint
    given = sign_offs.grades(fingerprint) if fingerprint else SignOffList(sign_offs=[])
    standing, replaced = _by_content(given.sign_offs), _by_content(given.replaced)
    chosen = [each for each in comparisons(run) if subsets[show](each.result)]
    return visit.render(
        "run.html",
        run=run,
        show=show,
        offset=offset,
        subsets={name: sum(map(takes, run.cases)) for name, takes in subsets.items()},
        cases=[
            (each, standing[content], replaced[content])
            for each in chosen[offset:][:PAGE_SIZE]
            for content in [case_fingerprint(each.case) if each.case else ""]
        ],
        standing=_sign_off_standing(runs, run, given.sign_offs),
        rejection=describe_rejections(rejections) if rejections else None,
    )


def _by_content(grades: list[SignOff]) -> dict[str, list[SignOff]]:
    found = defaultdict(list)
    for each in grades:
        found[each.case_fingerprint].append(each)
    return found


@router.get("/sign-offs.json")
def export_sign_offs(visit: VisitDep) -> Response:
    """The file that a suite's `sign_off` names in a job with no server."""
    given = SignOffService(visit.services, visit.caller).grades()
    exported = SignOffFile(sign_offs=given.sign_offs)
    return AsciiJsonResponse(exported.model_dump(mode="json"))


def _sign_off_standing(runs: RunService, run: Run, given: list[SignOff]) -> RuleResult | None:
    """What the gate would say now; the run itself keeps the verdict that it got."""
    from goldtrace_replay.gate.critical import sign_off_rule  # loads the evaluators' settings

    if run.candidate.fingerprint and any(rule.kind == "sign_off" for rule in run.rules):
        critical = runs.cases(run.id, {case.id for case in run.cases if case.critical})
        return sign_off_rule(critical, run.candidate.fingerprint, given)
    return None
